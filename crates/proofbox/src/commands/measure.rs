use proofbox_report::units::show_duration;
use proofbox_review::{Case, Measured, Outcome, measure};

use super::flags::ModeFlags;
use super::models::ReviewFlags;
use super::store_here;
use crate::failure::{Exit, Failure};
use crate::progress::Indicator;
use crate::render::{self, inline};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("cases").required(true).multiple(true))]
pub struct Args {
    /// Commits that fixed a bug; the change under review brings it back, and has none of the fix's tests
    #[arg(long, value_name = "REV", num_args = 1.., group = "cases")]
    fix: Vec<String>,
    /// Commits that brought a bug
    #[arg(long, value_name = "REV", num_args = 1.., group = "cases")]
    faulty: Vec<String>,
    /// Commits that brought none
    #[arg(long, value_name = "REV", num_args = 1.., group = "cases")]
    sound: Vec<String>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    review: ReviewFlags,
    #[command(flatten)]
    mode: ModeFlags,
}

pub fn run(args: Args) -> Exit {
    let store = store_here()?;
    let reviewer = args.review.reviewer(&store.operator, args.mode.mode)?;
    if reviewer.panel.is_none() {
        return Err(Failure::input("there is no model to measure; name one with --model"));
    }
    let cases = args.fix.into_iter().map(Case::Fix).chain(args.faulty.into_iter().map(Case::Faulty));
    let cases = cases.chain(args.sound.into_iter().map(Case::Sound)).collect();
    let all = measure(&store, &reviewer, cases, &args.mode.into(), &Indicator::start())?;
    if args.json {
        render::print_json(&serde_json::json!({"schema": 1, "cases": all}));
        return Ok(0);
    }
    for Measured {
        case: Case::Fix(commit) | Case::Faulty(commit) | Case::Sound(commit),
        outcome,
        check,
        summary,
        ..
    } in &all
    {
        let outcome = serde_json::json!(outcome).as_str().unwrap_or_default().replace('-', " ");
        render::print(&format!("{outcome:<13} {:<12}  {check}  {}\n", inline(commit), inline(summary)));
    }
    let [found, missed, false_alarms, quiet] = [Outcome::Found, Outcome::Missed, Outcome::FalseAlarm, Outcome::Quiet]
        .map(|outcome| all.iter().filter(|one| one.outcome == outcome).count());
    render::print(&format!(
        "\nFaults found: {found} of {}. False alarms: {false_alarms} of {}. It took {} tokens and {}.\n",
        found + missed,
        false_alarms + quiet,
        all.iter().map(|one| one.tokens).sum::<u64>(),
        show_duration(std::time::Duration::from_millis(all.iter().map(|one| one.ms).sum()))
    ));
    Ok(0)
}
