//! GitHub's merge queue. It makes a *merge group* of each pull request: a commit with that one and all those ahead of it,
//! on a branch of its own. A required status must be set on that commit too.

use std::collections::BTreeSet;

use proofbox_report::{Kind, Oid};
use proofbox_store::{Error, Progress};
use serde::{Deserialize, Serialize};

use crate::Forge;

const BRANCHES: &str = "gh-readonly-queue/";
/// The start of a status's name, which the kind of a reason completes.
pub(crate) const ACCEPTED: &str = "proofbox/accepted/";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MergeGroup {
    pub branch: String,
    /// The pull requests that it holds, the last in the queue first.
    pub members: Vec<u64>,
}

/// The parts of a name like `gh-readonly-queue/main/pr-7-PARENT`.
pub(crate) struct QueueBranch<'a> {
    pub target: &'a str,
    pub number: u64,
    parent: &'a str,
}

impl<'a> QueueBranch<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let (target, last) = name.strip_prefix(BRANCHES)?.rsplit_once("/pr-")?;
        let (number, parent) = last.split_once('-')?;
        Some(Self { target, number: number.parse().ok()?, parent })
    }
}

impl Forge {
    /// The group on this branch of the queue, and its commit.
    pub(crate) fn merge_group(&self, branch: &str, progress: &dyn Progress) -> Result<(MergeGroup, Oid), Error> {
        let listed = self.list(&format!("/git/matching-refs/heads/{BRANCHES}"), progress)?;
        let groups: Vec<(&str, &str)> = (listed.iter())
            .filter_map(|one| Some((one["ref"].as_str()?.strip_prefix("refs/heads/")?, one["object"]["sha"].as_str()?)))
            .collect();
        let head = groups.iter().find(|(name, _)| *name == branch).and_then(|(_, commit)| Oid::parse(commit));
        let head = head.ok_or_else(|| Error::Missing(format!("{branch} has left the merge queue")))?;
        let ahead = |group: &QueueBranch<'_>| QueueBranch::parse(groups.iter().find(|(_, at)| *at == group.parent)?.0);
        let chain = std::iter::successors(QueueBranch::parse(branch), ahead).take(groups.len());
        Ok((MergeGroup { branch: branch.into(), members: chain.map(|group| group.number).collect() }, head))
    }

    /// The reasons that a person has accepted for the group's pull requests. They are kept as statuses, which only those
    /// who may write to the repository can set.
    pub(crate) fn accepted_in(&self, group: &MergeGroup, progress: &dyn Progress) -> Result<Vec<Kind>, Error> {
        let mut accepted = Vec::new();
        for number in &group.members {
            let statuses = self.list(&format!("/commits/{}/statuses", self.head_of(*number, progress)?), progress)?;
            // The newest status of each name comes first, and is the one that counts.
            let mut names = BTreeSet::new();
            let current = statuses
                .iter()
                .filter(|status| names.insert(status["context"].as_str()) && status["state"] == "success");
            let kinds = current.filter_map(|status| status["context"].as_str()?.strip_prefix(ACCEPTED));
            accepted.extend(kinds.filter_map(|kind| kind.parse::<Kind>().ok()));
        }
        Ok(accepted)
    }

    fn head_of(&self, number: u64, progress: &dyn Progress) -> Result<String, Error> {
        let pull = self.ask("GET", &format!("/pulls/{number}"), None, progress)?.body;
        Ok(pull["head"]["sha"].as_str().unwrap_or_default().into())
    }
}
