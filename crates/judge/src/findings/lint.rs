//! Linters and formatters: a change that CI would refuse fails, and the base's errors do not count.

use proofbox_report::{Effect, Finding};

use crate::facts::suite::{LintFacts, SuiteFacts};
use crate::findings::assessment::in_suite;
use crate::findings::builds::{finding_of, new_errors};

pub(crate) fn judge(suite: &SuiteFacts, lint: &LintFacts) -> Vec<Finding> {
    let run = &lint.change.run;
    let say = |effect, what: String| {
        vec![Finding::new(lint.kind, effect, in_suite(suite, format!("`{}` {what}", run.command))).detail(&run.tail)]
    };
    let failed_base = lint.base.as_ref().filter(|base| !base.run.succeeded());
    let new = new_errors(failed_base.map_or(&[], |base| &base.errors), &lint.change.errors, &suite.changed);
    if run.succeeded() {
        Vec::new()
    } else if lint.shows_nothing() {
        let what = "fails on the base too, with no errors to compare".into();
        if lint.is_declared { say(Effect::Note, what) } else { Vec::new() }
    } else if !new.is_empty() {
        let remedy = format!("`{}` refuses this", run.command);
        let of_error = |error| finding_of(error, lint.kind, Effect::Fail);
        new.into_iter().map(of_error).map(|one| if lint.is_declared { one.remedy(&remedy) } else { one }).collect()
    } else if failed_base.is_none() {
        say(Effect::Fail, format!("{} on the change, and not on the base", run.ending()))
    } else if lint.change.errors.is_empty() {
        say(Effect::Fail, format!("finds errors on the base, but on the change it {} without any", run.ending()))
    } else {
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use proofbox_report::Kind;

    use super::*;
    use crate::facts::runs::{BuildRun, CommandRun, Diagnostic};

    /// `None` is a run that succeeds.
    fn found(base: Option<&[&str]>, change: Option<&[&str]>) -> Vec<(Effect, String)> {
        let run = |messages: Option<&[&str]>| {
            let error = |message: &&str| Diagnostic {
                path: Some("a.py".into()),
                line: None,
                code: None,
                message: message.to_string(),
                detail: None,
            };
            BuildRun {
                run: CommandRun { status: messages.is_some().into(), ..CommandRun::default() },
                errors: messages.unwrap_or_default().iter().map(error).collect(),
                ..BuildRun::default()
            }
        };
        let lint = LintFacts { kind: Kind::Lint, is_declared: true, change: run(change), base: Some(run(base)) };
        judge(&SuiteFacts::default(), &lint).into_iter().map(|finding| (finding.effect, finding.message)).collect()
    }

    #[test]
    fn an_old_error_neither_counts_nor_hides_a_new_one() {
        assert_eq!(found(Some(&["old"]), Some(&["old"])), []);
        assert_eq!(found(Some(&["old"]), None), []);
        let new = found(Some(&["old"]), Some(&["one", "old", "two"]));
        assert_eq!(new, [(Effect::Fail, "one".into()), (Effect::Fail, "two".into())]);
    }

    #[test]
    fn a_failure_without_errors_counts_only_if_it_is_new() {
        assert_eq!(found(None, Some(&[]))[0].0, Effect::Fail);
        assert_eq!(found(Some(&["old"]), Some(&[]))[0].0, Effect::Fail);
        assert_eq!(found(Some(&[]), Some(&["hidden"]))[0].0, Effect::Note);
    }
}
