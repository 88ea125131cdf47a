use proofbox_report::text::clip;
use proofbox_sandbox::Dirs;
use proofbox_store::{Records, repository_of};

use super::current_folder;
use crate::failure::Exit;
use crate::render::{self, DIM, colour_of, inline};

#[derive(clap::Args)]
pub struct Args {
    /// Those of every repository, not just this one's
    #[arg(long)]
    all: bool,
    /// Recorded runs, in place of checks
    #[arg(long)]
    runs: bool,
    /// How many, newest first
    #[arg(long, short = 'n', default_value_t = 20)]
    limit: u32,
    /// Print their reports as a JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Exit {
    let repository = if args.all { None } else { repository_of(&current_folder()?) };
    if args.runs {
        let runs = Records::open(&Dirs::from_environment()?)?.runs(repository.as_deref(), args.limit)?;
        match &runs[..] {
            _ if args.json => render::print_json(&runs),
            [] => render::warn("no recorded runs yet; make one with `proofbox run --record`"),
            _ => runs.iter().for_each(|run| render::print(&render::run::line(run))),
        }
        return Ok(0);
    }
    let reports = Records::open(&Dirs::from_environment()?)?.list(repository.as_deref(), args.limit)?;
    if args.json {
        render::print_json(&reports);
        return Ok(0);
    }
    if reports.is_empty() {
        render::warn("no checks yet; make one with `proofbox check`");
    }
    for report in reports {
        let colour = colour_of(report.verdict);
        let place = if repository.is_none() { format!("{}: ", report.repository) } else { String::new() };
        let decided = report.approval.or(report.decision).map(|one| format!(" ({})", one.action)).unwrap_or_default();
        let what = clip(&inline(&format!("{place}{}{decided}: {}", report.source, report.summary)), 1);
        render::print(&format!(
            "{}  {colour}{:<12}{colour:#}  {DIM}{}{DIM:#}  {what}\n",
            report.id, report.verdict, report.created
        ));
    }
    Ok(0)
}
