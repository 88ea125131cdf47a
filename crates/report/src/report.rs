//! The report of a check. Its JSON form is public, and is what the store keeps.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::change::{Change, FileChange, Oid, SourceKind};
use crate::comparison::Comparison;
use crate::decision::{Action, Decision, KeyName};
use crate::dependency::DependencyChange;
use crate::finding::{Effect, Finding, Kind, Verdict};
use crate::impact::Impact;
use crate::isolation::{Isolation, SandboxMode, Traffic};
use crate::lines::LineCoverage;
use crate::probe_report::ProbeReport;
use crate::review::{Confidence, Inquiry, Suspicion};
use crate::text::count;

pub const REPORT_SCHEMA: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub schema: u32,
    pub id: String,
    pub verdict: Verdict,
    /// One sentence on why.
    pub summary: String,
    pub base: Oid,
    pub tree: Oid,
    pub commit: Option<Oid>,
    /// The newest 100 that `commit` adds to the base, each as its short name and subject. They land with it.
    #[serde(default)]
    pub commits: Vec<String>,
    pub source: String,
    #[serde(default)]
    pub source_kind: SourceKind,
    pub message: Option<String>,
    pub repository: String,
    /// The key that proposed it, if one did.
    #[serde(default)]
    pub proposer: Option<KeyName>,
    /// RFC 3339, in UTC.
    pub created: String,
    pub ms: u64,
    pub files: Vec<FileSummary>,
    /// Untracked credential files that were kept out of the change.
    #[serde(default)]
    pub excluded: Vec<String>,
    pub stages: Vec<Stage>,
    pub findings: Vec<Finding>,
    pub tests: Tests,
    /// Absent if no test or probe ran on the change, and in older reports.
    #[serde(default)]
    pub lines: Option<LineCoverage>,
    /// Absent if there was nothing to compare, in a quick check, and in older reports.
    #[serde(default)]
    pub comparison: Option<Comparison>,
    /// The results that come from earlier runs, because none of their inputs changed.
    #[serde(default)]
    pub reused: Vec<Reused>,
    /// They are also among the tests, as `probe:NAME`.
    #[serde(default)]
    pub probes: Vec<ProbeReport>,
    /// What `review` tried. Absent in a plain check, and if the earlier stages decided.
    #[serde(default)]
    pub review: Option<Inquiry>,
    /// Absent in older reports.
    #[serde(default)]
    pub confidence: Option<Confidence>,
    pub must_fix: Vec<String>,
    /// The id of the check whose failures this is an attempt to fix.
    #[serde(default)]
    pub fixes: Option<String>,
    /// Only the tests that the change can reach were asked for. It has no token, and cannot land.
    #[serde(default)]
    pub quick: bool,
    pub dependencies: Vec<DependencyChange>,
    pub impact: Option<Impact>,
    #[serde(default)]
    pub mode: SandboxMode,
    /// Absent if no sandbox ran.
    pub isolation: Option<Isolation>,
    /// What the sandboxes reached or were denied.
    pub network: Vec<Traffic>,
    pub evidence: Vec<Evidence>,
    /// A DSSE envelope, on `pass` and `review`.
    pub token: Option<serde_json::Value>,
    pub replay: Option<Replay>,
    /// The latest word of a person, on this check or on a repeat of it.
    pub decision: Option<Decision>,
    /// The approval with which it waits in the merge queue.
    #[serde(default)]
    pub approval: Option<Decision>,
    /// While there is no decision: the latest replay of it, or else a newer check from the same branch or box.
    #[serde(default)]
    pub successor: Option<Successor>,
}

/// A command that passed before, and did not have to run again; or some of its tests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Reused {
    /// Null for the repository's root.
    pub suite: Option<String>,
    pub command: String,
    /// How many results of tests were reused. 0 for a build, a type checker or a linter.
    pub tests: usize,
}

