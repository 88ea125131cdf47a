//! Runs a suite's linters on the change, and those that fail there on the base too. A linter that passed on the base
//! does not run while none of its inputs has changed.

use std::time::SystemTime;

use proofbox_ecosystems::{Lint, Suite};
use proofbox_judge::{BuildRun, LintFacts, SuiteFacts};
use proofbox_report::FileChange;
use proofbox_store::Error;
use proofbox_workspace::CommandRunner;

use crate::stages::build::BuiltSides;
use crate::stages::tests::results_cache::{PassedLint, PassedLints, ResultsCache};
use crate::subject::Subject;

/// The suite's linters that this change calls for. `as_changed` is the suite as the change declares it, if that may
/// differ: a linter that the change retires is not run.
pub(crate) fn wanted<'a>(
    subject: &Subject<'_>,
    suite: &'a Suite,
    as_changed: Option<&Suite>,
    known: &SuiteFacts,
) -> Vec<&'a Lint> {
    let added: Vec<String> =
        subject.differences.iter().filter(|change| change.old.is_none()).map(FileChange::name).collect();
    let is_retired = |lint: &Lint| {
        lint.is_declared && as_changed.is_some_and(|new| new.lints.iter().all(|kept| kept.command != lint.command))
    };
    let is_far = known.untouched_by_change && !known.depends_on_change;
    let is_wanted =
        |lint: &&Lint| lint.applies(&known.changed, &added) && !is_retired(lint) && (!is_far || lint.leaves_folder());
    suite.lints.iter().filter(is_wanted).collect()
}

pub(crate) fn run<'a>(
    runner: &CommandRunner<'a>,
    subject: &Subject<'a>,
    suite: &Suite,
    sides: &BuiltSides<'a>,
    lints: &[&Lint],
) -> Result<Vec<LintFacts>, Error> {
    let cache = ResultsCache { runner, suite, base: &sides.base };
    let holds_for_both = |lint: &PassedLint| {
        sides.base.has_same_inputs(runner, suite, &lint.opened, (&subject.tree, &subject.differences))
    };
    let (mut base_passes, mut change_passes) = (cache.read_lints(&subject.base.oid), PassedLints::new());
    let (change, mut all) = (sides.change_for_linters(runner, suite, &subject.tree)?, Vec::new());
    for lint in lints {
        let of_base = suite.lint_parts(&subject.base, lint);
        for command in suite.lint_parts(&subject.tree, lint) {
            let (on_change, passed) = match base_passes.get(&command).filter(|known| holds_for_both(known)) {
                Some(known) => (BuildRun { run: known.run.run.reused(), ..known.run.clone() }, Some(known.clone())),
                None => {
                    let (run, opened) = change.lint(runner, suite, lint, &command)?;
                    let opened = opened.filter(|_| run.run.succeeded());
                    let passed = opened.map(|opened| PassedLint { made: SystemTime::now(), run: run.clone(), opened });
                    base_passes.extend(passed.clone().filter(holds_for_both).map(|passed| (command.clone(), passed)));
                    (run, passed)
                }
            };
            change_passes.extend(passed.map(|passed| (command.clone(), passed)));
            runner.recorder.cite("change-lint", &on_change.run);
            // A script's command may have gained a flag or a folder, and still find the base's old errors.
            let program = |command: &'_ String| command.split(' ').next().map(str::to_owned);
            let same = of_base.iter().find(|old| **old == command);
            let counterpart = same.or_else(|| of_base.iter().find(|old| program(old) == program(&command)));
            let base =
                counterpart.filter(|_| !on_change.run.succeeded()).map(|old| sides.base.lint(runner, suite, lint, old));
            let base =
                base.transpose()?.map(|(run, _)| run).inspect(|base| runner.recorder.cite("base-lint", &base.run));
            all.push(LintFacts { kind: lint.kind, is_declared: lint.is_declared, change: on_change, base });
        }
    }
    cache.write_lints(&subject.base.oid, &base_passes);
    if !sides.has_own_setup && sides.base.state.setup_inputs(&subject.differences).is_empty() {
        cache.write_lints(&subject.tree.oid, &change_passes);
    }
    Ok(all)
}
