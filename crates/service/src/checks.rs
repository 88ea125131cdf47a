//! Submitting changes, and reading their checks.

use std::path::Path;

use proofbox_check::CheckRequest;
use proofbox_git::{Request, Source};
use proofbox_report::text::clip;
use proofbox_report::{Change, Edits, Impact, KeyName, Proposal, Report, WrittenFile};
use proofbox_store::{EvidenceStore, Progress, Records, Store, digest, now, scrubbed};
use serde::Deserialize;
use tokio::sync::watch;
use utoipa::ToSchema;

use crate::contributors::Contribution;
use crate::error::validate_text;
use crate::queue::{Task, Work};
use crate::{AuthorizedRequest, EntryPoint, Error, Fault, IdempotencyKey, Job, JobState, Scope};

const MAX_BYTES_OF_A_MESSAGE: usize = 64 << 10;
pub(crate) const READERS: [Scope; 2] = [Scope::Read, Scope::Check];

/// A change: `files`, a `patch`, or what a `box` has changed.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Proposal)]
pub struct Submission {
    /// The commit that the change is made on. It must be in the history of the target branch.
    pub base: Option<String>,
    /// The commit message, should it land.
    pub message: Option<String>,
    /// Tests that must have failed on the base, and must pass now.
    pub must_fix: Option<Vec<String>>,
    /// Run only the tests that the change can reach. Such a check cannot land.
    pub quick: Option<bool>,
    /// Files to write or delete.
    pub files: Option<Vec<WrittenFile>>,
    /// A unified diff.
    pub patch: Option<String>,
    /// The name of a box.
    #[serde(rename = "box")]
    pub in_box: Option<String>,
}

pub enum CheckStatus {
    /// The sender is dropped when the job ends.
    Pending(watch::Receiver<Job>),
    Done(Box<Report>),
}

fn no_such_check(id: &str) -> Error {
    Fault::Missing.because(format!("there is no check {id:?} that this key may read; give the whole id"))
}

impl AuthorizedRequest {
    /// Returns the check's id.
    pub fn submit(
        &self,
        repository: Option<&str>,
        change: Submission,
        idempotency_key: Option<&IdempotencyKey>,
    ) -> Result<String, Error> {
        self.queue_once(&[Scope::Check], idempotency_key, |id| {
            let Submission { base, message, must_fix, quick, files, patch, in_box } = change;
            let (store, must_fix) = (self.store(&[Scope::Check], repository)?, must_fix.unwrap_or_default());
            let source = match (&in_box, files, patch) {
                (Some(_), None, None) => Source::WorkTree,
                (Some(_), ..) => return Err(Fault::Input.because("give only one of `files`, `patch` and `box`")),
                (None, None, None) if self.service.settings.entry_point == EntryPoint::Checkout => Source::WorkTree,
                (None, files, patch) => Source::Edits(Edits::written(files, patch)?),
            };
            let request = CheckRequest::of(Request { source, base, message });
            self.task(&store, id, CheckRequest { must_fix, quick: quick == Some(true), ..request }, in_box.as_deref())
        })
    }

    pub(crate) fn submit_as(&self, id: &str, proposal: Proposal) -> Result<(), Error> {
        self.service.has_room(self.key.as_ref())?;
        let (store, Proposal { base, message, must_fix, quick, edits }) =
            (self.store(&[Scope::Check], None)?, proposal);
        let request = CheckRequest::of(Request { source: Source::Edits(edits), base, message });
        let task = self.task(&store, id.into(), CheckRequest { must_fix, quick, ..request }, None)?;
        self.service.enqueue(task, self.key.as_ref(), None)
    }

    /// Returns the new check's id. The new check keeps the original's proposer.
    pub fn replay(&self, of: &str, on_tip: bool, idempotency_key: Option<&IdempotencyKey>) -> Result<String, Error> {
        self.queue_once(&[Scope::Check, Scope::Approve], idempotency_key, |id| {
            let first = self.report(of)?;
            if first.proposer.as_ref().map(|proposer| proposer.key.as_str()) != self.key_id() {
                self.needs(&[Scope::Approve])?;
            }
            if on_tip {
                // Report a merge conflict to the caller at once, before the job is queued.
                let store = self.service.store(&first.repository)?;
                let base = Some(store.target()?.1.to_string());
                store.resolve(&Request { source: Source::Recorded(first.change()), base, message: None })?;
            }
            let job =
                Job { proposer: first.proposer.clone(), ..self.job(id, first.repository.clone(), &first.change()) };
            Ok(Task {
                job,
                asker: self.key_id().map(Into::into),
                work: Work::Replay { of: first.id, on_tip },
                lease: None,
            })
        })
    }

