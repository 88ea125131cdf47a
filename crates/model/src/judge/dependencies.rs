//! Someone else's code arrives only with a person's or the policy's consent.

use super::{Ledger, in_suite};
use crate::text::{count, some_of};
use crate::{DependencyChange, DependencyEdit, Effect, Finding, Kind, Observations};

pub(super) fn judge(seen: &Observations, ledger: &mut Ledger) {
    for (suite, lock) in seen.suites.iter().flat_map(|suite| suite.outdated_locks.iter().map(move |lock| (suite, lock)))
    {
        let (effect, result) =
            if lock.breaks_setup { (Effect::Fail, ", so setup fails on the change") } else { (Effect::Review, "") };
        let message = in_suite(suite, format!("the lock file no longer matches the manifests{result}"));
        let finding = Finding::new(Kind::Dependency, effect, message).at(Some(lock.path.clone()), None);
        ledger.add(finding.detail(&lock.detail).remedy(format!("run `{}`, and commit {}", lock.update, lock.path)));
    }
    let mut routine: Vec<&DependencyChange> = Vec::new();
    for change in seen.dependencies.iter().filter(|change| !change.known) {
        let flags = flags(change);
        let say = |effect, message: String| {
            Finding::new(Kind::Dependency, effect, message).at(Some(change.path.clone()), None).detail(flags.join("\n"))
        };
        if seen.dependency_policy.denies(change) {
            ledger.add(say(Effect::Fail, format!("the change {}, which the policy denies", change.describe())));
        } else if change.change == DependencyEdit::Removed
            || (seen.dependency_policy.allows(&change.name)
                && change.source.is_none()
                && change.change != DependencyEdit::Resourced)
        {
            ledger
                .findings
                .extend((!change.locked_only).then(|| say(Effect::Note, format!("the change {}", change.describe()))));
        } else if change.locked_only && flags.is_empty() && change.change != DependencyEdit::Resourced {
            routine.push(change);
        } else {
            ledger.add(say(Effect::Review, format!("the change {}", change.describe())));
        }
    }
    if let Some(first) = routine.first() {
        let names: Vec<&str> = routine.iter().map(|change| change.name.as_str()).collect();
        let message =
            format!("the lock file alone adds or moves {}: {}", count(names.len(), "package"), some_of(&names));
        let listed: Vec<String> = routine.iter().map(|change| change.describe()).collect();
        ledger.add(
            Finding::new(Kind::Dependency, Effect::Review, message)
                .at(Some(first.path.clone()), None)
                .detail(listed.join("\n")),
        );
    }
}

fn flags(change: &DependencyChange) -> Vec<String> {
    let source = change.source.as_ref().map(|source| format!("it comes from {source}"));
    let script = change.install_script.then(|| "it runs a script when installed".to_owned());
    let resembles =
        change.resembles.as_ref().map(|known| format!("its name is nearly that of {known}, which the project uses"));
    [source, script, resembles].into_iter().flatten().collect()
}
