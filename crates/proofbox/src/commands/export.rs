use std::io::Write;
use std::path::{Path, PathBuf};

use proofbox_landing::Decisions;
use proofbox_page::Bundle;
use proofbox_report::Report;
use proofbox_sandbox::Dirs;

use super::{store_of, stored_report};
use crate::failure::{Exit, Failure};
use crate::render::{self, inline};

#[derive(clap::Args)]
pub struct Args {
    /// A check's id, the start of it, or `last`
    id: String,
    /// The new branch [default: proofbox/ID]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// In place of a branch, write one signed HTML file with the report and all evidence; - prints it
    #[arg(long, value_name = "FILE", conflicts_with = "branch")]
    file: Option<PathBuf>,
    /// In place of a branch, write the tests and probes that a review proved, as a patch on the change; - prints it
    #[arg(long, value_name = "FILE", conflicts_with_all = ["branch", "file"])]
    tests: Option<PathBuf>,
}

pub fn run(args: Args) -> Exit {
    let dirs = Dirs::from_environment()?;
    let report = stored_report(&dirs, &args.id)?;
    if let Some(file) = &args.file {
        return to_file(&dirs, &report, file);
    } else if let Some(file) = &args.tests {
        let none = |_| {
            Failure::input(format!(
                "check {} has no proven test; `proofbox review` with a model looks for some",
                report.id
            ))
        };
        let patch = super::show::evidence(&dirs, &report.evidence, proofbox_store::PROVEN_TESTS).map_err(none)?;
        return super::outputs::write(file, &patch).map(|()| 0);
    }
    let branch = args.branch.unwrap_or_else(|| format!("proofbox/{}", report.id));
    let commit = Decisions::of(&store_of(&dirs, &report.repository)?).export(&report, &branch)?;
    render::print(&format!(
        "The tested tree is on the new branch {}, as {}. Nothing was pushed.\n",
        inline(&branch),
        commit.short()
    ));
    Ok(0)
}

fn to_file(dirs: &Dirs, report: &Report, file: &Path) -> Exit {
    if file.is_file() && std::fs::read(file).is_ok_and(|old| !old.is_empty() && Bundle::read(&old).is_err()) {
        return Err(Failure::input(format!(
            "{} exists, and is no exported check; remove it, or name another file",
            file.display()
        )));
    }
    let listing = proofbox_service::listing(dirs, store_of(dirs, &report.repository).ok().as_ref(), report)?;
    let page = Bundle::write(dirs, report, &listing)?;
    let written = if file == "-" { std::io::stdout().write_all(page.as_bytes()) } else { std::fs::write(file, page) };
    written.map_err(|cause| Failure::input(format!("cannot write {}: {cause}; name another file", file.display())))?;
    render::warn(
        "wrote the check as a page for a browser; to verify it elsewhere, run `proofbox verify FILE --key KEY` with the \
         key that `proofbox key public` prints here",
    );
    Ok(0)
}