    fn queue_once(
        &self,
        scopes: &[Scope],
        idempotency_key: Option<&IdempotencyKey>,
        task: impl FnOnce(String) -> Result<Task, Error>,
    ) -> Result<String, Error> {
        self.needs(scopes)?;
        let claim = idempotency_key.map(|idempotency_key| self.claim(idempotency_key)).transpose()?;
        if let Some(id) = claim.as_ref().map(|claim| claim.earlier()).transpose()?.flatten() {
            return Ok(id);
        }
        self.service.has_room(self.key.as_ref())?;
        let id = digest::new_id()?;
        self.service.enqueue(task(id.clone())?, self.key.as_ref(), claim.as_ref()).map(|()| id)
    }

    fn job(&self, id: String, repository: String, change: &Change) -> Job {
        Job {
            id,
            state: JobState::Queued,
            repository,
            source: change.source.clone(),
            message: change.message.as_deref().map(|message| clip(&scrubbed(message), 20)),
            proposer: self.actor(),
            submitted: now(),
            steps: Vec::new(),
            warnings: self.take_warnings(),
        }
    }

    /// Resolves the change at submission, so that the job later checks exactly what was proposed.
    fn task(&self, store: &Store, id: String, mut request: CheckRequest, in_box: Option<&str>) -> Result<Task, Error> {
        let change = &mut request.change;
        validate_text("`message`", change.message.as_deref().unwrap_or_default(), MAX_BYTES_OF_A_MESSAGE)?;
        change.message = change.message.as_deref().map(scrubbed);
        change.base =
            change.base.take().map(|base| self.named_base(store, &base)).transpose()?.map(|base| base.to_string());
        request.choice = self.service.settings.choice.clone();
        request.validate()?;
        let change = if let Some(name) = in_box {
            self.needs(&[Scope::Exec])?;
            let _permit = self.permit()?;
            request = request.for_box(store, name, self)?;
            store.resolve(&request.change)?
        } else {
            self.resolve_change(store, &mut request.change)?
        };
        self.validate_base(store, &change.base)?;
        store.keep(&change)?;
        // With a message of its own, a branch lands as one commit that has that message.
        let change = Change { commit: change.commit.filter(|_| request.change.message.is_none()), ..change };
        let (repository, database, tree) =
            (store.repository(), &self.service.database, Contribution::Tree(&change.tree));
        self.key_id().map(|key| database.add_contributor(&repository, tree, key)).transpose()?;
        in_box.map(|name| database.copy_contributors(&repository, Contribution::Box(name), tree)).transpose()?;
        Ok(Task {
            job: self.job(id, repository, &change),
            asker: self.key_id().map(Into::into),
            work: Work::Check {
                change,
                must_fix: request.must_fix,
                quick: request.quick,
                choice: in_box.map(|_| request.choice),
                decisions_seen: Some(Records::open(&self.service.dirs)?.decision_count()?),
            },
            lease: Some(store.lease()),
        })
    }

    /// Resolves a change. The default base is the target's tip. For a caller in the checkout, edits apply to HEAD, and
    /// the commits of its branch are part of the change.
    pub(crate) fn resolve_change(&self, store: &Store, request: &mut Request) -> Result<Change, Error> {
        if request.base.is_some() {
            return Ok(store.resolve(request)?);
        }
        let (is_local, (branch, tip)) = (self.service.settings.entry_point == EntryPoint::Checkout, store.target()?);
        if is_local && matches!(request.source, Source::Edits(_)) {
            request.source = Source::Recorded(Change { base: store.fork_point()?, ..store.resolve(request)? });
        }
        request.base = Some(tip.to_string());
        match store.resolve(request) {
            Err(proofbox_store::Error::Input(why)) if is_local => {
                request.base = Some(store.fork_point()?.to_string());
                let change = store.resolve(request)?;
                self.warn(&format!("it is checked where it left {branch}, and cannot land as it is: {why}"));
                Ok(change)
            }
            other => Ok(other?),
        }
    }

