//! What the text of a change shows: secrets, dependencies, and edits to what judges it.

use std::collections::BTreeSet;

use proofbox_lang::secrets::Secrets;
use proofbox_lang::{dependencies, honesty};
use proofbox_model::{Concern, FileChange, Files, Kind, Observations, POLICY_FILE};

use super::Subject;

/// Returns the secrets that must not be shown.
pub(crate) fn observe(subject: &Subject<'_>, seen: &mut Observations) -> Secrets {
    let mut secrets = Secrets::default();
    let changed: BTreeSet<String> = subject.differences.iter().map(FileChange::name).collect();
    let mut removed_text = String::new();
    for change in subject.differences.iter().filter(|change| change.new.is_none()) {
        removed_text += &subject.base.text(&change.name()).unwrap_or_default();
    }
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
        // A file that is new may be one that was moved.
        let old = subject.base.text(&path);
        let (old, new) = (old.as_deref().unwrap_or(&removed_text), subject.tree.text(&path).unwrap_or_default());
        seen.concerns.extend(secrets.scan(&path, old, &new));
        seen.concerns.extend(honesty::signs_of_tampering(&path, old, &new));
    }
    seen.dependencies = dependencies::changes(&subject.base, &subject.tree, &changed);
    secrets
}
