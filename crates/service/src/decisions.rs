//! Reviewing, approving and rejecting checks through the API.

use proofbox_check::on_deep_stack;
use proofbox_landing::{Approval, Decisions, Readiness};
use proofbox_page::{Bundle, Listing};
use proofbox_report::{Files, Kind, Report};
use proofbox_sandbox::Dirs;
use proofbox_store::{EvidenceStore, Progress, Records, Store};
use serde::Serialize;
use utoipa::ToSchema;

use crate::contributors::Contribution;
use crate::error::validate_text;
use crate::{AuthorizedRequest, Error, Fault, Scope, locked};

const MAX_BYTES_OF_A_REASON: usize = 16 << 10;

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

/// The check's diff, for display. It comes from the evidence, so `store` is optional.
pub fn listing(dirs: &Dirs, store: Option<&Store>, report: &Report) -> Result<Listing, proofbox_store::Error> {
    let diff = EvidenceStore::new(dirs).named(&report.evidence, "diff")?.unwrap_or_default();
    on_deep_stack(|| {
        let sides = store.and_then(|store| store.files_of(report).ok());
        Ok(Listing::new(&diff, &report.findings, sides.as_ref().map(|[base, tree]| [base as &dyn Files, tree])))
    })
}

impl AuthorizedRequest {
    pub fn review(&self, id: &str) -> Result<Review, Error> {
        let report = self.report(id)?;
        let store = self.service.store(&report.repository)?;
        let readiness = Decisions::of(&store).readiness(&report, None).map_err(Error::from);
        let landing = match readiness.and_then(|readiness| self.may_approve(&report).map(|()| readiness)) {
            Ok(Readiness::Ready(branch)) => Landing { state: LandingState::Ready, branch: Some(branch), why: None },
            Ok(Readiness::Moved(branch)) => Landing { state: LandingState::Moved, branch: Some(branch), why: None },
            Err(error) => Landing { state: LandingState::Blocked, branch: None, why: Some(error.message) },
        };
        Ok(Review { listing: listing(&self.service.dirs, Some(&store), &report)?, report, landing })
    }

    /// The check as one HTML file.
    pub fn export(&self, id: &str) -> Result<String, Error> {
        let (report, dirs) = (self.report(id)?, &self.service.dirs);
        let listing = listing(dirs, self.service.store(&report.repository).ok().as_ref(), &report)?;
        Ok(Bundle::write(dirs, &report, &listing)?)
    }

    /// Refuses an API key that proposed this tree or one that it was replayed from, or that worked in the box that it
    /// came from.
    fn may_approve(&self, report: &Report) -> Result<(), Error> {
        self.needs(&[Scope::Approve])?;
        let (key, records) = (self.key_id().unwrap_or_default(), Records::open(&self.service.dirs)?);
        let mut next = Some(report.clone());
        while let Some(report) = next {
            if report.proposer.as_ref().is_some_and(|proposer| proposer.key == key)
                || self.service.database.is_contributor(&report.repository, Contribution::Tree(&report.tree), key)?
            {
                let why = "this key proposed this change or worked on it, and so cannot approve it; another key must";
                return Err(Fault::Forbidden.because(why));
            }
            next = report.replay.map(|replay| records.get(&replay.of)).transpose()?.flatten();
        }
        Ok(())
    }

    fn decide(&self, id: &str, decide: impl FnOnce(&Store, &Report) -> Result<(), Error>) -> Result<Report, Error> {
        self.needs(&[Scope::Approve])?;
        let (report, _alone) = (self.report(id)?, locked(&self.service.deciding));
        if self.is_cancelled() {
            return Err(Fault::Conflict
                .because("nothing was decided, because proofbox is stopping; send this again once it is back"));
        }
        decide(&self.service.store(&report.repository)?.acting_as(self.actor()), &report)?;
        self.report(id)
    }

    /// Lands the change. Returns the report, with the decision.
    pub fn approve(&self, id: &str, accepted: Vec<Kind>) -> Result<Report, Error> {
        self.decide(id, |store, report| {
            self.may_approve(report)?;
            Ok(Decisions::of(store).approve(report, &Approval { onto: None, accepted, unattended: false }).map(drop)?)
        })
    }

    pub fn reject(&self, id: &str, why: &str) -> Result<Report, Error> {
        self.decide(id, |store, report| {
            validate_text("`why`", why, MAX_BYTES_OF_A_REASON)?;
            Ok(Decisions::of(store).reject(report, why).map(drop)?)
        })
    }
}
