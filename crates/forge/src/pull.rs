//! Fetches a pull request as a change, and gathers what there is to post about its check.

use std::collections::BTreeSet;

use proofbox_page::Listing;
use proofbox_report::{Change, Files, Finding, Oid, Report};
use proofbox_store::{Error, PROVEN_TESTS, Progress, Store};
use serde::{Deserialize, Serialize};

use crate::{Forge, MergeGroup, Subject};

const VERSION: u32 = 1;

/// A pull request's current state on the forge.
#[derive(Clone, Debug)]
pub struct Pull {
    pub number: u64,
    pub head: Oid,
    /// The target branch.
    pub branch: String,
    pub is_for_default: bool,
    pub is_open: bool,
    /// Set if it is checked in GitHub's merge queue. `head` is then the group's commit.
    pub group: Option<MergeGroup>,
}

/// Everything that is posted about a check. One CI job can save it, and another post it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Checked {
    version: u32,
    pub number: u64,
    pub head: Oid,
    pub branch: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<MergeGroup>,
    pub report: Option<Report>,
    /// Why there is no report.
    pub error: Option<String>,
    pub(crate) proven_tests: Option<String>,
    /// One for each finding.
    pub(crate) lines: Vec<crate::formats::markdown::Line>,
}

impl Checked {
    pub fn read(json: &[u8]) -> Result<Self, String> {
        let read =
            serde_json::from_slice::<Self>(json).map_err(|cause| format!("it is no file of `pr --save`: {cause}"))?;
        (read.version <= VERSION).then_some(read).ok_or_else(|| "a newer proofbox wrote it; upgrade this one".into())
    }

    pub fn subject(&self) -> Subject {
        Subject { number: self.number, queue_branch: self.group.as_ref().map(|group| group.branch.clone()) }
    }

    fn of(pull: &Pull) -> Self {
        let (number, head, branch) = (pull.number, pull.head.clone(), pull.branch.clone());
        Self {
            version: VERSION,
            number,
            head,
            branch,
            group: pull.group.clone(),
            report: None,
            error: None,
            proven_tests: None,
            lines: Vec::new(),
        }
    }

    pub fn failed(pull: &Pull, error: &Error) -> Self {
        Self { error: Some(proofbox_store::scrubbed(&error.to_string())), ..Self::of(pull) }
    }

    pub fn new(store: &Store, pull: &Pull, report: Report) -> Result<Self, Error> {
        let git = &store.git;
        let (head, merged) = (git.tree(&git.tree_of(&pull.head)?)?, git.tree(&report.tree)?);
        let fork = git.merge_base(&report.base, &pull.head)?.unwrap_or_else(|| report.base.clone());
        let listing = Listing::new(&git.patch(&fork, &pull.head)?, &report.findings, None);
        let shown: BTreeSet<(&str, u32)> = (listing.files.iter())
            .flat_map(|file| {
                file.hunks.iter().flat_map(|hunk| &hunk.lines).filter_map(|line| Some((&*file.path, line.new?)))
            })
            .collect();
        let line_of = |finding: &Finding| {
            let path = finding.path.as_deref().filter(|_| !finding.points_at_base())?;
            let line = same_line(&merged.text(path)?, finding.line?, &head.text(path)?)?;
            Some((line, shown.contains(&(path, line))))
        };
        let proven_tests = store
            .evidence
            .named(&report.evidence, PROVEN_TESTS)?
            .map(|patch| String::from_utf8_lossy(&patch).into_owned());
        Ok(Self {
            lines: report.findings.iter().map(line_of).collect(),
            proven_tests,
            report: Some(report),
            ..Self::of(pull)
        })
    }
}

/// Maps a line number of the merged file, which findings use, to the head's file, which the forge uses. Identical lines
/// are matched in order.
fn same_line(merged: &str, line: u32, head: &str) -> Option<u32> {
    let wanted = merged.lines().nth(usize::try_from(line).ok()?.checked_sub(1)?)?;
    let like = |text: &str| {
        text.lines().zip(1..).filter(|(own, _)| *own == wanted).map(|(_, number)| number).collect::<Vec<u32>>()
    };
    let (here, there) = (like(merged), like(head));
    there.get(here.iter().position(|number| *number == line)?).copied().filter(|_| here.len() == there.len())
}

impl Forge {
    /// Parses a pull request's number, or its URL in this repository.
    pub fn number_in(&self, written: &str) -> Result<u64, Error> {
        let own = format!("/{}/pull", self.repository()).to_lowercase();
        let (whole, wrong) = (written.to_lowercase(), || {
            format!("{written:?} is no pull request of {}; give its number", self.repository())
        });
        let rest = whole
            .split_once(&own)
            .map_or(whole.trim_start_matches('#'), |(_, rest)| rest.trim_start_matches(['s', '/']));
        rest.split(['/', '#', '?']).next().and_then(|number| number.parse().ok()).ok_or_else(|| Error::Input(wrong()))
    }

    pub fn pull(&self, subject: &Subject, progress: &dyn Progress) -> Result<Pull, Error> {
        let number = subject.number;
        let queued = subject.queue_branch.as_ref().map(|branch| self.merge_group(branch, progress)).transpose()?;
        let (group, of_group) = queued.unzip();
        let body = self.ask("GET", &format!("/pulls/{number}"), None, progress)?.body;
        let read = || {
            let (head, branch) = (Oid::parse(body["head"]["sha"].as_str()?)?, body["base"]["ref"].as_str()?);
            let (is_for_default, is_open) = (body["base"]["repo"]["default_branch"] == branch, body["state"] == "open");
            Some(Pull { number, head: of_group.unwrap_or(head), branch: branch.into(), is_for_default, is_open, group })
        };
        read().ok_or_else(|| {
            Error::Input(format!(
                "{} answers with no pull request; name the forge with --forge and --site",
                self.site.web
            ))
        })
    }

    /// Fetches the pull request's exact head, and merges it onto the tip of its target branch. That tip is a merge
    /// group's base too, because GitHub may merge a group whose predecessors have failed.
    pub fn fetch(&self, store: &Store, pull: &Pull, progress: &dyn Progress) -> Result<Change, Error> {
        let (git, Pull { number, head, branch, .. }) = (&store.git, pull);
        progress.step(&format!("fetching pull request {number}"));
        let gone =
            || Error::Input(format!("{} has no branch {branch}; point the pull request at another", self.remote.name));
        let base = git.remote_tip(&self.remote, branch)?.ok_or_else(gone)?;
        let (holder, source) = match &pull.group {
            Some(group) => {
                (format!("refs/heads/{}", group.branch), format!("the merge group of pull request {number}"))
            }
            None => (format!("refs/pull/{number}/head"), format!("pull request {number}")),
        };
        git.fetch(&self.remote, &[&base, head], &[&format!("refs/heads/{branch}"), &holder])?;
        Ok(git.of_commit(Some(base), head.clone(), &source)?)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_is_found_again_in_the_head() {
        let lines = [1, 2, 3, 4, 5].map(|line| super::same_line("base\n}\nown\n}\n", line, "}\nown\n}\n"));
        assert_eq!(lines, [None, Some(1), Some(2), Some(3), None]);
    }
}
