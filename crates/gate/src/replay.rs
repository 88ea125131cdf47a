//! Repeats a check from what was recorded of it.

use std::collections::BTreeSet;

use proofbox_model::{Replay, Report};

use crate::check::{Inputs, RecordedPolicy};
use crate::{CheckRequest, Choice, Error, Gate, Progress, Request, Source};

impl Gate {
    /// With a `base`, the change is merged onto that first. Every test runs, and nothing is taken from the base's
    /// cached results.
    pub fn replay(
        &self,
        first: &Report,
        base: Option<String>,
        choice: &Choice,
        progress: &dyn Progress,
    ) -> Result<Report, Error> {
        self.replay_as(&crate::digest::new_id()?, first, base, choice, progress)
    }

    /// What would be asked to have the same change checked in full, in the same way.
    pub fn request_like(&self, first: &Report, choice: &Choice) -> Result<CheckRequest, Error> {
        let recorded: Option<RecordedPolicy> =
            self.evidence_named(first, "policy")?.and_then(|json| serde_json::from_slice(&json).ok());
        Ok(CheckRequest {
            change: Request { source: Source::Recorded(first.change()), base: None, message: None },
            choice: self.again(recorded.as_ref().map(|policy| policy.choice.clone()).unwrap_or_default(), choice)?,
            config: recorded
                .filter(|policy| policy.from_flag)
                .and_then(|policy| Some(("the recorded policy".into(), policy.text?))),
            must_fix: first.must_fix.clone(),
            quick: false,
        })
    }

    /// With an id that was given out before the check began.
    pub fn replay_as(
        &self,
        id: &str,
        first: &Report,
        base: Option<String>,
        choice: &Choice,
        progress: &dyn Progress,
    ) -> Result<Report, Error> {
        let mut request = self.request_like(first, choice)?;
        request.change.base = base;
        let earlier = first.fixes.as_ref().map(|id| crate::Records::open(&self.dirs)?.get(id)).transpose()?.flatten();
        let fixes = earlier.as_ref().map(|earlier| (earlier, None));
        self.check_with(&Inputs { replays: Some(first), id: Some(id), fixes, ..Inputs::of(&request) }, progress)
    }
}

pub(crate) fn compare(first: &Report, again: &Report) -> Replay {
    let facts = |report: &Report| -> BTreeSet<String> {
        let tests = &report.tests;
        let lists = [
            ("fixed", &tests.fixed),
            ("regressed", &tests.regressed),
            ("still failing", &tests.still_failing),
            ("added", &tests.added),
            ("removed", &tests.removed),
            ("flaky", &tests.flaky),
        ];
        let listed = lists.into_iter().flat_map(|(name, ids)| ids.iter().map(move |id| format!("{id} is {name}")));
        let findings = report
            .findings
            .iter()
            .filter(|finding| finding.test.is_none())
            .map(|finding| format!("{}: {}", finding.kind, finding.message));
        let policy = report
            .evidence
            .iter()
            .filter(|evidence| evidence.name == "policy")
            .map(|evidence| format!("the policy is {:.12}", evidence.sha256));
        let isolation = report.isolation.iter().map(|used| format!("the sandbox has {used}"));
        let basics = [
            format!("the verdict is {}", report.verdict),
            format!("the base is {}", report.base.short()),
            format!("{} of {} tests pass", tests.passed, tests.total),
        ];
        basics.into_iter().chain(listed).chain(findings).chain(policy).chain(isolation).collect()
    };
    differences(&first.id, &facts(first), &facts(again))
}

pub(crate) fn differences(of: &str, then: &BTreeSet<String>, now: &BTreeSet<String>) -> Replay {
    let gone = then.difference(now).map(|fact| format!("then: {fact}"));
    Replay {
        of: of.to_owned(),
        differences: gone.chain(now.difference(then).map(|fact| format!("now: {fact}"))).collect(),
    }
}