    fn may_read(&self, repository: &str, proposer: Option<&KeyName>) -> bool {
        let is_own = proposer.is_some_and(|proposer| Some(proposer.key.as_str()) == self.key_id());
        (self.has(Scope::Read) || is_own) && self.repositories().any(|one| one.path == repository)
    }

    fn may_see(&self, job: &Job) -> bool {
        self.may_read(&job.repository, job.proposer.as_ref())
    }

    pub fn check_status(&self, id: &str) -> Result<CheckStatus, Error> {
        self.needs(&READERS)?;
        // Look in the queue first, because a job leaves the queue only after it has been recorded.
        if let Some(entry) =
            self.service.entries().iter().find(|entry| entry.task.job.id == id && self.may_see(&entry.task.job))
        {
            return Ok(CheckStatus::Pending(entry.status.subscribe()));
        }
        let report = Records::open(&self.service.dirs)?.get(id)?;
        if let Some(report) = report.filter(|report| self.may_read(&report.repository, report.proposer.as_ref())) {
            return Ok(CheckStatus::Done(Box::new(report)));
        }
        Err(match self.service.ended(id)?.filter(|(task, _)| self.may_see(&task.job)) {
            Some((_, why)) => Fault::Gone.because(format!("check {id} {why}")),
            None if self.is_cancelled() => Fault::Stopping.because("proofbox is stopping; ask again once it is back"),
            None => no_such_check(id),
        })
    }

    pub fn report(&self, id: &str) -> Result<Report, Error> {
        match self.check_status(id)? {
            CheckStatus::Done(report) => Ok(*report),
            CheckStatus::Pending(_) => {
                Err(Fault::Conflict.because(format!("check {id} has no report yet; wait for it")))
            }
        }
    }

    /// The running jobs, then the waiting ones.
    pub fn pending(&self) -> Result<Vec<Job>, Error> {
        self.needs(&READERS)?;
        let jobs = self.service.entries().into_iter().map(|entry| entry.status.borrow().clone());
        Ok(jobs.filter(|job| self.may_see(job)).collect())
    }

    /// A key may cancel its own checks, and one that can approve may cancel any.
    pub fn cancel(&self, id: &str) -> Result<(), Error> {
        self.needs(&[Scope::Check, Scope::Approve])?;
        let Some(entry) =
            self.service.entries().into_iter().find(|entry| entry.task.job.id == id && self.may_see(&entry.task.job))
        else {
            return match self.check_status(id) {
                Err(error) if error.fault == Fault::Gone => Ok(()),
                Err(error) => Err(error),
                Ok(_) => Err(Fault::Conflict.because(format!("check {id} has finished, and cannot be cancelled"))),
            };
        };
        if entry.task.asker.as_deref() != self.key_id() {
            self.needs(&[Scope::Approve])?;
        }
        let by = self.key.as_ref().map(|key| format!(" by {}", key.name)).unwrap_or_default();
        self.service.cancel(&entry, &format!("was cancelled{by}"))
    }

    pub fn evidence(&self, id: &str, name: &str) -> Result<Vec<u8>, Error> {
        let all = self.report(id)?.evidence;
        let found = all.iter().find(|one| one.name == name).ok_or_else(|| {
            let names: Vec<&str> = all.iter().map(|one| one.name.as_str()).collect();
            Fault::Missing.because(format!("check {id} has no evidence {name:?}; it has {}", names.join(", ")))
        })?;
        Ok(EvidenceStore::new(&self.service.dirs).get(&found.sha256)?)
    }

    /// Analyses the work tree for a caller in the checkout, and otherwise the target's tip. No project code runs.
    pub fn impact(&self, repository: Option<&str>, path: &str, symbol: Option<&str>) -> Result<Impact, Error> {
        let (store, _permit) = (self.store(&[Scope::Read, Scope::Check, Scope::Exec], repository)?, self.permit()?);
        let tip = (self.service.settings.entry_point != EntryPoint::Checkout).then(|| store.target()).transpose()?;
        Ok(proofbox_check::impact::of_path(&store, tip.as_ref().map(|(_, tip)| tip), Path::new(path), symbol)?)
    }
}
