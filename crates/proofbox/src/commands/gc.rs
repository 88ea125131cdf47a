use std::time::Duration;

use proofbox_report::text::count;
use proofbox_report::units::{parse_duration, parse_size, show_size};
use proofbox_sandbox::{Dirs, Operator, TempFolder};
use proofbox_store::retention::{self, Pruned, PruningStart};

use crate::failure::{Exit, Failure};
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// How much may stay [default: `cache` in proofbox's config.toml, or 20GiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    budget: Option<u64>,
    /// Evict every layer that nothing needs now
    #[arg(long, conflicts_with = "budget")]
    all: bool,
    /// Remove the records that are older, such as 90d [default: `retention` in proofbox's config.toml, or none]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    retention: Option<Duration>,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Figures<'a> {
    #[serde(flatten)]
    cache: &'a proofbox_workspace::Collected,
    expired_records: usize,
    #[serde(flatten)]
    pruned: &'a Pruned,
}

pub(super) fn prune(dirs: &Dirs) -> Result<Pruned, Failure> {
    let start = PruningStart::now(dirs)?;
    Ok(proofbox_check::prune(dirs, start, &proofbox_service::queued_changes(dirs)?)?)
}

pub(super) fn pruned_in_words(pruned: &Pruned) -> String {
    let removed = format!("Removed {} that no record needs.", count(pruned.pruned_files, "stored file"));
    match pruned.spared_files {
        0 => removed,
        spared => format!("{removed} Running commands may need {spared} more; `proofbox gc` removes those afterwards."),
    }
}

pub fn run(args: &Args) -> Exit {
    let dirs = Dirs::from_environment()?;
    let operator = Operator::load(&dirs)?;
    let budget = if args.all { 0 } else { args.budget.unwrap_or(operator.cache) };
    TempFolder::sweep(&dirs);
    let done = proofbox_workspace::collect(&dirs, budget, true)?;
    if let Err(error) = proofbox_sandbox::docker::remove_outdated_images(&dirs, &operator) {
        render::warn(&format!("the images of evicted layers stay: {error}"));
    }
    let expire = |retention| retention::expire(&dirs, retention);
    let expired = args.retention.or(operator.retention).map(expire).transpose()?;
    let pruned = prune(&dirs)?;
    if args.json {
        render::print_json(&Figures { cache: &done, expired_records: expired.unwrap_or(0), pruned: &pruned });
    } else {
        let (layers, freed, kept) =
            (count(done.evicted, "layer"), show_size(done.freed_bytes), show_size(done.kept_bytes));
        let why = if done.kept_bytes > budget { ", which boxes or running checks need" } else { "" };
        render::print(&format!("Evicted {layers} of {freed}. The cache holds {kept}{why}.\n"));
        let expired = expired.map(|number| format!("{} expired. ", count(number, "record"))).unwrap_or_default();
        render::print(&format!("{expired}{}\n", pruned_in_words(&pruned)));
    }
    Ok(0)
}
