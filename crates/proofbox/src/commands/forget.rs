use proofbox_report::text::some_of;
use proofbox_sandbox::Dirs;
use proofbox_store::{Recorded, retention};
use serde_json::json;

use super::{gc, stored_record};
use crate::failure::Exit;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// The id of a check or a recorded run, the start of it, `last` or `last-run`
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Print what was removed as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Exit {
    let dirs = Dirs::from_environment()?;
    let mut records: Vec<Recorded> = args.ids.iter().map(|id| stored_record(&dirs, id)).collect::<Result<_, _>>()?;
    // Oldest first, so that none is rejected on the way for the sake of a later one.
    records.sort_by(|one, other| (one.created(), one.id()).cmp(&(other.created(), other.id())));
    records.dedup_by(|one, other| one.id() == other.id());
    records.iter().try_for_each(|record| proofbox_landing::forget(&dirs, record))?;
    let (pruned, others) = (gc::prune(&dirs)?, retention::sharing_files(&dirs, &records)?);
    let ids: Vec<&str> = records.iter().map(Recorded::id).collect();
    if args.json {
        let (pruned_files, spared_files) = (pruned.pruned_files, pruned.spared_files);
        render::print_json(
            &json!({"forgotten": ids, "pruned_files": pruned_files, "spared_files": spared_files, "also_in": others}),
        );
    } else {
        render::print(&format!("Forgot {}. {}\n", some_of(&ids), gc::pruned_in_words(&pruned)));
        if !others.is_empty() {
            render::print(&format!("Other records hold the same change: proofbox forget {}\n", others.join(" ")));
        }
    }
    Ok(0)
}
