//! Finds how a change alters what later checks will run, through its CI files, task files and version files.

use proofbox_ecosystems::{Suite, is_declaration, is_manifest};
use proofbox_judge::StaticFinding;
use proofbox_report::{FileChange, Kind, Policy};
use proofbox_store::Error;
use proofbox_syntax::honesty;
use proofbox_workspace::CommandRunner;

use crate::subject::Subject;

/// The base's suites, with the releases of toolchains that both sides support.
pub(crate) fn suites_to_run(runner: &CommandRunner<'_>, subject: &Subject<'_>) -> Result<Vec<Suite>, Error> {
    let mut suites = runner.suites(&subject.base)?;
    if subject.differences.iter().map(FileChange::name).any(|path| is_declaration(&path) || is_manifest(&path)) {
        let of_change = proofbox_ecosystems::suites(&subject.tree, runner.policy);
        for suite in &mut suites {
            counterpart(&of_change, suite).into_iter().for_each(|changed| suite.narrow_versions_to(changed));
        }
    }
    Ok(suites)
}

/// The suites as the change declares them. Empty if it removes no file, and touches none that declares anything.
pub(crate) fn suites_of_change(subject: &Subject<'_>, policy: &Policy) -> Vec<Suite> {
    match subject.differences.iter().any(|change| change.new.is_none() || is_declaration(&change.name())) {
        true => proofbox_ecosystems::suites(&subject.tree, policy),
        false => Vec::new(),
    }
}

pub(crate) fn counterpart<'a>(of_change: &'a [Suite], suite: &Suite) -> Option<&'a Suite> {
    of_change.iter().find(|other| other.name == suite.name && other.dir == suite.dir)
}

/// This check ran the base's commands with the base's toolchains, so it says nothing about others.
pub(crate) fn findings(subject: &Subject<'_>, suites: &[Suite], of_change: &[Suite]) -> Vec<StaticFinding> {
    let paths = subject.differences.iter().map(FileChange::name).filter(|path| is_declaration(path));
    // An edit of a workflow has a finding of its own. Of the other files, the outermost is the likeliest cause.
    let others = paths.filter(|path| honesty::runs_by_itself(path).is_none());
    let Some(path) = others.min_by_key(|path| path.matches('/').count()) else { return Vec::new() };
    let finding = |suite: &Suite| {
        let mut differences = suite.declared_differences(counterpart(of_change, suite)?);
        let dropped = suite.dropped_linters(&subject.base, &subject.tree);
        differences.extend(dropped.iter().map(|command| format!("`{command}` no longer decides")));
        (!differences.is_empty()).then(|| StaticFinding {
            kind: Kind::Policy,
            message: format!("the change alters how the project is checked: {}", differences.join("; ")),
            path: path.clone(),
            line: None,
            detail: Some(
                "this check did as the base says; `init --print` and `check --config` try the new plan".into(),
            ),
        })
    };
    suites.iter().filter_map(finding).collect()
}
