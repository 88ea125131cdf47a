use proofbox_sandbox::Dirs;

use super::{gate_of, stored_report};
use crate::failure::Exit;
use crate::render::{self, inline};

#[derive(clap::Args)]
pub struct Args {
    /// A check's id, the start of it, or `last`
    id: String,
    /// The new branch [default: proofbox/ID]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
}

pub fn run(args: Args) -> Exit {
    let dirs = Dirs::from_environment()?;
    let report = stored_report(&dirs, &args.id)?;
    let branch = args.branch.unwrap_or_else(|| format!("proofbox/{}", report.id));
    let commit = gate_of(&dirs, &report.repository)?.export(&report, &branch)?;
    render::print(&format!(
        "The tested tree is on the new branch {}, as {}. Nothing was pushed.\n",
        inline(&branch),
        commit.short()
    ));
    Ok(0)
}
