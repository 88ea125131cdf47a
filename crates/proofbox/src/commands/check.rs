use std::io::Read;
use std::path::{Path, PathBuf};

use proofbox_gate::{CheckRequest, Gate, Request, Source};
use proofbox_model::{Edits, Proposal};
use proofbox_sandbox::Dirs;

use super::{Mode, current_folder};
use crate::failure::{Exit, Failure};
use crate::progress::Indicator;
use crate::render::{self, Extent};

#[derive(clap::Args)]
pub struct Args {
    /// A commit or branch, merged onto the base if need be [default: the work tree; if that is clean, HEAD]
    #[arg(value_name = "REV", group = "change")]
    revision: Option<String>,
    /// Check a diff; - reads standard input
    #[arg(long, value_name = "FILE", group = "change")]
    patch: Option<PathBuf>,
    /// Check a JSON proposal; - reads standard input
    #[arg(long, value_name = "FILE", group = "change")]
    proposal: Option<PathBuf>,
    /// What to compare with [default: the target branch for a commit, HEAD otherwise]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Use this policy in place of the base's proofbox.toml; the best verdict is then review
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    mode: Mode,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Exit {
    let Mode::Native = args.mode;
    let mut change =
        Request { source: args.revision.map_or(Source::WorkTree, Source::Revision), base: args.base, message: None };
    if let Some(file) = &args.patch {
        change.source = Source::Edits(Edits::Patch(read(file)?));
    } else if let Some(file) = &args.proposal {
        let proposal = Proposal::parse(&read(file)?).map_err(Failure::input)?;
        change = Request {
            source: Source::Edits(proposal.edits),
            base: change.base.or(proposal.base),
            message: proposal.message,
        };
    }
    let gate = Gate::open(&Dirs::from_environment()?, &current_folder()?)?;
    let report = gate.check(&CheckRequest { change, config: args.config }, &Indicator::start())?;
    if args.json {
        render::print_json(&report);
    } else {
        render::print(&render::report(&report, Extent::OneScreen));
    }
    Ok(report.verdict.exit_code())
}

fn read(file: &Path) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    let read = if file == "-" { std::io::stdin().read_to_end(&mut bytes).map(|_| bytes) } else { std::fs::read(file) };
    read.map_err(|cause| {
        Failure::input(format!("cannot read {}: {cause}; name a file, or - for standard input", file.display()))
    })
}
