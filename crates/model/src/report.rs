//! The report of a check. Its JSON form is public, and is what the store keeps.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Action, Bearing, Change, Decision, DependencyChange, FileChange, Impact, Isolation, KeyName, Oid, SandboxMode,
    Traffic,
};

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
    /// They are also among the tests, as `probe:NAME`.
    #[serde(default)]
    pub probes: Vec<crate::ProbeReport>,
    /// What `review` tried. Absent in a plain check, and if the gate's own stages decided.
    #[serde(default)]
    pub review: Option<crate::Inquiry>,
    /// Absent in older reports.
    #[serde(default)]
    pub confidence: Option<crate::Confidence>,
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
    /// While there is no decision: the latest replay of it, or else a newer check from the same branch or box.
    #[serde(default)]
    pub successor: Option<Successor>,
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

impl Report {
    pub fn change(&self) -> Change {
        let Self { base, tree, commit, source, message, excluded, .. } = self.clone();
        Change { base, tree, commit, source, message, excluded }
    }

    /// Why its proposer should not wait for a decision on it.
    pub fn dead_end(&self) -> Option<String> {
        match &self.successor {
            _ if self.decision.is_some() => None,
            _ if self.quick => Some("a quick check cannot land; check the change in full".into()),
            _ if self.files.is_empty() => Some("the change is empty, so there is nothing to land".into()),
            Some(Successor { id, is_replay: false, .. }) => {
                Some(format!("newer work has taken its place, in check {id}"))
            }
            Some(Successor { id, verdict: Verdict::Fail, summary, .. }) => {
                Some(format!("it was checked again, as {id}, and failed: {summary}"))
            }
            _ => None,
        }
    }

    /// Whether its policy came from `--config`.
    pub fn has_own_policy(&self) -> bool {
        self.findings.iter().any(|finding| finding.kind == Kind::Policy && finding.path.is_none())
    }

    /// Whether this check shows something against an `earlier` one of the same base and tree, which then cannot land.
    /// What comes only from how it was asked for says nothing about the change: a promise, a policy, a mode.
    pub fn overrules(&self, earlier: &Self) -> bool {
        let is_replay = self.replay.as_ref().is_some_and(|replay| replay.of == earlier.id);
        let is_measurement = self.quick && self.review.is_some();
        let accepted = earlier.reasons();
        let stands_against = |finding: &Finding| match finding.effect {
            Effect::Fail => finding.kind != Kind::MustFix || self.must_fix == earlier.must_fix,
            Effect::Review => !self.quick && finding.kind != Kind::Isolation && !accepted.contains(&finding.kind),
            Effect::Inconclusive | Effect::Note => false,
        };
        self.verdict != Verdict::Inconclusive
            && (is_replay || !self.has_own_policy())
            && !is_measurement
            && self.findings.iter().any(stands_against)
    }

    pub fn suspicions(&self) -> impl Iterator<Item = &crate::Suspicion> {
        self.review.iter().flat_map(|review| &review.suspicions)
    }

    /// The tests and probes that fail on the change, and did not on the base.
    pub fn newly_failing(&self) -> Vec<String> {
        let is_failure =
            |one: &&Finding| matches!(one.kind, Kind::NewTestFails | Kind::Probe) && one.effect == Effect::Fail;
        let found = self.findings.iter().filter(is_failure).filter_map(|finding| finding.test.as_ref());
        let reproduced = self.suspicions().filter(|one| one.outcome.counts()).flat_map(|one| &one.tests);
        let all: std::collections::BTreeSet<&String> =
            self.tests.regressed.iter().chain(found).chain(reproduced).collect();
        all.into_iter().cloned().collect()
    }

    pub fn failing(&self) -> Vec<String> {
        [self.newly_failing(), self.tests.still_failing.clone()].concat()
    }

    /// The kinds of finding that a person must accept before the change lands.
    pub fn reasons(&self) -> Vec<Kind> {
        let kinds = self.findings.iter().filter(|finding| finding.effect == Effect::Review).map(|finding| finding.kind);
        kinds.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Fail,
    Review,
    Inconclusive,
}

impl Verdict {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Fail => 1,
            Self::Review => 3,
            Self::Inconclusive => 4,
        }
    }
}

/// What a finding does to the verdict, weakest first. The strongest one decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Note,
    Review,
    Inconclusive,
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Syntax,
    Compile,
    Regression,
    NewTestFails,
    TestRemoved,
    TestSkipped,
    TestChanged,
    Tampering,
    MustFix,
    OrderDependent,
    Dependency,
    Secret,
    Rejected,
    Flaky,
    NoTests,
    Untested,
    Incomplete,
    StaleSetup,
    Policy,
    Setup,
    Sandbox,
    Limit,
    Network,
    Isolation,
    Service,
    Probe,
    Behaviour,
    Reproduction,
    Mutation,
    Model,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub kind: Kind,
    pub effect: Effect,
    pub message: String,
    pub path: Option<String>,
    pub line: Option<u32>,
    pub test: Option<String>,
    /// The tool's own words: an assertion, a compiler's message, the end of a log.
    pub detail: Option<String>,
    pub remedy: Option<String>,
}

impl Finding {
    /// Whether its line is one of the base's, because the change no longer has what it is about.
    pub fn points_at_base(&self) -> bool {
        self.kind == Kind::TestRemoved
    }

    pub(crate) fn new(kind: Kind, effect: Effect, message: impl Into<String>) -> Self {
        Self { kind, effect, message: message.into(), path: None, line: None, test: None, detail: None, remedy: None }
    }

    pub(crate) fn at(self, path: Option<String>, line: Option<u32>) -> Self {
        Self { path, line, ..self }
    }

    pub(crate) fn about(self, test: &str) -> Self {
        Self { test: Some(test.to_owned()), ..self }
    }

    pub(crate) fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()).filter(|detail| !detail.is_empty()), ..self }
    }

    pub(crate) fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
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
    /// For a log, the command and how it ended.
    pub command: Option<String>,
    pub status: Option<i32>,
    pub sha256: String,
}

impl std::str::FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        serde_json::from_value(text.into())
            .map_err(|_| format!("{text:?} is no kind of finding; use the label that the report gives it"))
    }
}

/// Displays each of these enums as it is spelled in JSON.
macro_rules! display_as_in_json {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.pad(serde_json::to_value(self).map_err(|_| fmt::Error)?.as_str().ok_or(fmt::Error)?)
            }
        }
    )*};
}
display_as_in_json!(Action, Bearing, SandboxMode, Verdict, Effect, Kind, StageStatus);
