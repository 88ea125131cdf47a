//! Accumulates findings and test counts while the rules are applied.

use proofbox_report::{Effect, Finding, Tests};

use crate::facts::problems::InfrastructureError;
use crate::facts::suite::SuiteFacts;

pub(crate) const NAME_THE_TESTS: &str =
    "add tests, or commit a proofbox.toml that names the test command (`proofbox init`)";

#[derive(Default)]
pub(crate) struct Assessment {
    pub findings: Vec<Finding>,
    pub tests: Tests,
}

impl Assessment {
    /// Applies some rules to an empty assessment.
    pub fn of(rules: impl FnOnce(&mut Self)) -> Self {
        let mut assessment = Self::default();
        rules(&mut assessment);
        assessment
    }

    /// Caps the effect of every finding from `position` onwards.
    pub fn cap_since(&mut self, position: usize, effect: Effect) {
        self.findings[position..].iter_mut().for_each(|finding| finding.effect = finding.effect.min(effect));
    }

    pub fn add(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    pub fn strongest(&self) -> Effect {
        self.findings.iter().map(|finding| finding.effect).max().unwrap_or(Effect::Note)
    }
}

pub(crate) fn error_finding(error: &InfrastructureError, effect: Effect) -> Finding {
    Finding::new(error.kind, effect, &error.message)
        .detail(error.detail.clone().unwrap_or_default())
        .remedy(&error.remedy)
}

/// Lowers the effect if the change does not touch the suite, so that a broken project blocks no other. If the suite uses
/// the changed code, a person still has to decide.
pub(crate) fn unless_untouched(suite: &SuiteFacts, effect: Effect) -> Effect {
    match (suite.untouched_by_change, suite.depends_on_change) {
        (false, _) => effect,
        (true, true) => effect.min(Effect::Review),
        (true, false) => Effect::Note,
    }
}

/// Names the suite in a message, if there are several.
pub(crate) fn in_suite(suite: &SuiteFacts, text: impl AsRef<str>) -> String {
    suite.qualified(text.as_ref())
}
