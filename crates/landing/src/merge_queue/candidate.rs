//! An entry of the queue, merged onto the commit that is expected to be the tip when its turn comes.

use std::thread::Scope;

use proofbox_judge::{Removal, removal_after};
use proofbox_report::{Oid, Report};
use proofbox_store::{Error, Progress, QueueEntry, Records, Store, digest};

use super::tip_check::{RunningCheck, TipChecker};
use crate::readiness::{ensure_may_land, merge};

pub(super) struct Candidate {
    /// The entry's number.
    pub number: i64,
    pub base: Oid,
    pub plan: Result<Plan, Removal>,
}

pub(super) struct Plan {
    /// It is made before the check, so that the next candidate's base is the very commit that lands.
    pub commit: Oid,
    pub check: Check,
}

pub(super) enum Check {
    Done(Box<Report>),
    Running(RunningCheck),
}

impl Candidate {
    /// The branch's tip after this candidate, if all goes as planned.
    pub fn next_base(&self) -> &Oid {
        self.plan.as_ref().map_or(&self.base, |plan| &plan.commit)
    }
}

impl Plan {
    /// Starts a check, unless this very base and tree have had one.
    pub fn make<'scope>(
        (store, records): (&Store, &Records),
        scope: &'scope Scope<'scope, '_>,
        checker: (&'scope dyn TipChecker, &'scope dyn Progress),
        entry: &QueueEntry,
        base: &Oid,
    ) -> Result<Result<Self, Removal>, Error> {
        let approved = records.find(&entry.approval.check, None)?;
        let change = match merge(store, &approved, &entry.branch, base)? {
            Ok(change) => change,
            Err(removal) => return Ok(Err(removal)),
        };
        let is_enough = |replay: &Report| {
            removal_after(replay, &entry.approval.accepted, &entry.branch).is_none()
                && ensure_may_land(store, records, replay).is_ok()
        };
        let done = match *base == approved.base {
            true => Some(approved.clone()),
            false => records.replay_with(&approved.id, &change)?.filter(is_enough),
        };
        let id = done.as_ref().map_or_else(digest::new_id, |report| Ok(report.id.clone()))?;
        let commit = store.git.commit_for(&change, &id)?;
        let check = match done {
            Some(report) => Check::Done(Box::new(report)),
            None => Check::Running(RunningCheck::start(scope, checker, id, approved, change)),
        };
        Ok(Ok(Self { commit, check }))
    }
}
