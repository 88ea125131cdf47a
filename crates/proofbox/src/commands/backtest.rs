use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use proofbox_check::{Backtest, CheckedCommit, PastCommit};
use proofbox_report::text::{count, decoded};
use proofbox_report::units::show_duration;
use proofbox_report::{Effect, Kind, Oid, Policy, Verdict};
use proofbox_store::scrubbed;
use serde::Serialize;

use super::flags::ModeFlags;
use super::{read_input, store_here};
use crate::failure::{Exit, Failure};
use crate::progress::Indicator;
use crate::render::{self, BOLD, DIM, colour_of, inline};

#[derive(clap::Args)]
pub struct Args {
    /// The newest commit to check
    #[arg(value_name = "REV", default_value = "HEAD")]
    revision: String,
    /// How many commits, along first parents
    #[arg(long, short = 'n', value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..))]
    last: u16,
    /// Count only commits that touch source files
    #[arg(long)]
    only_code: bool,
    /// Use this policy in place of each base's proofbox.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Also check the commits that an earlier backtest has judged
    #[arg(long)]
    again: bool,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    mode: ModeFlags,
}

#[derive(Serialize)]
struct Row {
    commit: Oid,
    title: String,
    /// `None` if the commit could not be checked.
    id: Option<String>,
    verdict: Verdict,
    summary: String,
    /// The kinds of the findings that set the verdict.
    reasons: BTreeSet<Kind>,
    ms: u64,
    resumed: bool,
}

impl Row {
    fn new(past: PastCommit, checked: CheckedCommit) -> Self {
        let report = checked.report.as_ref().ok();
        let findings = report.map_or(&[][..], |report| &report.findings);
        let strongest = findings.iter().map(|finding| finding.effect).max().filter(|effect| *effect > Effect::Note);
        Self {
            commit: past.commit,
            title: report.and_then(|report| report.message.clone()).unwrap_or_else(|| scrubbed(&past.title)),
            id: report.map(|report| report.id.clone()),
            verdict: report.map_or(Verdict::Inconclusive, |report| report.verdict),
            reasons: findings.iter().filter(|one| Some(one.effect) == strongest).map(|one| one.kind).collect(),
            ms: report.map_or(0, |report| report.ms),
            resumed: checked.is_earlier,
            summary: checked.report.map_or_else(|why| why, |report| report.summary),
        }
    }

    fn line(&self) -> String {
        let (colour, time) =
            (colour_of(self.verdict), format!("{:.1} s", Duration::from_millis(self.ms).as_secs_f64()));
        let reason = if self.verdict == Verdict::Pass { String::new() } else { inline(&self.summary) };
        let (commit, verdict, id) =
            (self.commit.as_str(), self.verdict.to_string(), self.id.as_deref().unwrap_or_default());
        let line = format!(
            "{commit:.8}  {:<36.36}  {DIM}{id:<12} {time:>8}{DIM:#}  {colour}{verdict:<7}{colour:#} {reason}",
            inline(&self.title)
        );
        line.trim_end().to_owned() + "\n"
    }
}

fn totals(rows: &[Row]) -> String {
    let of_verdict = |verdict: Verdict| {
        let (rows, mut by_kind) = (rows.iter().filter(|row| row.verdict == verdict), BTreeMap::<Kind, usize>::new());
        rows.clone().flat_map(|row| &row.reasons).for_each(|kind| *by_kind.entry(*kind).or_default() += 1);
        let kinds: Vec<String> = by_kind.iter().map(|(kind, number)| format!("{number} {kind}")).collect();
        let kinds = if kinds.is_empty() { String::new() } else { format!(" ({})", kinds.join(", ")) };
        Some(rows.count()).filter(|number| *number > 0).map(|number| format!("{number} {verdict}{kinds}"))
    };
    let verdicts = [Verdict::Pass, Verdict::Review, Verdict::Fail, Verdict::Inconclusive];
    let time = Duration::from_secs(rows.iter().map(|row| row.ms).sum::<u64>().div_ceil(1000));
    let all: Vec<String> = verdicts.into_iter().filter_map(of_verdict).collect();
    format!("\n{} in {}: {}.\n", count(rows.len(), "commit"), show_duration(time), all.join(", "))
}

pub fn run(args: Args) -> Exit {
    let store = store_here()?;
    let named = |file: &PathBuf| Ok::<_, Failure>((file.display().to_string(), decoded(&read_input(file)?)));
    let config = args.config.as_ref().map(named).transpose()?;
    config.iter().try_for_each(|(name, text)| Policy::parse(name, text).map(drop)).map_err(Failure::input)?;
    let backtest = Backtest { store: &store, config, choice: args.mode.into(), resumes: !args.again };
    let commits = backtest.commits(&args.revision, args.last.into(), args.only_code)?;
    if commits.is_empty() {
        let which = if args.only_code { "that touches code and has a parent" } else { "that has a parent" };
        let remedy = "name a later one, or in a shallow clone run `git fetch --unshallow`";
        return Err(Failure::input(format!("up to {} there is no commit {which}; {remedy}", args.revision)));
    }
    let (progress, mut rows) = (Indicator::with_bar(commits.len()), Vec::new());
    let show = |text: &str| progress.suspend(|| (!args.json).then(|| render::print(text)));
    show(&format!("{BOLD}{:<8}  {:<36}  {:<12} {:>8}  verdict{BOLD:#}\n", "commit", "title", "check", "time"));
    for past in commits {
        let checked = backtest.check(&past, &progress)?;
        let row = Row::new(past, checked);
        show(&row.line());
        progress.advance();
        rows.push(row);
    }
    drop(progress);
    if args.json {
        render::print_json(&serde_json::json!({"schema": 1, "commits": rows}));
        return Ok(0);
    }
    render::print(&(totals(&rows) + "`proofbox show CHECK` has the details.\n"));
    if let resumed @ 1.. = rows.iter().filter(|row| row.resumed).count() {
        render::warn(&format!(
            "{} came from an earlier backtest; --again checks every commit",
            count(resumed, "verdict")
        ));
    }
    Ok(0)
}
