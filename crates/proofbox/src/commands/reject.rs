use proofbox_landing::Decisions;
use proofbox_sandbox::Dirs;

use super::{store_of, stored_report};
use crate::failure::Exit;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// A check's id, the start of it, or `last`
    id: String,
    /// For the proposer, who sees it in `show` and in the next check of the same work
    #[arg(long, value_name = "TEXT")]
    why: String,
    /// Print the report, with the decision, as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Exit {
    let dirs = Dirs::from_environment()?;
    let mut report = stored_report(&dirs, &args.id)?;
    report.decision = Some(Decisions::of(&store_of(&dirs, &report.repository)?).reject(&report, &args.why)?);
    if args.json {
        render::print_json(&report);
    } else {
        render::print(&format!("Rejected {}. It can no longer land.\n", report.id));
    }
    Ok(0)
}
