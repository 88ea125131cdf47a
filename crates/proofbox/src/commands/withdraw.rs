use proofbox_landing::Decisions;
use proofbox_sandbox::Dirs;
use proofbox_store::Error;

use super::{store_of, stored_report};
use crate::failure::{Exit, REFUSED};
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// Checks' ids, or the starts of them
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
}

pub fn run(args: &Args) -> Exit {
    let (dirs, mut status) = (Dirs::from_environment()?, 0);
    for report in args.ids.iter().map(|id| stored_report(&dirs, id)).collect::<Result<Vec<_>, _>>()? {
        match Decisions::of(&store_of(&dirs, &report.repository)?).withdraw(&report) {
            Ok(()) if report.is_closed() => {
                render::print(&format!("{} has landed, and will not be pushed.\n", report.id))
            }
            Ok(()) => render::print(&format!("Withdrew {}. It lands only if it is approved again.\n", report.id)),
            Err(Error::Refused(why)) => {
                render::warn(&why);
                status = REFUSED;
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(status)
}