impl fmt::Display for Reused {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suite = self.suite.as_ref().map(|suite| format!("[{suite}] ")).unwrap_or_default();
        let tests = if self.tests == 0 { String::new() } else { format!("{} of ", count(self.tests, "test")) };
        write!(out, "{suite}{tests}`{}`", self.command)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Successor {
    pub id: String,
    pub verdict: Verdict,
    pub summary: String,
    pub is_replay: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Replay {
    /// The id of the check that was repeated.
    pub of: String,
    pub differences: Vec<String>,
}

impl Replay {
    /// Compares statements about the original run (`then`) with those about the replay (`now`).
    pub fn comparing(of: &str, then: &BTreeSet<String>, now: &BTreeSet<String>) -> Self {
        let gone = then.difference(now).map(|fact| format!("then: {fact}"));
        let differences = gone.chain(now.difference(then).map(|fact| format!("now: {fact}"))).collect();
        Self { of: of.to_owned(), differences }
    }
}

impl Decision {
    /// `at` is RFC 3339, in UTC.
    pub fn on(report: &Report, action: Action, by: String, at: String) -> Self {
        Self {
            check: report.id.clone(),
            action,
            at,
            by,
            key: None,
            tree: report.tree.clone(),
            why: None,
            accepted: Vec::new(),
            unattended: false,
            branch: None,
            commit: None,
        }
    }
}

impl Report {
    pub fn change(&self) -> Change {
        let Self { base, tree, commit, source, source_kind, message, excluded, .. } = self.clone();
        Change { base, tree, commit, source, source_kind, message, excluded }
    }

    /// Whether it has landed or was rejected. Any other decision leaves it open to approval.
    pub fn is_closed(&self) -> bool {
        self.decision.as_ref().is_some_and(|decision| matches!(decision.action, Action::Landed | Action::Rejected))
    }

    /// The first line of its message, or else where it came from.
    pub fn title(&self) -> &str {
        self.message.as_deref().and_then(|message| message.trim().lines().next()).unwrap_or(&self.source)
    }

    /// Whether the check's policy came from `--config`.
    pub fn has_own_policy(&self) -> bool {
        self.findings.iter().any(|finding| finding.kind == Kind::Policy && finding.path.is_none())
    }

    pub fn suspicions(&self) -> impl Iterator<Item = &Suspicion> {
        self.review.iter().flat_map(|review| &review.suspicions)
    }

    /// The tests and probes that fail on the change, and did not on the base.
    pub fn newly_failing(&self) -> Vec<String> {
        let is_failure =
            |one: &&Finding| matches!(one.kind, Kind::NewTestFails | Kind::Probe) && one.effect == Effect::Fail;
        let found = self.findings.iter().filter(is_failure).filter_map(|finding| finding.test.as_ref());
        let reproduced = self.suspicions().filter(|one| one.outcome.counts()).flat_map(|one| &one.tests);
        let all: BTreeSet<&String> = self.tests.regressed.iter().chain(found).chain(reproduced).collect();
        all.into_iter().cloned().collect()
    }

    pub fn failing(&self) -> Vec<String> {
        [self.newly_failing(), self.tests.still_failing.clone()].concat()
    }

    /// The kinds of the findings that set the verdict.
    fn deciding_kinds(&self) -> BTreeSet<Kind> {
        let strongest =
            self.findings.iter().map(|finding| finding.effect).max().filter(|effect| *effect > Effect::Note);
        self.findings.iter().filter(|finding| Some(finding.effect) == strongest).map(|finding| finding.kind).collect()
    }

    /// The command that says what those mean.
    pub fn explaining_command(&self) -> Option<String> {
        let kinds: String = self.deciding_kinds().iter().map(|kind| format!(" {kind}")).collect();
        (!kinds.is_empty()).then(|| format!("proofbox explain{kinds}"))
    }

    /// The kinds of finding that a person must accept before the change lands.
    pub fn reasons(&self) -> Vec<Kind> {
        let kinds = self.findings.iter().filter(|finding| finding.effect == Effect::Review).map(|finding| finding.kind);
        kinds.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Tests {
    /// Tests that the change reported, whatever their outcome, and those that a fault kept from reporting.
    pub total: usize,
    pub passed: usize,
    pub skipped: usize,
    /// Tests of the base that a quick check did not run.
    #[serde(default)]
    pub left_out: usize,
    pub fixed: Vec<String>,
    pub regressed: Vec<String>,
    pub still_failing: Vec<String>,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub flaky: Vec<String>,
    /// The old id and the new one.
    #[schema(value_type = Vec<Vec<String>>)]
    pub renamed: Vec<(String, String)>,
    /// New tests, by what they do on the base's code.
    pub fail_without_change: Vec<String>,
    pub pass_without_change: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Stage {
    pub name: String,
    pub status: StageStatus,
    pub ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StageStatus {
    Pass,
    Fail,
    Review,
    Inconclusive,
    Skipped,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FileSummary {
    pub path: String,
    /// `added`, `modified`, `deleted` or `renamed`.
    pub status: String,
    /// The path that a renamed file had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
}

impl fmt::Display for FileSummary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let from = self.from.as_ref().map(|from| format!("{from} → ")).unwrap_or_default();
        write!(out, "{:<9}{from}{}", self.status, self.path)
    }
}

impl From<&FileChange> for FileSummary {
    fn from(change: &FileChange) -> Self {
        let status = match (&change.old, &change.new) {
            (None, _) => "added",
            (_, None) => "deleted",
            _ => "modified",
        };
        Self { path: change.name(), status: status.into(), from: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    pub name: String,
    /// For a log, its suite, unless that is the repository's root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite: Option<String>,
    /// For a log, the command and how it ended.
    pub command: Option<String>,
    pub status: Option<i32>,
    pub sha256: String,
}
