//! A branch's own commits land with it, and so does a secret that one of them added and a later one took out.

use proofbox_git::Store;
use proofbox_lang::secrets::Secrets;
use proofbox_model::text::clip;
use proofbox_model::{Concern, Entry, Observations};

use super::Subject;
use crate::{Error, scrubbed};

const MOST_COMMITS: usize = 100;

/// Returns a line for each commit, newest first.
pub(crate) fn observe(store: &Store, subject: &Subject<'_>, seen: &mut Observations) -> Result<Vec<String>, Error> {
    let Some(tip) = &subject.change.commit else { return Ok(Vec::new()) };
    // The branch may have gone since it was first checked, and then only the tree can land.
    let commits = store.commits_since(&subject.change.base, tip, MOST_COMMITS).unwrap_or_default();
    let text = |entry: &Option<Entry>| {
        let bytes = entry.as_ref().filter(|entry| entry.mode.is_file()).and_then(|entry| store.blob(&entry.oid).ok());
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    };
    for (commit, parent, _) in commits.iter().skip(1) {
        let Some(parent) = parent else { continue };
        for change in store.differences(parent, commit)? {
            let (path, kept) = (change.name(), [&subject.base, &subject.tree].map(|tree| tree.get(&change.path)));
            if change.new.is_none() || kept.contains(&change.new) {
                continue;
            }
            let known = [&change.old, &kept[0], &kept[1]].map(text).join("\n");
            let found = Secrets::default().scan(&path, &known, &text(&change.new)).into_iter().take(1);
            seen.concerns.extend(found.map(|concern| Concern {
                message: concern.message.replace("the change", &format!("commit {}", commit.short())),
                detail: Some("a later commit takes it out, but it would land in the history; squash the branch".into()),
                line: None,
                ..concern
            }));
        }
    }
    Ok(commits
        .iter()
        .map(|(commit, _, subject)| format!("{} {}", commit.short(), clip(&scrubbed(subject), 1)))
        .collect())
}
