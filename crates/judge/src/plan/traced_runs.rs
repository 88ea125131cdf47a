//! What else it takes to tell which changed lines ran.

use proofbox_report::{Effect, LineState};

use crate::facts::check::Facts;
use crate::facts::runs::{Grain, Outcome, TestRun};
use crate::facts::suite::SuiteFacts;
use crate::findings::runtime;
use crate::measure::{MeasuredFile, measure};
use crate::verdict::judge;

fn may_land(facts: &Facts) -> bool {
    judge(facts).findings.iter().all(|finding| finding.effect <= Effect::Review)
}

/// Whether it matters which test files import the changed files. That is so only if some test does not pass.
pub fn needs_importers(facts: &Facts) -> bool {
    let mut tests = facts.suites.iter().flat_map(|suite| &suite.change).flat_map(|run| &run.tests);
    let is_settled = |file: &MeasuredFile<'_>| {
        !file.is_untested()
            && (file.code.is_empty() || file.code.iter().any(|code| code.tests.values().any(|passes| *passes)))
    };
    tests.any(|test| test.outcome != Outcome::Passed) && !measure(facts).iter().all(is_settled)
}

/// Whether a suite's passing tests should be traced without the others. A failing test may have been the first to run
/// some code, or may have started the thread or the process that did.
pub fn needs_trace_of_passing_tests(facts: &Facts, suite: &SuiteFacts) -> bool {
    let is_mixed =
        |run: &TestRun| run.count(Outcome::Failed) > 0 && run.count(Outcome::Passed) > 0 && run.grain > Grain::Whole;
    let is_in_doubt = |file: &MeasuredFile<'_>| {
        let only_opened = file.was_opened && file.code.iter().all(|code| code.code.marker.is_none());
        file.is_untested() && (only_opened || file.code.iter().any(|code| code.state == LineState::RanWithoutPass))
    };
    suite.change.first().is_some_and(is_mixed) && measure(facts).iter().any(is_in_doubt) && may_land(facts)
}

/// The names of the probes that pass, if the program should run on the instrumented tree.
pub fn probes_to_trace(facts: &Facts) -> Option<Vec<String>> {
    let differs = !facts.calls.differences.is_empty() || runtime::changed_readings(&facts.runtime).next().is_some();
    let may_excuse = differs && runtime::has_fixed_probe(&facts.runtime);
    let is_wanted =
        !facts.runtime.change.is_empty() && (may_excuse || measure(facts).iter().any(MeasuredFile::is_untested));
    let passing = runtime::probes(&facts.runtime).into_iter().filter(|probe| probe.change.passed > 0);
    (is_wanted && may_land(facts)).then(|| passing.map(|probe| probe.name.to_owned()).collect())
}
