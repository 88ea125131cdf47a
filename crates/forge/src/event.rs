//! The event that started a job of GitHub Actions. GitHub writes it, so it can be trusted where a result cannot.

use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proofbox_report::Oid;
use proofbox_store::{Error, Progress, Store};
use serde_json::Value;

use crate::{Checked, Forge, Subject};

const WORKFLOWS: &str = ".github/workflows";

pub enum WorkflowEvent {
    /// `pull_request` or `merge_group`.
    Change(Subject),
    /// `workflow_run`: the workflow that made the check has ended.
    Run(Run),
}

pub struct Run {
    is_of_merge_group: bool,
    head: Oid,
    /// The owner of the repository that has `branch`.
    owner: String,
    branch: String,
    /// The workflow's file.
    path: String,
}

impl WorkflowEvent {
    pub fn read(json: &[u8]) -> Result<Self, String> {
        let body: Value = serde_json::from_slice(json).map_err(|cause| format!("it is no JSON: {cause}"))?;
        let run = &body["workflow_run"];
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let of_run = || {
            Some(Self::Run(Run {
                is_of_merge_group: match run["event"].as_str()? {
                    "merge_group" => true,
                    "pull_request" => false,
                    _ => return None,
                },
                head: Oid::parse(run["head_sha"].as_str()?)?,
                owner: text(&run["head_repository"]["owner"]["login"])?,
                branch: text(&run["head_branch"])?,
                path: text(&run["path"])?,
            }))
        };
        let of_change = Subject::of_payload(&body).map(|(subject, ..)| Self::Change(subject));
        of_change
            .or_else(of_run)
            .ok_or_else(|| "it is no pull_request, no merge_group and no workflow_run of either".into())
    }
}

impl Forge {
    /// Holds a saved result to what GitHub says of the run that made it. A pull request runs its own version of the
    /// workflows, so the result of one that edits them is replaced by the reason why it does not count. `None` if
    /// the pull request has moved on.
    pub fn vet(
        &self,
        store: &Store,
        run: &Run,
        checked: Checked,
        progress: &dyn Progress,
    ) -> Result<Option<Checked>, Error> {
        let foreign =
            || Error::Input("the result is not about what its workflow ran for, so nothing was posted".into());
        if checked.head != run.head
            || checked.subject().queue_branch != run.is_of_merge_group.then(|| run.branch.clone())
        {
            return Err(foreign());
        } else if run.is_of_merge_group {
            // Its workflows are those of pull requests that have met every requirement for merging.
            return Ok(Some(checked));
        }
        // The event lists no pull request from a fork.
        let head = utf8_percent_encode(&format!("{}:{}", run.owner, run.branch), NON_ALPHANUMERIC).to_string();
        let of_branch = self.list(&format!("/pulls?state=open&head={head}"), progress)?;
        if !of_branch.iter().any(|pull| pull["number"] == checked.number) {
            return Err(foreign());
        }
        let pull = self.pull(&checked.subject(), progress)?;
        if (&pull.head, &pull.branch) != (&checked.head, &checked.branch) {
            return Ok(None);
        }
        let change = match self.fetch(store, &pull, progress) {
            Err(error @ Error::Input(_)) => return Ok(Some(Checked::failed(&pull, &error))),
            fetched => fetched?,
        };
        let (git, number) = (&store.git, pull.number);
        let is_edited = git
            .differences(&change.base, &change.tree)?
            .iter()
            .any(|file| Path::new(&*file.name()).starts_with(WORKFLOWS));
        if is_edited || git.tree(&change.tree)?.get(run.path.as_ref()).is_none() {
            let why = format!(
                "it edits {WORKFLOWS}, and so could have forged its result; a maintainer can check it with `proofbox pr {number}`"
            );
            return Ok(Some(Checked::failed(&pull, &Error::Refused(why))));
        }
        Ok(Some(checked))
    }
}
