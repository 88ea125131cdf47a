//! Checks past commits, each against its parent. None of these checks can land.

use std::time::SystemTime;

use proofbox_report::{Change, Effect, Kind, Oid, Report, SourceKind, Verdict};
use proofbox_store::{Error, Progress, Store, digest, month_after};
use proofbox_syntax::is_source;
use proofbox_workspace::{SandboxChoice, read_policy};

use crate::request::CheckRequest;
use crate::run::check;

/// How many commits are searched for each one that is wanted, if only those that touch code count.
const SEARCH_FACTOR: usize = 50;

pub struct Backtest<'a> {
    pub store: &'a Store,
    /// The name and the text of a policy to use in place of each base's.
    pub config: Option<(String, String)>,
    pub choice: SandboxChoice,
    /// Take the verdict of an earlier backtest where there is one.
    pub resumes: bool,
}

pub struct PastCommit {
    pub commit: Oid,
    pub parent: Oid,
    /// The first line of its message.
    pub title: String,
    time: Option<SystemTime>,
}

pub struct CheckedCommit {
    /// The error says why the commit could not be checked, such as a mistake in its base's policy.
    pub report: Result<Report, String>,
    /// The report is from an earlier backtest.
    pub is_earlier: bool,
}

impl Backtest<'_> {
    /// The last first-parent commits up to `revision`, oldest first. A commit without a parent is left out.
    pub fn commits(&self, revision: &str, last: usize, only_code: bool) -> Result<Vec<PastCommit>, Error> {
        let (git, mut commits) = (&self.store.git, Vec::new());
        let steps = if only_code { last * SEARCH_FACTOR } else { last };
        for pair in git.first_parents(&git.repository.commit(revision)?, steps)?.windows(2) {
            let (commit, parent) = (pair[0].clone(), pair[1].clone());
            let differences = || git.differences(&git.tree_of(&parent)?, &git.tree_of(&commit)?);
            if commits.len() == last {
                break;
            } else if !only_code || differences()?.iter().any(|change| is_source(&change.name())) {
                let found = git.commit(&commit)?;
                let title = found.message.unwrap_or_default().lines().next().unwrap_or_default().to_owned();
                commits.push(PastCommit { commit, parent, title, time: found.time });
            }
        }
        commits.reverse();
        Ok(commits)
    }

    /// Checked oldest first, each commit's layers and results serve as the next one's base. If today's packages may be
    /// why a commit does badly, it is checked again with those of its own time.
    pub fn check(&self, past: &PastCommit, progress: &dyn Progress) -> Result<CheckedCommit, Error> {
        let (today, day) = (self.request(past, None)?, past.time.and_then(month_after));
        let dated = day.clone().map(|day| self.request(past, Some(day))).transpose()?;
        if let Some(checked) = dated.as_ref().map(|dated| self.earlier(dated)).transpose()?.flatten() {
            return Ok(checked);
        }
        let first = self.earlier(&today)?.map_or_else(|| self.run(&today, progress), Ok)?;
        let Some((day, dated)) = day.zip(dated).filter(|_| first.report.as_ref().is_ok_and(does_badly)) else {
            return Ok(first);
        };
        if !self.can_install_as_of(past, &day)? {
            return Ok(first);
        }
        progress.step(&format!("checking it again, with the packages of {day}"));
        let second = self.run(&dated, progress)?;
        Ok(if second.report.as_ref().is_ok_and(|report| report.verdict != Verdict::Inconclusive) {
            second
        } else {
            first
        })
    }

    fn request(&self, past: &PastCommit, packages_as_of: Option<String>) -> Result<CheckRequest, Error> {
        let (store, choice) = (self.store, self.choice.resolved(&self.store.operator)?);
        let policy = self.config.as_ref().map(|(_, text)| text);
        let settings = digest::short(&(env!("CARGO_PKG_VERSION"), policy, &choice, &packages_as_of));
        let source = format!("{} in backtest {settings:.6}", past.commit.short());
        let change = Change {
            commit: Some(past.commit.clone()),
            source_kind: SourceKind::Measurement,
            message: Some(past.title.clone()),
            ..Change::new(past.parent.clone(), store.git.tree_of(&past.commit)?, source)
        };
        Ok(CheckRequest { config: self.config.clone(), packages_as_of, ..CheckRequest::recorded(change, choice) })
    }

    /// The verdict that an earlier backtest reached on the same request.
    fn earlier(&self, request: &CheckRequest) -> Result<Option<CheckedCommit>, Error> {
        let found =
            self.store.records()?.latest_like(&self.store.repository(), &self.store.resolve(&request.change)?)?;
        let found = found.filter(|report| self.resumes && report.verdict != Verdict::Inconclusive);
        Ok(found.map(|report| CheckedCommit { report: Ok(report), is_earlier: true }))
    }

    fn run(&self, request: &CheckRequest, progress: &dyn Progress) -> Result<CheckedCommit, Error> {
        match check(self.store, request, progress) {
            Err(Error::Input(why)) => Ok(CheckedCommit { report: Err(why), is_earlier: false }),
            other => Ok(CheckedCommit { report: Ok(other?), is_earlier: false }),
        }
    }

    fn can_install_as_of(&self, past: &PastCommit, day: &str) -> Result<bool, Error> {
        let base = self.store.git.tree(&self.store.git.tree_of(&past.parent)?)?;
        let (policy, _) = read_policy(&base, self.config.as_ref())?;
        Ok(proofbox_ecosystems::suites(&base, &policy).iter_mut().any(|suite| suite.install_as_of(day)))
    }
}

fn does_badly(report: &Report) -> bool {
    let has_dead_tests = report.findings.iter().any(|one| one.kind == Kind::DeadTests && one.effect > Effect::Note);
    has_dead_tests || matches!(report.verdict, Verdict::Fail | Verdict::Inconclusive)
}
