//! Findings about dependencies. Third-party code needs the consent of a person or of the policy.

use std::collections::BTreeSet;

use proofbox_report::text::{count, some_of};
use proofbox_report::{DependencyChange, DependencyEdit, Effect, Finding, Kind};

use crate::facts::check::Facts;
use crate::findings::assessment::{Assessment, in_suite};

/// The changes that the manifests show, with the install scripts that fetching them revealed.
pub(crate) fn changes(facts: &Facts) -> Vec<DependencyChange> {
    let complete = |change: &DependencyChange| {
        let was_found = facts.suites.iter().any(|suite| suite.build.install_scripts.contains(&change.name));
        DependencyChange { install_script: change.install_script || was_found, ..change.clone() }
    };
    facts.dependencies.iter().map(complete).collect()
}

pub(crate) fn judge(facts: &Facts, assessment: &mut Assessment) {
    for (suite, lock) in
        facts.suites.iter().flat_map(|suite| suite.build.outdated_locks.iter().map(move |lock| (suite, lock)))
    {
        let (effect, result) =
            if lock.breaks_setup { (Effect::Fail, ", so setup fails on the change") } else { (Effect::Review, "") };
        let message = in_suite(suite, format!("the lock file no longer matches the manifests{result}"));
        let finding = Finding::new(Kind::Dependency, effect, message).at(Some(lock.path.clone()), None);
        assessment.add(finding.detail(&lock.detail).remedy(format!("run `{}`, and commit {}", lock.update, lock.path)));
    }
    let (changes, mut routine) = (changes(facts), Vec::<&DependencyChange>::new());
    let (mut removed, mut seen) = (Vec::<&DependencyChange>::new(), BTreeSet::new());
    // Several files may make the same change.
    let is_first = |change: &&DependencyChange| {
        seen.insert((change.ecosystem.clone(), change.describe(), flags(change), change.locked_only))
    };
    for change in changes.iter().filter(|change| !change.known).filter(is_first) {
        let flags = flags(change);
        let say = |effect, message: String| {
            Finding::new(Kind::Dependency, effect, message).at(Some(change.path.clone()), None).detail(flags.join("\n"))
        };
        if facts.dependency_policy.denies(change) {
            assessment.add(say(Effect::Fail, format!("the change {}, which the policy denies", change.describe())));
        } else if change.change == DependencyEdit::Removed {
            removed.extend((!change.locked_only).then_some(change));
        } else if (facts.dependency_policy.accepts_upgrade(change) && flags.is_empty())
            || (facts.dependency_policy.allows(&change.name)
                && change.source.is_none()
                && change.change != DependencyEdit::Resourced)
        {
            assessment
                .findings
                .extend((!change.locked_only).then(|| say(Effect::Note, format!("the change {}", change.describe()))));
        } else if change.locked_only && flags.is_empty() && change.change != DependencyEdit::Resourced {
            routine.push(change);
        } else {
            assessment.add(say(Effect::Review, format!("the change {}", change.describe())));
        }
    }
    if let Some(first) = removed.first() {
        let names = Vec::from_iter(removed.iter().map(|change| change.name.as_str()).collect::<BTreeSet<_>>());
        let note = Finding::new(Kind::Dependency, Effect::Note, format!("the change removes {}", some_of(&names)));
        assessment.add(note.at(Some(first.path.clone()), None));
    }
    if let Some(first) = routine.first() {
        let names: Vec<&str> = routine.iter().map(|change| change.name.as_str()).collect();
        let message =
            format!("the lock file alone adds or moves {}: {}", count(names.len(), "package"), some_of(&names));
        let listed: Vec<String> = routine.iter().map(|change| change.describe()).collect();
        assessment.add(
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_several_files_say_is_said_once() {
        let edit = |name: &str, change, path: &str, source: Option<&str>| DependencyChange {
            ecosystem: "python".into(),
            name: name.into(),
            change,
            from: None,
            to: None,
            path: path.into(),
            locked_only: false,
            source: source.map(Into::into),
            install_script: false,
            resembles: None,
            known: false,
        };
        let dependencies = vec![
            edit("six", DependencyEdit::Added, "a.txt", None),
            edit("six", DependencyEdit::Added, "b.txt", None),
            edit("six", DependencyEdit::Added, "c.txt", Some("git elsewhere")),
            edit("mock", DependencyEdit::Removed, "a.txt", None),
            edit("mock", DependencyEdit::Removed, "b.txt", None),
            edit("nose", DependencyEdit::Removed, "b.txt", None),
        ];
        let mut assessment = Assessment::default();
        judge(&Facts { dependencies, ..Facts::default() }, &mut assessment);
        let said: Vec<_> = assessment.findings.iter().map(|one| (one.effect, one.message.as_str())).collect();
        let added = (Effect::Review, "the change adds six");
        assert_eq!(said, [added, added, (Effect::Note, "the change removes mock, nose")]);
    }
}
