//! Checks the pull requests that a forge's webhook announces. They wait in the queue like any other check.

use proofbox_check::{CheckOptions, CheckRequest, Reviewer, check_with};
use proofbox_forge::{Checked, Posting, Subject, webhook};
use proofbox_report::Report;
use proofbox_store::{Progress, Records, Store, digest, now};

use crate::queue::{Task, Work};
use crate::settings::Pulls;
use crate::{ApiService, Error, Fault, Job, JobState, locked};

impl ApiService {
    fn pulls(&self) -> Result<&Pulls, Error> {
        self.settings
            .pulls
            .as_ref()
            .ok_or_else(|| Fault::Missing.because("this server takes no pull requests; start it with --pull-requests"))
    }

    /// Handles a webhook delivery, and returns a sentence that says what was done.
    pub fn take_webhook(&self, signature: &str, body: &[u8]) -> Result<String, Error> {
        let pulls = self.pulls()?;
        if !webhook::is_signed(&pulls.secret, signature, body) {
            return Err(Fault::Unauthenticated
                .because("the signature is wrong; give the webhook the server's PROOFBOX_WEBHOOK_SECRET"));
        }
        let body = serde_json::from_slice(body)
            .map_err(|_| Fault::Input.because("set the webhook's content type to application/json"))?;
        let Some(webhook::Event { repository, subject, wanted }) = webhook::read(&body) else {
            return Ok("this event calls for no check".into());
        };
        let served = pulls.forges.iter().find(|(_, forge)| forge.repository().eq_ignore_ascii_case(&repository));
        let (path, _) = served.ok_or_else(|| Fault::Missing.because(format!("{repository} is not served here")))?;
        let _webhook_lock = locked(&self.taking_webhook);
        let (Subject { number, queue_branch }, mut running) = (subject, None);
        for entry in self.entries().iter().filter(|entry| entry.task.job.repository == *path && !entry.is_cancelled()) {
            match &entry.task.work {
                Work::Pull { number: own, queue_branch: branch, wanted: theirs }
                    if (*own, branch) == (number, &queue_branch) =>
                {
                    if Some(theirs) == wanted.as_ref() {
                        running = Some(format!("check {} is under way", entry.task.job.id));
                    } else {
                        self.cancel(entry, "was cancelled, because its pull request moved on")?;
                    }
                }
                _ => {}
            }
        }
        let Some(wanted) = wanted.filter(|_| running.is_none()) else {
            return Ok(running.unwrap_or_else(|| "it is closed, or has left the merge queue".into()));
        };
        let (id, source) = (digest::new_id()?, format!("pull request {number}"));
        let (message, proposer, steps, warnings) = Default::default();
        let job = Job {
            id: id.clone(),
            state: JobState::Queued,
            repository: path.clone(),
            source,
            message,
            proposer,
            submitted: now(),
            steps,
            warnings,
        };
        self.enqueue(
            Task { job, asker: None, work: Work::Pull { number, queue_branch, wanted }, lease: None },
            None,
            None,
        )?;
        Ok(format!("check {id} is queued"))
    }

    /// Checks a pull request and posts the result. If the report already exists after a crash, it is only posted.
    pub(crate) fn check_pull(
        &self,
        store: &Store,
        job: &Job,
        subject: &Subject,
        progress: &dyn Progress,
    ) -> Result<Report, Error> {
        let pulls = self.pulls()?;
        let forge =
            pulls.forges.get(&job.repository).ok_or_else(|| Fault::Missing.because("its repository has no forge"))?;
        let posting =
            Posting { link: pulls.page.as_ref().map(|page| format!("{page}#{}", job.id)), accepted: Vec::new() };
        let pull = forge.pull(subject, progress)?;
        if !pull.is_open {
            return Err(Fault::Gone.because("its pull request is closed"));
        } else if !pull.is_for_default && !self.settings.any_base {
            return Err(Fault::Input.because(format!(
                "its pull request is for {}, not for the default branch; --any-base takes those too",
                pull.branch
            )));
        }
        let reviewer = pulls.reviewer.as_deref().map(|reviewer| reviewer as &dyn Reviewer);
        let check = |change| {
            let options = CheckOptions { id: Some(&job.id), reviewer, ..CheckOptions::default() };
            check_with(store, &CheckRequest::recorded(change, self.settings.choice.clone()), &options, progress)
        };
        let checked = match Records::open(&self.dirs)?.get(&job.id)? {
            Some(report) if report.commit.as_ref() != Some(&pull.head) => return Ok(report),
            Some(report) => Ok(report),
            None => forge
                .announce(&pull, &posting, progress)
                .and_then(|()| forge.fetch(store, &pull, progress))
                .and_then(check),
        };
        let said = match &checked {
            Ok(report) => Checked::new(store, &pull, report.clone())?,
            Err(error) => Checked::failed(&pull, error),
        };
        forge.post(&said, &posting, progress)?;
        Ok(checked?)
    }
}
