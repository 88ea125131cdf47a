//! What a person sees of a check, and decides.

use proofbox_gate::{Approval, EvidenceStore, Gate, Progress, Readiness, Records, on_deep_stack};
use proofbox_model::{Files, Kind, Report};
use proofbox_page::{Bundle, Listing};
use proofbox_sandbox::Dirs;
use serde::Serialize;
use utoipa::ToSchema;

use crate::error::plain;
use crate::hands::Thing;
use crate::{Error, Fault, Scope, Visit, locked};

const MOST_BYTES_OF_A_REASON: usize = 16 << 10;

#[derive(Debug, Serialize, ToSchema)]
pub struct Review {
    pub report: Report,
    pub listing: Listing,
    pub landing: Landing,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Landing {
    pub state: LandingState,
    /// The target.
    pub branch: Option<String>,
    /// What stands in the way.
    pub why: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LandingState {
    /// This key can land it now.
    Ready,
    /// The target has moved on, so it must be checked again on the tip.
    Moved,
    Blocked,
}

/// Without its repository, a check still has its diff.
pub fn listing(dirs: &Dirs, gate: Option<&Gate>, report: &Report) -> Result<Listing, proofbox_gate::Error> {
    let diff =
        report.evidence.iter().find(|one| one.name == "diff").map(|one| EvidenceStore::new(dirs).get(&one.sha256));
    let diff = diff.transpose()?.unwrap_or_default();
    on_deep_stack(|| {
        let sides = gate.and_then(|gate| gate.sides(report).ok());
        Ok(Listing::new(&diff, &report.findings, sides.as_ref().map(|[base, tree]| [base as &dyn Files, tree])))
    })
}

impl Visit {
    pub fn review(&self, id: &str) -> Result<Review, Error> {
        let report = self.report(id)?;
        let gate = self.desk.gate(&report.repository)?;
        let readiness = gate.readiness(&report, None).map_err(Error::from);
        let landing = match readiness.and_then(|readiness| self.may_approve(&report).map(|()| readiness)) {
            Ok(Readiness::Ready(branch)) => Landing { state: LandingState::Ready, branch: Some(branch), why: None },
            Ok(Readiness::Moved(branch)) => Landing { state: LandingState::Moved, branch: Some(branch), why: None },
            Err(error) => Landing { state: LandingState::Blocked, branch: None, why: Some(error.message) },
        };
        Ok(Review { listing: listing(&self.desk.dirs, Some(&gate), &report)?, report, landing })
    }

    /// The check as one HTML file.
    pub fn export(&self, id: &str) -> Result<String, Error> {
        let (report, dirs) = (self.report(id)?, &self.desk.dirs);
        let listing = listing(dirs, self.desk.gate(&report.repository).ok().as_ref(), &report)?;
        Ok(Bundle::write(dirs, &report, &listing)?)
    }

    /// A key that proposed this tree, or one that it was replayed from, or worked in the box that it came from, may not.
    fn may_approve(&self, report: &Report) -> Result<(), Error> {
        self.needs(&[Scope::Approve])?;
        let (key, records) = (self.key_id().unwrap_or_default(), Records::open(&self.desk.dirs)?);
        let mut next = Some(report.clone());
        while let Some(report) = next {
            if report.proposer.as_ref().is_some_and(|proposer| proposer.key == key)
                || self.desk.ledger.has_hand(&report.repository, Thing::Tree(&report.tree), key)?
            {
                let why = "this key proposed this change or worked on it, and so cannot approve it; another key must";
                return Err(Fault::Forbidden.because(why));
            }
            next = report.replay.map(|replay| records.get(&replay.of)).transpose()?.flatten();
        }
        Ok(())
    }

    fn decide(&self, id: &str, decide: impl FnOnce(&Gate, &Report) -> Result<(), Error>) -> Result<Report, Error> {
        self.needs(&[Scope::Approve])?;
        let (report, _alone) = (self.report(id)?, locked(&self.desk.deciding));
        if self.is_cancelled() {
            return Err(Fault::Conflict
                .because("nothing was decided, because proofbox is stopping; send this again once it is back"));
        }
        decide(&self.desk.gate(&report.repository)?.acting_as(self.actor()), &report)?;
        self.report(id)
    }

    /// Lands the change. Returns the report, with the decision.
    pub fn approve(&self, id: &str, accepted: Vec<Kind>) -> Result<Report, Error> {
        self.decide(id, |gate, report| {
            self.may_approve(report)?;
            Ok(gate.approve(report, &Approval { onto: None, accepted, unattended: false }).map(drop)?)
        })
    }

    pub fn reject(&self, id: &str, why: &str) -> Result<Report, Error> {
        self.decide(id, |gate, report| {
            plain("`why`", why, MOST_BYTES_OF_A_REASON)?;
            Ok(gate.reject(report, why).map(drop)?)
        })
    }
}
