//! Compilers and type checkers: only errors that the base lacks count.

use std::collections::BTreeSet;

use proofbox_report::text::count;
use proofbox_report::{Effect, Finding, Kind};

use crate::facts::runs::Diagnostic;
use crate::facts::suite::{BuildStep, SuiteFacts};
use crate::findings::assessment::in_suite;

/// The change's errors that have no counterpart on the base. Lines are ignored because they move, and so is the
/// difference between two changed files, because code moves between those.
pub(super) fn new_errors<'a>(
    base: &[Diagnostic],
    change: &'a [Diagnostic],
    changed: &BTreeSet<String>,
) -> Vec<&'a Diagnostic> {
    let mut old: Vec<&Diagnostic> = base.iter().collect();
    let mut new: Vec<&Diagnostic> = change.iter().collect();
    let in_changed = |error: &Diagnostic| error.path.as_ref().is_some_and(|path| changed.contains(path));
    // mypy names a package without types once for each file that imports it.
    let is_old_import = |error: &Diagnostic| {
        error.code.as_deref() == Some("import-untyped") && base.iter().any(|known| known.message == error.message)
    };
    new.retain(|error| !is_old_import(error));
    for moved in [false, true] {
        new.retain(|error| {
            let same = |known: &&Diagnostic| {
                let place = if moved { in_changed(known) && in_changed(error) } else { known.path == error.path };
                place && known.code == error.code && wording(known).eq(wording(error))
            };
            old.iter().position(same).map(|found| old.swap_remove(found)).is_none()
        });
    }
    new
}

/// The words of a message, without those that point at a line: "defined on line 12", "at ./a.go:12:3".
fn wording(error: &Diagnostic) -> impl Iterator<Item = &str> {
    let previous = std::iter::once("").chain(error.message.split(' '));
    let position =
        |word: &str| word.contains(':') && word.trim_end_matches(')').ends_with(|c: char| c.is_ascii_digit());
    error
        .message
        .split(' ')
        .zip(previous)
        .filter(move |(word, before)| *before != "line" && !position(word))
        .map(|(word, _)| word)
}

pub(super) fn finding_of(error: &Diagnostic, kind: Kind, effect: Effect) -> Finding {
    let code = error.code.as_ref().map(|code| format!(" [{code}]")).unwrap_or_default();
    Finding::new(kind, effect, format!("{}{code}", error.message))
        .at(error.path.clone(), error.line)
        .detail(error.detail.clone().unwrap_or_default())
}

pub(crate) fn judge(suite: &SuiteFacts, step: &BuildStep) -> Vec<Finding> {
    let (base, change) = (&step.base, &step.change);
    let unless_advisory = |effect| if change.advisory { Effect::Note } else { effect };
    let say = |kind, effect, what: String| {
        let message = in_suite(suite, format!("`{}` {what}", change.run.command));
        vec![Finding::new(kind, unless_advisory(effect), message).detail(&change.run.tail)]
    };
    let new = new_errors(&base.errors, &change.errors, &suite.changed);
    if base.incomplete && !change.needed && !change.incomplete && !new.is_empty() {
        let what = format!("was incomplete on the base, so {} may or may not be new", count(new.len(), "error"));
        say(Kind::Incomplete, Effect::Review, what)
    } else if !new.is_empty() {
        new.into_iter().map(|error| finding_of(error, Kind::Compile, unless_advisory(Effect::Fail))).collect()
    } else if !change.run.succeeded()
        && change.errors.is_empty()
        && suite.replaced_checkers.contains(&change.run.command)
    {
        say(
            Kind::Incomplete,
            Effect::Review,
            "no longer fits the project, so the change's types were not checked".into(),
        )
    } else if base.run.succeeded() && !change.run.succeeded() {
        say(Kind::Compile, Effect::Fail, format!("works on the base, but {} on the change", change.run.ending()))
    } else if change.incomplete {
        say(Kind::Incomplete, Effect::Note, "is incomplete: an error that the base has too hides the rest".into())
    } else if !change.run.succeeded() && (change.errors.is_empty() || change.needed) {
        say(Kind::Compile, Effect::Note, "fails on the base and on the change alike".into())
    } else {
        Vec::new()
    }
}
