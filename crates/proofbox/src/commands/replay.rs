use proofbox_sandbox::Dirs;

use super::{check, gate_of, stored_report};
use crate::failure::Exit;
use crate::progress::Indicator;

#[derive(clap::Args)]
pub struct Args {
    /// A check's id, the start of it, or `last`
    id: String,
    /// Merge the change onto this, and check it there
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Print the new report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Exit {
    let dirs = Dirs::from_environment()?;
    let first = stored_report(&dirs, &args.id)?;
    let again = gate_of(&dirs, &first)?.replay(&first, args.base, &Indicator::start())?;
    Ok(check::print(&again, args.json))
}
