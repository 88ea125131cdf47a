//! Compares several attempts on one base.

use std::collections::BTreeMap;

use proofbox_report::text::unquoted;
use proofbox_report::{Effect, Kind, Oid, Report, RunRecord, Tests, Verdict};
use proofbox_sandbox::Dirs;
use serde::Serialize;

use crate::error::Error;
use crate::evidence::EvidenceStore;
use crate::records::any::Recorded;
use crate::records::database::Records;

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub schema: u32,
    pub base: Oid,
    pub attempts: Vec<Attempt>,
}

/// A check, a recorded run, or a run with the check of what it changed.
#[derive(Debug, Default, Serialize)]
pub struct Attempt {
    pub id: String,
    pub what: String,
    pub tree: Option<Oid>,
    /// Each changed path, with its lines added and removed.
    pub files: BTreeMap<String, (usize, usize)>,
    pub ms: u64,
    pub verdict: Option<Verdict>,
    /// The kinds of finding that affected the verdict.
    pub reasons: Vec<Kind>,
    pub tests: Option<Tests>,
    /// A run's exit status, and the digests of its output and kept files.
    pub status: Option<i32>,
    pub results: BTreeMap<String, String>,
}

pub fn compare(dirs: &Dirs, recorded: &[Recorded]) -> Result<Comparison, Error> {
    let base_of = |one: &Recorded| match one {
        Recorded::Check(report) => report.base.clone(),
        Recorded::Run(run) => run.base.clone(),
    };
    let first = recorded.first().ok_or_else(|| Error::Input("name the checks or runs to compare".into()))?;
    if let Some(other) = recorded.iter().find(|other| base_of(other) != base_of(first)) {
        let (base, id) = (base_of(first), other.id());
        let remedy = if let Recorded::Check(_) = other {
            format!("`proofbox replay {id} --base {}` checks it there", base.short())
        } else {
            "run it again there".into()
        };
        return Err(Error::Input(format!("{id} is not on the base of {}, {}; {remedy}", first.id(), base.short())));
    }
    let attempt = |one: &Recorded| {
        let diff = EvidenceStore::new(dirs).named(one.evidence(), "diff")?;
        let attempt = Attempt {
            id: one.id().into(),
            files: lines_by_file(&String::from_utf8_lossy(&diff.unwrap_or_default())),
            ..Attempt::default()
        };
        Ok::<_, Error>(match one {
            Recorded::Check(report) => of_check(report, attempt),
            Recorded::Run(run) => match &run.check {
                Some(id) => of_run(run, of_check(&Records::open(dirs)?.find(id, None)?, attempt)),
                None => of_run(run, attempt),
            },
        })
    };
    Ok(Comparison {
        schema: 1,
        base: base_of(first),
        attempts: recorded.iter().map(attempt).collect::<Result<_, _>>()?,
    })
}

fn of_check(report: &Report, attempt: Attempt) -> Attempt {
    let mut reasons: Vec<Kind> =
        report.findings.iter().filter(|finding| finding.effect > Effect::Note).map(|finding| finding.kind).collect();
    reasons.sort();
    reasons.dedup();
    let (what, tree, tests) = (report.source.clone(), Some(report.tree.clone()), Some(report.tests.clone()));
    Attempt { what, tree, ms: report.ms, verdict: Some(report.verdict), reasons, tests, ..attempt }
}

fn of_run(run: &RunRecord, attempt: Attempt) -> Attempt {
    let results = run.evidence.iter().filter(|one| one.name == "stdout" || one.name.starts_with("file:"));
    let results = results.map(|one| (one.name.trim_start_matches("file:").to_owned(), one.sha256.clone())).collect();
    Attempt {
        what: run.command.join(" "),
        tree: run.tree.clone(),
        ms: run.ms,
        status: Some(run.status),
        results,
        ..attempt
    }
}

fn lines_by_file(diff: &str) -> BTreeMap<String, (usize, usize)> {
    let of_file = |part: &str| {
        let header = part.lines().next()?;
        let path = unquoted(&header[header.rfind(" \"b/").or_else(|| header.rfind(" b/"))? + 1..]);
        let count = |sign| {
            part.lines().skip_while(|line| !line.starts_with("@@")).filter(|line| line.starts_with(sign)).count()
        };
        Some((path.strip_prefix("b/")?.to_owned(), (count('+'), count('-'))))
    };
    format!("\n{diff}").split("\ndiff --git ").filter_map(of_file).collect()
}
