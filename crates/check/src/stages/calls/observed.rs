//! Turns a search's results into facts.

use std::collections::{BTreeMap, BTreeSet};

use proofbox_calls::{Candidate, Catalog, Function, Gap, Tally, Witness};
use proofbox_ecosystems::calls::{CallHarness, TestContext, TestFile, in_words};
use proofbox_judge::{CallDifference, ComparedFunction};
use proofbox_report::Files;

fn name_of(function: &Function) -> String {
    if let Some(location) = function.location.as_ref().filter(|_| ["", "exports"].contains(&&*function.name)) {
        location.name.name.clone()
    } else if function.name.is_empty() {
        format!("the function at line {}", function.line)
    } else {
        function.full_name()
    }
}

/// A function without a tally was not compared, because of `gap`.
pub(super) fn functions(
    files: &dyn Files,
    harness: &dyn CallHarness,
    catalog: &Catalog,
    tallies: &BTreeMap<u32, Tally>,
    gap: Gap,
) -> Vec<ComparedFunction> {
    let altering = catalog.functions.values().filter(|function| function.uses_surroundings);
    let leads_to_state: BTreeSet<u32> = altering.flat_map(|function| catalog.callers(function).into_keys()).collect();
    let of = |function: &Function| {
        let gap = Some(if function.is_new && gap != Gap::NoSandbox { Gap::New } else { gap });
        ComparedFunction {
            name: name_of(function),
            path: function.path.clone(),
            line: function.line,
            tally: tallies.get(&function.id).cloned().unwrap_or(Tally { gap, ..Tally::default() }),
            load_markers: function.load_markers.keys().copied().collect(),
            may_hide_effects: leads_to_state.contains(&function.id)
                || harness.hides_effects(&files.text(&function.path).unwrap_or_default()),
        }
    };
    catalog.changed().map(of).collect()
}

pub(super) fn difference(
    harness: &dyn CallHarness,
    project: &TestContext<'_>,
    tally: &Tally,
    candidate: &Candidate,
    witness: &Witness,
) -> CallDifference {
    let (catalog, function) = (project.catalog, &project.catalog.functions[&candidate.function]);
    let ([call, base, change], TestFile { path, text }) =
        (in_words(harness, catalog, witness), harness.test(project, witness));
    let ran = function.markers.iter().filter(|(marker, _)| candidate.markers.contains(marker)).map(|(_, line)| *line);
    let line = ran.min().or(function.markers.values().chain(function.load_markers.values()).min().copied());
    let is_traced = |marker: &u32| catalog.functions.get(marker).is_none_or(|function| function.has_entry_marker);
    CallDifference {
        subject: name_of(function),
        path: Some(function.path.clone()),
        line: line.or(Some(function.line)),
        witness: proofbox_report::Witness { call, base, change, test: text, test_path: path },
        kind: candidate.kind,
        markers: candidate.markers.iter().copied().filter(is_traced).collect(),
        is_tied_to_literals: candidate.is_tied_to_literals,
        is_hidden_by_callers: tally.from_outside > 0
            && catalog.of_call(&witness.input.call).is_some_and(Function::is_internal),
    }
}
