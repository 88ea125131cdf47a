//! The sentence that follows the verdict.

use proofbox_report::text::count;
use proofbox_report::{Finding, Kind, Tests, Verdict, is_probe_id};

/// `findings` are sorted, strongest first.
pub(crate) fn of(verdict: Verdict, findings: &[Finding], tests: &Tests) -> String {
    let Some(first) = findings.first().filter(|_| verdict != Verdict::Pass) else {
        let fixed = if tests.fixed.is_empty() {
            String::new()
        } else {
            format!("{} fixed, ", count(tests.fixed.len(), "test"))
        };
        let reach = if tests.left_out > 0 { ", in the tests that the change can reach" } else { "" };
        let is_cut_short = findings.iter().any(|finding| finding.kind == Kind::Model);
        return format!(
            "{fixed}nothing is worse than on the base{reach}{}",
            if is_cut_short { ", but the review is not complete" } else { "" }
        );
    };
    let mut kinds: Vec<Kind> = Vec::new();
    let deciding = || findings.iter().filter(|finding| finding.effect == first.effect);
    for finding in deciding() {
        if !kinds.contains(&finding.kind) {
            kinds.push(finding.kind);
        }
    }
    let phrase = |kind: Kind| {
        let number = deciding().filter(|finding| finding.kind == kind).count();
        match kind {
            Kind::Syntax => count(number, "syntax error"),
            Kind::Compile => count(number, "new build error"),
            Kind::Lint => count(number, "new lint error"),
            Kind::Regression => match tests.regressed.iter().filter(|id| !is_probe_id(id)).count() {
                0 if deciding().any(|one| one.test.as_ref().is_some_and(|id| is_probe_id(id))) => {
                    "the reviewer proved a regression".into()
                }
                0 => "the test command now fails".into(),
                regressed => format!("{} regressed", count(regressed, "test")),
            },
            Kind::Service if verdict == Verdict::Fail => "the program no longer runs".into(),
            Kind::Service if verdict == Verdict::Inconclusive => "a service runs on neither side".into(),
            Kind::Service => "a service does not run reliably".into(),
            Kind::Probe if verdict == Verdict::Inconclusive => format!("{} cannot run here", count(number, "probe")),
            Kind::Probe => format!("{} failing", count(number, "probe")),
            Kind::Behaviour => "the program behaves differently".into(),
            Kind::NewTestFails => format!("{} failing", count(number, "new test")),
            Kind::TestRemoved => format!("{} removed", count(number, "test")),
            Kind::TestSkipped => format!("{} newly skipped", count(number, "test")),
            Kind::TestChanged => "what tests expect has changed".into(),
            Kind::Tampering => "the change meddles with the test framework".into(),
            Kind::MustFix if deciding().any(|one| one.kind == kind && one.test.is_none()) => {
                "the fix only undoes the change".into()
            }
            Kind::MustFix => format!("{} not fixed as promised", count(number, "test")),
            Kind::OrderDependent => format!("{} cannot pass alone", count(number, "new test")),
            Kind::Dependency if verdict == Verdict::Fail => {
                "the dependencies cannot be used as the change has them".into()
            }
            Kind::Dependency => "the dependencies change".into(),
            Kind::Secret => format!("{} added", count(number, "secret")),
            Kind::Rejected => "a person rejected it".into(),
            Kind::Flaky => format!("{} newly flaky", count(number, "test")),
            Kind::NoTests if verdict == Verdict::Review => "no test vouches for the change".into(),
            Kind::NoTests => "no test passes on either side".into(),
            Kind::Untested => "part of the change was not tested".into(),
            Kind::Difference => "behaviour changed, and no test says so".into(),
            Kind::DeadTests => "the tests that would run the change do not work".into(),
            Kind::Migration => "a migration drops or rewrites data".into(),
            Kind::Incomplete => "a stage did not finish".into(),
            Kind::StaleSetup => "the tests may have run old code".into(),
            Kind::Policy => "the policy or a hook changes".into(),
            Kind::Setup => "the project could not be set up".into(),
            Kind::Sandbox => "no sandbox could be made".into(),
            Kind::Network => "a new test needs the network".into(),
            Kind::Isolation => "it ran without full isolation".into(),
            Kind::Reproduction => "a reviewer's reproduction fails".into(),
            Kind::Mutation => "a mutation goes unnoticed".into(),
            Kind::Model => "the review could not be done".into(),
            Kind::Limit => "a limit was hit on the base too".into(),
        }
    };
    kinds.into_iter().map(phrase).collect::<Vec<_>>().join(", ")
}
