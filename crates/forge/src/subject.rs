//! What a forge asks to have checked.

use proofbox_report::Oid;
use serde_json::Value;

use crate::merge_group::QueueBranch;

/// A pull request, or its merge group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    pub number: u64,
    pub queue_branch: Option<String>,
}

impl Subject {
    pub fn pull(number: u64) -> Self {
        Self { number, queue_branch: None }
    }

    /// What the payload of a `pull_request` or a `merge_group` is about, with its commit and its target branch.
    pub(crate) fn of_payload(body: &Value) -> Option<(Self, Oid, String)> {
        let (pull, group) = (&body["pull_request"], &body["merge_group"]);
        if let Some(branch) = group["head_ref"].as_str().map(|name| name.trim_start_matches("refs/heads/")) {
            let QueueBranch { target, number, .. } = QueueBranch::parse(branch)?;
            let subject = Self { number, queue_branch: Some(branch.into()) };
            return Some((subject, Oid::parse(group["head_sha"].as_str()?)?, target.into()));
        }
        let (head, target) = (Oid::parse(pull["head"]["sha"].as_str()?)?, pull["base"]["ref"].as_str()?);
        Some((Self::pull(pull["number"].as_u64()?), head, target.into()))
    }
}
