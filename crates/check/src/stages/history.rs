//! Searches a branch's commits for secrets. The commits land too, including a secret that one added and a later one
//! removed.

use proofbox_git::{Commit, Error, GitStore, Tree};
use proofbox_judge::StaticFinding;
use proofbox_report::text::{clip, decoded};
use proofbox_report::{Entry, Kind};
use proofbox_store::scrubbed;
use proofbox_syntax::secrets;

use crate::subject::Subject;

const MAX_LISTED_COMMITS: usize = 100;

#[derive(Default)]
pub(crate) struct HistoryFacts {
    pub findings: Vec<StaticFinding>,
    /// Why not every commit could be searched.
    pub unsearched: Option<String>,
    /// A summary line for each of the newest commits.
    pub commits: Vec<String>,
}

/// Searches every commit.
pub(crate) fn search(git: &GitStore, subject: &Subject<'_>) -> HistoryFacts {
    let Some(tip) = &subject.change.commit else { return HistoryFacts::default() };
    let (mut findings, mut unsearched) = (Vec::new(), None);
    let mut note_failure = |cause: Error| _ = unsearched.get_or_insert(cause.to_string());
    let commits = git.commits_since(&subject.change.base, tip).map_err(&mut note_failure).unwrap_or_default();
    for commit in &commits {
        findings.extend(in_message(commit));
        findings.extend(in_files(git, subject, commit).map_err(&mut note_failure).unwrap_or_default());
    }
    HistoryFacts { findings, unsearched, commits: commits.iter().take(MAX_LISTED_COMMITS).map(summary_line).collect() }
}

fn summary_line(commit: &Commit) -> String {
    let lines = commit.message.as_deref().unwrap_or_default().trim().lines().map(str::trim);
    let subject: Vec<&str> = lines.take_while(|line| !line.is_empty()).collect();
    format!("{} {}", commit.oid.short(), clip(&scrubbed(&subject.join(" ")), 1))
}

fn static_finding(message: String, path: Option<String>) -> StaticFinding {
    let detail = Some("it would land in the history; squash or rewrite the branch".into());
    StaticFinding { kind: Kind::Secret, message, path: path.unwrap_or_default(), line: None, detail }
}

fn in_message(commit: &Commit) -> Option<StaticFinding> {
    let found = secrets::added("", None, commit.message.as_deref()?).into_iter().next()?;
    Some(static_finding(format!("the message of commit {} holds {}", commit.oid.short(), found.what), None))
}

/// The secrets that a commit adds to files. Those in the change's tree are reported elsewhere, and those in the base
/// are not new.
fn in_files(git: &GitStore, subject: &Subject<'_>, commit: &Commit) -> Result<Vec<StaticFinding>, Error> {
    let text = |entry: &Entry| Ok::<_, Error>(decoded(&git.blob(&entry.oid)?));
    let parents: Vec<Tree<'_>> = commit.parents.iter().map(|parent| git.tree(parent)).collect::<Result<_, _>>()?;
    let first = commit.parents.first().map_or_else(|| git.empty_tree(), |first| Ok(first.clone()))?;
    let mut static_findings = Vec::new();
    for change in git.differences(&first, &commit.oid)? {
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
            static_findings.push(static_finding(message, Some(path)));
        }
    }
    Ok(static_findings)
}
