//! Where a check stands on its way to the target.

use std::collections::HashMap;

use proofbox_landing::{Readiness, readiness};
use proofbox_report::{Action, Decision, Report, Successor};
use proofbox_store::{Records, Store};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{AuthorizedRequest, Error};

#[derive(Debug, Serialize, ToSchema)]
pub struct Landing {
    pub state: LandingState,
    /// The target.
    pub branch: Option<String>,
    /// What stands in the way.
    pub why: Option<String>,
    /// Its place in the merge queue, from 1.
    pub position: Option<usize>,
    /// Whatever lands is also pushed.
    pub pushes: bool,
    /// The latest approval that did not lead to a landing, or the push that failed, if nothing has happened since.
    pub setback: Option<Decision>,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LandingState {
    /// This key can approve it, and the target is at its base.
    Ready,
    /// This key can approve it. The target has moved on, so the merge queue checks it again on the tip.
    Moved,
    /// It cannot be merged onto the target's tip.
    Conflict,
    Queued,
    Blocked,
}

/// The parts of a review that change.
#[derive(Debug, Serialize, ToSchema)]
pub struct ReviewState {
    pub landing: Landing,
    pub decision: Option<Decision>,
    pub successor: Option<Successor>,
}

fn state_of(readiness: Result<Readiness, Error>) -> (LandingState, Option<String>) {
    match readiness {
        Ok(Readiness::Ready) => (LandingState::Ready, None),
        Ok(Readiness::Behind) => (LandingState::Moved, None),
        Ok(Readiness::Unmergeable(removal)) if removal.action == Action::Returned => {
            (LandingState::Conflict, Some(removal.why))
        }
        Ok(Readiness::Unmergeable(removal)) => (LandingState::Blocked, Some(removal.why)),
        Err(error) => (LandingState::Blocked, Some(error.message)),
    }
}

fn setback(records: &Records, report: &Report) -> Result<Option<Decision>, Error> {
    let last = records.decisions_with_replays(&report.id)?.pop();
    Ok(last.filter(|last| matches!(last.action, Action::Refused | Action::PushFailed)))
}

impl AuthorizedRequest {
    pub fn review_state(&self, id: &str) -> Result<ReviewState, Error> {
        let report = self.report(id)?;
        let landing = self.landing_of(&self.service.store(&report.repository)?, &report)?;
        Ok(ReviewState { landing, decision: report.decision, successor: report.successor })
    }

    pub(crate) fn landing_of(&self, store: &Store, report: &Report) -> Result<Landing, Error> {
        let (records, pushes) = (store.records()?, store.operator.push);
        if let Some(approval) = &report.approval {
            let queue = records.merge_queue(Some(&report.repository))?;
            let position = queue.iter().position(|entry| entry.approval.check == report.id).map(|ahead| ahead + 1);
            let (state, branch) = (LandingState::Queued, approval.branch.clone());
            return Ok(Landing { state, branch, why: None, position, pushes, setback: None });
        }
        let found = readiness(store, report, None).map_err(Error::from);
        let branch = found.as_ref().ok().map(|(branch, _)| branch.clone());
        let (state, why) = state_of(found.and_then(|(_, fit)| self.may_approve(report).map(|()| fit)));
        Ok(Landing { state, branch, why, position: None, pushes, setback: setback(&records, report)? })
    }

    /// For a list of checks that wait for a person. It leaves out what needs a look at the checkout or at the key.
    pub(crate) fn landings_of(&self, reports: &[Report]) -> Result<Vec<Landing>, Error> {
        let (records, mut targets) = (Records::open(&self.service.dirs)?, HashMap::new());
        let of = |report: &Report| {
            let target = targets.entry(report.repository.clone()).or_insert_with(|| {
                let store = self.service.store(&report.repository)?;
                Ok::<_, Error>((store.target()?, store))
            });
            let target = target.as_ref().map_err(Error::clone);
            let (branch, pushes) =
                target.as_ref().map_or((None, false), |(at, store)| (Some(at.0.clone()), store.operator.push));
            let (state, why) =
                state_of(target.and_then(|((branch, tip), store)| self.service.fits.get(store, report, branch, tip)));
            Ok(Landing { state, branch, why, position: None, pushes, setback: setback(&records, report)? })
        };
        reports.iter().map(of).collect()
    }
}
