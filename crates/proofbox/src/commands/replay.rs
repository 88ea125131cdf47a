use proofbox_boxes::Boxes;
use proofbox_sandbox::Dirs;
use proofbox_store::Recorded;

use super::flags::ModeFlags;
use super::{check, show, store_of, stored_record};
use crate::failure::{Exit, Failure};
use crate::progress::Indicator;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// The id of a check or a recorded run, the start of it, `last` or `last-run`
    id: String,
    /// For a check: merge the change onto this, and check it there
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// For a run: ask the hosts again, rather than give the recorded answers
    #[arg(long)]
    live: bool,
    /// Print the new report or record as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    mode: ModeFlags,
}

/// For a run, the status is 0 if nothing differs, and 1 otherwise.
pub fn run(args: Args) -> Exit {
    let (dirs, choice) = (Dirs::from_environment()?, args.mode.into());
    match stored_record(&dirs, &args.id)? {
        Recorded::Check(first) => {
            let again = proofbox_check::replay(
                &store_of(&dirs, &first.repository)?,
                &first,
                args.base,
                &choice,
                None,
                &Indicator::start(),
            )?;
            Ok(check::print(&again, args.json))
        }
        Recorded::Run(_) if args.base.is_some() => {
            Err(Failure::input("a run is repeated on its own files; leave --base out"))
        }
        Recorded::Run(first) => {
            let again = Boxes::of(&store_of(&dirs, &first.repository)?).replay_run(
                &first,
                &choice,
                args.live,
                &Indicator::start(),
            )?;
            if args.json {
                render::print_json(&again);
            } else {
                show::print_run(&dirs, &again);
            }
            Ok(again.replay.is_some_and(|replay| !replay.differences.is_empty()).into())
        }
    }
}
