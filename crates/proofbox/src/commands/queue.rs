use proofbox_check::QueueChecker;
use proofbox_landing::{MergeQueue, Outcome};
use proofbox_report::Report;
use proofbox_report::text::count;
use proofbox_store::Store;
use proofbox_workspace::SandboxChoice;

use super::store_here;
use crate::failure::{Exit, Failure, REFUSED};
use crate::progress::Indicator;
use crate::render::{self, DIM, inline};

#[derive(clap::Args)]
pub struct Args {
    /// Land them, as after an `approve` that was interrupted. Exits 1 unless all land
    #[arg(long)]
    run: bool,
    /// Print their reports as a JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Exit {
    let store = store_here()?;
    let (records, ids) = (store.records()?, queued(&store)?);
    let have_landed = !args.run || land(&store, &ids, args.json)?;
    let reports: Vec<Report> = ids.iter().filter_map(|id| records.get(id).transpose()).collect::<Result<_, _>>()?;
    if args.json {
        render::print_json(&reports);
    } else if ids.is_empty() {
        render::warn("the merge queue is empty");
    } else if !args.run {
        for (place, report) in (1..).zip(&reports) {
            let state = report.approval.iter().chain(&report.decision).map(render::decision).next().unwrap_or_default();
            render::print(&format!(
                "{place:>2}  {}  {:<40.40}  {DIM}{state}{DIM:#}\n",
                report.id,
                inline(report.title())
            ));
        }
        render::warn("they land while `proofbox approve`, `proofbox serve` or `proofbox queue --run` is running");
    }
    Ok(if have_landed { 0 } else { REFUSED })
}

fn queued(store: &Store) -> Result<Vec<String>, Failure> {
    Ok(store.records()?.merge_queue(Some(&store.repository()))?.into_iter().map(|entry| entry.approval.check).collect())
}

pub(super) fn warn_not_landed(id: &str, why: &str) {
    render::warn(&format!("{id} did not land: {why}"));
}

/// Waits until these checks have left the queue, and prints each outcome. Returns whether all landed, and were pushed if
/// that was asked for.
pub(super) fn land(store: &Store, ids: &[String], is_quiet: bool) -> Result<bool, Failure> {
    let ahead: Vec<String> = queued(store)?.into_iter().take_while(|id| !ids.contains(id)).collect();
    if !ahead.is_empty() && !ids.is_empty() {
        render::warn(&format!("{} will land first: {}", count(ahead.len(), "earlier approval"), ahead.join(", ")));
    }
    let (progress, mut have_landed) = (&Indicator::start(), true);
    let mut show = |id: &str, outcome: Outcome| match outcome {
        Outcome::NotLanded(why) => {
            warn_not_landed(id, &why);
            have_landed = false;
        }
        Outcome::Landed { landing, push } => {
            let branch = inline(landing.branch.as_deref().unwrap_or_default());
            let commit = landing.commit.as_ref().map(|commit| commit.short()).unwrap_or_default();
            let (is_pushed, failure) = (push.is_some(), push.and_then(|push| push.why));
            let pushed = if is_pushed && failure.is_none() { "Pushed" } else { "Nothing was pushed" };
            let which = if ids.len() > 1 { format!("{id}: ") } else { String::new() };
            let again =
                if landing.check == id { String::new() } else { format!(", after check {} on the tip", landing.check) };
            if !is_quiet {
                render::print(&format!("{which}Landed on {branch} as {commit}{again}. {pushed}.\n"));
            }
            have_landed &= failure.inspect(|why| render::warn(why)).is_none();
        }
    };
    let checker = &QueueChecker { store, choice: &SandboxChoice::default() };
    MergeQueue { store, checker, progress }.wait_for(ids, &mut |id, outcome| progress.suspend(|| show(id, outcome)))?;
    Ok(have_landed)
}
