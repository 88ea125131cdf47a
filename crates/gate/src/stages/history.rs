//! A branch's own commits land with it, and so does a secret that one of them added and a later one took out.

use proofbox_git::{Commit, Error, Store, Tree};
use proofbox_lang::secrets;
use proofbox_model::text::{clip, decoded};
use proofbox_model::{Concern, Entry, Kind, Observations};

use super::Subject;
use crate::scrubbed;

const MAX_LISTED_COMMITS: usize = 100;

/// Searches every commit. Returns a line for each of the newest.
pub(crate) fn observe(store: &Store, subject: &Subject<'_>, seen: &mut Observations) -> Vec<String> {
    let Some(tip) = &subject.change.commit else { return Vec::new() };
    let mut note_failure = |cause: Error| _ = seen.unsearched_history.get_or_insert(cause.to_string());
    let commits = store.commits_since(&subject.change.base, tip).map_err(&mut note_failure).unwrap_or_default();
    for commit in &commits {
        seen.concerns.extend(in_message(commit));
        seen.concerns.extend(in_files(store, subject, commit).map_err(&mut note_failure).unwrap_or_default());
    }
    commits.iter().take(MAX_LISTED_COMMITS).map(summary_line).collect()
}

fn summary_line(commit: &Commit) -> String {
    let lines = commit.message.as_deref().unwrap_or_default().trim().lines().map(str::trim);
    let subject: Vec<&str> = lines.take_while(|line| !line.is_empty()).collect();
    format!("{} {}", commit.oid.short(), clip(&scrubbed(&subject.join(" ")), 1))
}

fn concern(message: String, path: Option<String>) -> Concern {
    let detail = Some("it would land in the history; squash or rewrite the branch".into());
    Concern { kind: Kind::Secret, message, path: path.unwrap_or_default(), line: None, detail }
}

fn in_message(commit: &Commit) -> Option<Concern> {
    let found = secrets::added("", None, commit.message.as_deref()?).into_iter().next()?;
    Some(concern(format!("the message of commit {} holds {}", commit.oid.short(), found.what), None))
}

/// What the base or the change's own tree still has is reported there, or is no news.
fn in_files(store: &Store, subject: &Subject<'_>, commit: &Commit) -> Result<Vec<Concern>, Error> {
    let text = |entry: &Entry| Ok::<_, Error>(decoded(&store.blob(&entry.oid)?));
    let parents: Vec<Tree<'_>> = commit.parents.iter().map(|parent| store.tree(parent)).collect::<Result<_, _>>()?;
    let first = commit.parents.first().map_or_else(|| store.empty_tree(), |first| Ok(first.clone()))?;
    let mut concerns = Vec::new();
    for change in store.differences(&first, &commit.oid)? {
        let others = parents.iter().chain([&subject.base, &subject.tree]).filter_map(|tree| tree.get(&change.path));
        let others: Vec<Entry> = others.filter(|entry| entry.mode.is_file()).collect();
        let Some(new) = change.new.as_ref().filter(|new| new.mode.is_file() && !others.contains(new)) else { continue };
        let (path, new) = (change.name(), text(new)?);
        if secrets::added(&path, None, &new).is_empty() {
            continue;
        }
        let known = others.iter().map(text).collect::<Result<Vec<_>, _>>()?.join("\n");
        if let Some(found) = secrets::added(&path, (!others.is_empty()).then_some(&known), &new).first() {
            let message = format!("commit {} adds {}, which a later one takes out", commit.oid.short(), found.what);
            concerns.push(concern(message, Some(path)));
        }
    }
    Ok(concerns)
}
