//! Calls on which the base and the change behave differently. A difference may be intended, so it never fails a change.

#[cfg(test)]
mod tests;

use proofbox_calls::{DifferenceKind, Gap};
use proofbox_report::text::clip;
use proofbox_report::{
    Comparison, Effect, Finding, FunctionComparison, Kind, POLICY_FILE, ProbeReport, Witness, probe_id,
};

use crate::facts::calls::{CallDifference, ComparedFunction};
use crate::facts::check::Facts;
use crate::facts::lines::function_markers;
use crate::findings::assessment::Assessment;
use crate::findings::runtime;
use crate::intent::Intent;

/// A longer witness goes on several lines.
const MAX_LINE_CHARS: usize = 100;
const ADD_A_TEST: &str = "Intended? Add a test that says so: proofbox show last --format tests";

/// That of all suites, and of the probes.
fn intent(facts: &Facts) -> Intent {
    let mut all = Intent { has_test: runtime::has_fixed_probe(&facts.runtime), ..Intent::default() };
    all.markers
        .extend(facts.runtime.traced.iter().filter(|_| all.has_test).flat_map(|(_, trace)| trace.markers.keys()));
    for own in facts.suites.iter().map(Intent::of) {
        all.has_test |= own.has_test;
        all.markers
            .extend(own.markers.iter().chain(own.doubtful.intersection(&facts.calls.markers_of_differing_tests)));
    }
    all
}

pub(crate) fn judge(facts: &Facts, assessment: &mut Assessment) {
    let readings: Vec<&ProbeReport> = runtime::changed_readings(&facts.runtime).collect();
    if facts.calls.differences.is_empty() && readings.is_empty() {
        return;
    }
    // The readings of a change that fails are part of that failure.
    let (intent, has_failed) = (intent(facts), assessment.strongest() == Effect::Fail);
    assessment.findings.extend(facts.calls.differences.iter().map(|difference| finding(difference, &intent)));
    for probe in readings {
        let lines: Vec<String> =
            probe.differences.iter().map(|one| format!("{}\n{}", one.of, one.lines.join("\n"))).collect();
        let found = finding(&reading(facts, probe), &intent).about(&probe_id(&probe.name));
        let effect = if has_failed || facts.skips_comparison { Effect::Note } else { found.effect };
        assessment.add(Finding { effect, ..found }.detail(clip(&lines.join("\n"), 30)));
    }
}

/// A probe may have run any of the changed code.
fn reading(facts: &Facts, probe: &ProbeReport) -> CallDifference {
    let first = &probe.differences[0];
    let line = |sign: &str| first.lines.iter().find_map(|line| line.strip_prefix(sign)).unwrap_or("nothing").trim();
    let quoted = |text: &str| format!("{text:?}");
    let expectation = if first.lines.iter().any(|line| line.starts_with('+')) {
        ("contains", line("+ "))
    } else {
        ("lacks", line("- "))
    };
    // A line of JSON is a path and a value.
    let text = expectation.1.rsplit(" = ").next().unwrap_or_default();
    let test = format!(
        "# In the probe {}, at {}:\n{} = {}\n",
        quoted(&probe.name),
        quoted(&first.of),
        expectation.0,
        quoted(text)
    );
    let (call, base, change) =
        (format!("the probe {}, {}", probe.name, first.of), line("- ").into(), line("+ ").into());
    CallDifference {
        subject: format!("the probe {}", probe.name),
        path: None,
        line: None,
        witness: Witness { call, base, change, test, test_path: POLICY_FILE.into() },
        kind: DifferenceKind::Behaviour,
        markers: function_markers(&facts.changed_files),
        is_tied_to_literals: false,
        is_hidden_by_callers: false,
    }
}

fn finding(difference: &CallDifference, intent: &Intent) -> Finding {
    let (witness, is_covered) = (&difference.witness, intent.covers(&difference.markers));
    let (effect, remark, remedy) = match difference.kind {
        DifferenceKind::Wording => (Effect::Note, "both sides reject it", None),
        _ if difference.is_hidden_by_callers => {
            (Effect::Note, "the package does not offer this, and its callers behave as before", None)
        }
        _ if difference.is_tied_to_literals => (
            Effect::Review,
            "it differs only for the values that its test uses",
            Some("make the fix hold for other inputs too; or, if this one case is meant, have a person accept it"),
        ),
        DifferenceKind::Crash if is_covered => (
            Effect::Review,
            "a test covers the change, but not this failure",
            Some("handle this input, or reject it on purpose"),
        ),
        _ if is_covered => (Effect::Note, "taken as intended: a test that fails on the base runs this code", None),
        _ => (Effect::Review, "", Some(ADD_A_TEST)),
    };
    let line = format!("{}   was {}, now {}", witness.call, witness.base, witness.change);
    let finding = match line.chars().count() <= MAX_LINE_CHARS && !line.contains('\n') {
        true => Finding::new(Kind::Difference, effect, line).detail(remark),
        false => {
            let lines = format!("{}\nwas {}\nnow {}\n{remark}", witness.call, witness.base, witness.change);
            Finding::new(Kind::Difference, effect, format!("{} behaves differently", difference.subject))
                .detail(lines.trim_end())
        }
    };
    Finding {
        witness: Some(witness.clone().into()),
        remedy: remedy.map(Into::into),
        ..finding.at(difference.path.clone(), difference.line)
    }
}

fn reason(gap: Gap) -> &'static str {
    match gap {
        Gap::New => "it is new",
        Gap::NoPublicCaller => "no public function of both sides leads to it",
        Gap::Unrebuildable => "the arguments that tests give it cannot be rebuilt",
        Gap::NoInputs => "no test calls it, and no input can be made from its types",
        Gap::NotReached => "no input reached its changed lines",
        Gap::Rejected => "every input made the base fail",
        Gap::Effects => "it writes files, starts programs, sleeps or uses the network",
        Gap::Budget => "the time for the search ran out",
        Gap::NoWorker => "its code cannot be loaded or called outside its tests",
        Gap::NoSandbox => "made-up inputs are not run without a sandbox",
    }
}

pub(crate) fn comparison(facts: &Facts) -> Option<Comparison> {
    let calls = &facts.calls;
    let of = |function: &ComparedFunction| FunctionComparison {
        name: function.name.clone(),
        path: function.path.clone(),
        line: function.line,
        inputs: function.tally.compared,
        not_compared: function.tally.gap.map(|gap| reason(gap).into()),
    };
    let functions: Vec<FunctionComparison> = calls.functions.iter().map(of).collect();
    (!functions.is_empty() || calls.requests > 0).then_some(Comparison {
        inputs: calls.inputs,
        requests: calls.requests,
        is_cut_short: calls.ran_out_of_time,
        functions,
    })
}
