//! Whether a stage is worth running. Each answer comes from the same rules as the verdict.

use proofbox_report::{Effect, Verdict};

use crate::facts::check::Facts;
use crate::facts::suite::SuiteFacts;
use crate::findings::assessment::Assessment;
use crate::findings::{builds, dependencies, setup, text};
use crate::landing::can_land;
use crate::measure::{MeasuredFile, measure};
use crate::verdict::judge;

/// False if the text of the change already fails it.
pub fn needs_sandboxes(facts: &Facts) -> bool {
    let assessment = Assessment::of(|assessment| {
        text::judge(facts, assessment);
        dependencies::judge(facts, assessment);
    });
    assessment.strongest() < Effect::Fail
}

/// False if the change moves a submodule to a commit that this machine lacks.
pub fn needs_suites(facts: &Facts) -> bool {
    facts.missing_submodules.iter().all(|(_, is_moved)| !is_moved)
}

/// False if the base could not be set up, or the change breaks the setup.
pub fn can_build(suite: &SuiteFacts) -> bool {
    let assessment = Assessment::of(|assessment| setup::judge(suite, assessment));
    suite.build.error.is_none() && assessment.strongest() < Effect::Fail
}

/// False if the change breaks a build whose output the tests need.
pub fn can_test(suite: &SuiteFacts) -> bool {
    let failed = suite.build.steps.iter().filter(|step| step.change.needed && !step.change.run.succeeded());
    can_build(suite) && failed.flat_map(|step| builds::judge(suite, step)).all(|finding| finding.effect < Effect::Fail)
}

/// Calls are compared unless the tests already fail the change, or show nothing.
pub fn needs_comparison(suite: &SuiteFacts) -> bool {
    crate::verdict::build_failure(suite).is_none_or(|strongest| strongest.effect <= Effect::Review)
}

/// Services and probes need every project that the change touches.
pub fn can_run_program(facts: &Facts) -> bool {
    facts.suites.iter().all(|suite| suite.untouched_by_change || can_test(suite))
}

/// For a policy without probes, all of whose services ran beside the tests: whether to start them once more by
/// themselves. That tells a service's failure from a test's, and shows which lines its start runs.
pub fn needs_services_alone(facts: &Facts) -> bool {
    let is_clean = |suite: &SuiteFacts| {
        !suite.change.is_empty() && suite.base.iter().chain(&suite.change).all(|run| !run.has_failures())
    };
    !facts.must_fix.is_empty()
        || !facts.suites.iter().all(is_clean)
        || measure(facts).iter().any(MeasuredFile::is_untested)
}

/// A review looks for faults only in a change that could otherwise land.
pub fn needs_review(facts: &Facts) -> bool {
    !facts.empty && can_land(judge(facts).verdict, false)
}

/// Whether the cached layers need no integrity check: everything passed, as it did on the base in an earlier check. Any
/// other result may come from a damaged layer, and a failure on both sides would excuse the change.
pub fn trusts_layers(facts: &Facts) -> bool {
    let is_clean = |suite: &SuiteFacts| {
        !suite.base_was_uncached
            && suite.base.iter().chain(&suite.change).all(|run| !run.has_failures())
            && suite.build.steps.iter().all(|step| step.change.run.succeeded())
            && suite.lints.iter().all(|lint| lint.change.run.succeeded())
    };
    facts.runtime.change.is_empty()
        && facts.review.is_none()
        && facts.suites.iter().all(is_clean)
        && judge(facts).verdict == Verdict::Pass
}
