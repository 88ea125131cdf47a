//! What the text of a change shows: secrets, dependencies, and edits to what judges it.

use std::collections::BTreeSet;

use proofbox_lang::secrets::Secrets;
use proofbox_lang::{dependencies, harness, honesty};
use proofbox_model::{Concern, FileChange, Files, Kind, Observations, POLICY_FILE, is_private_file};

use super::Subject;

fn concern(kind: Kind, message: &str, path: &str) -> Concern {
    Concern { kind, message: message.into(), path: path.into(), line: None, detail: None }
}

/// Returns the secrets that must not be shown.
pub(crate) fn observe(subject: &Subject<'_>, seen: &mut Observations) -> Secrets {
    let mut secrets = Secrets::default();
    let changed: BTreeSet<String> = subject.differences.iter().map(FileChange::name).collect();
    // A file that is new may be one that was moved, so it is compared with those of its kind that are gone.
    let gone: Vec<String> =
        subject.differences.iter().filter(|change| change.new.is_none()).map(FileChange::name).collect();
    let gone = [false, true].map(|kind| {
        gone.iter()
            .filter(|path| harness::is_harness(path) == kind)
            .filter_map(|path| subject.base.text(path))
            .collect::<String>()
    });
    for change in &subject.differences {
        let path = change.name();
        if let Some(what) = honesty::runs_by_itself(&path) {
            let detail = (path == POLICY_FILE)
                .then(|| "this check used the base's policy; the edit takes effect once it has landed".into());
            seen.concerns.push(Concern {
                kind: Kind::Policy,
                message: format!("the change edits {what}"),
                path: path.clone(),
                line: None,
                detail,
            });
        }
        let old = subject.base.text(&path);
        let (old, new) = (
            old.as_deref().unwrap_or(&gone[usize::from(harness::is_harness(&path))]),
            subject.tree.text(&path).unwrap_or_default(),
        );
        let is_fixture = || harness::is_harness(&path) || harness::is_fixture(&subject.base, &path);
        if change.old.is_some() && change.new.is_some() && harness::shrinks(&path, old, &new) && is_fixture() {
            seen.concerns.push(concern(
                Kind::TestChanged,
                "this fixture has fewer entries than it had, so its tests may check less",
                &path,
            ));
        }
        let is_new_private_file = change.old.is_none() && is_private_file(&change.path);
        seen.concerns.extend(secrets.scan(&path, if is_new_private_file { "" } else { old }, &new));
        seen.concerns.extend(honesty::signs_of_tampering(&path, old, &new));
    }
    let is_installed = |path: &&String| {
        path.split('/').any(|part| ["node_modules", "site-packages"].contains(&part)) && subject.tree.has(path)
    };
    let installed = changed.iter().filter(is_installed).find(|path| !harness::is_harness(path));
    seen.concerns.extend(
        installed.map(|path| concern(Kind::Dependency, "the change commits files of an installed package", path)),
    );
    seen.dependencies = dependencies::changes(&subject.base, &subject.tree, &changed);
    secrets
}
