use proofbox_git::{Request, Source};
use proofbox_report::Verdict;
use proofbox_report::text::{clip, count, printable};

use super::flags::ModeFlags;
use super::store_here;
use crate::failure::Exit;
use crate::progress::Indicator;
use crate::render::{self, BOLD, DIM, inline};

#[derive(clap::Args)]
pub struct Args {
    /// A commit or branch [default: the work tree]
    #[arg(value_name = "REV")]
    revision: Option<String>,
    /// The first seed
    #[arg(long, default_value_t = 1)]
    seed: u32,
    /// How many seeds to try, one after the other, until a test fails
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    runs: u32,
    #[command(flatten)]
    mode: ModeFlags,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Exit {
    let base = Some(args.revision.clone().unwrap_or_else(|| "HEAD".into()));
    let change = Request { source: args.revision.map_or(Source::WorkTree, Source::Revision), base, message: None };
    let seeds: Vec<u32> = (0..args.runs).map(|step| args.seed.wrapping_add(step)).collect();
    let suites = proofbox_check::shuffle(&store_here()?, &change, &args.mode.into(), &seeds, &Indicator::start())?;
    if args.json {
        render::print_json(&serde_json::json!({"schema": 1, "suites": suites}));
    }
    for suite in suites.iter().filter(|_| !args.json) {
        if suite.victims.is_empty() && !suite.seeds.is_empty() {
            let name = if suites.len() > 1 { format!("[{}] ", inline(&suite.suite)) } else { String::new() };
            render::print(&format!(
                "{name}no test depends on the order, in {}\n",
                count(suite.seeds.len(), "shuffled run")
            ));
        }
        for victim in &suite.victims {
            let cause = match (&victim.polluter, &victim.needs) {
                (Some(polluter), _) => format!("is polluted by {BOLD}{}{BOLD:#}", inline(polluter)),
                (_, Some(needed)) => format!("needs {BOLD}{}{BOLD:#} to run first", inline(needed)),
                _ => "fails, and no single other test is the cause".into(),
            };
            render::print(&format!(
                "{BOLD}{}{BOLD:#} {cause}  {DIM}--seed {}{DIM:#}\n",
                inline(&victim.test),
                victim.seed
            ));
            let said = victim.failure.as_ref().map(|failure| clip(&printable(&failure.message), 4)).unwrap_or_default();
            said.lines().for_each(|line| render::print(&format!("  {DIM}│{DIM:#} {line}\n")));
        }
    }
    let verdict = if suites.iter().any(|suite| !suite.victims.is_empty()) {
        Verdict::Fail
    } else if suites.is_empty() || suites.iter().any(|suite| suite.seeds.is_empty()) {
        render::warn(
            "not every suite ran in another order; that takes pytest, unittest, cargo test, go test, jest, vitest, mocha or tape",
        );
        Verdict::Inconclusive
    } else {
        Verdict::Pass
    };
    Ok(verdict.exit_code())
}
