//! Approving, withdrawing and rejecting checks through the API.

use proofbox_landing::{Approval, Decisions, Outcome, outcome_of};
use proofbox_report::{Kind, Report};
use proofbox_store::{Progress, Records, Store};

use crate::error::validate_text;
use crate::{AuthorizedRequest, Error, Fault, Scope, locked};

const MAX_BYTES_OF_A_REASON: usize = 16 << 10;

impl AuthorizedRequest {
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

    /// Puts the change in the merge queue.
    pub fn approve(&self, id: &str, accepted: Vec<Kind>) -> Result<Report, Error> {
        self.decide(id, |store, report| {
            self.may_approve(report)?;
            Decisions::of(store).approve(report, &Approval { accepted, ..Approval::default() })?;
            self.service.landers.wake();
            Ok(())
        })
    }

    /// The report of an approved check that has landed, or the reason why it did not. `None` while it is queued.
    pub fn landed(&self, id: &str) -> Result<Option<Report>, Error> {
        let records = Records::open(&self.service.dirs)?;
        if records.queue_entry(id)?.is_some() {
            return Ok(None);
        }
        let report = self.report(id)?;
        match outcome_of(&records, id)? {
            Outcome::Landed { .. } => Ok(Some(report)),
            Outcome::NotLanded(why) => Err(Fault::Conflict.because(why)),
        }
    }

    pub fn withdraw(&self, id: &str) -> Result<Report, Error> {
        self.decide(id, |store, report| Ok(Decisions::of(store).withdraw(report)?))
    }

    pub fn reject(&self, id: &str, why: &str) -> Result<Report, Error> {
        self.decide(id, |store, report| {
            validate_text("`why`", why, MAX_BYTES_OF_A_REASON)?;
            Ok(Decisions::of(store).reject(report, why).map(drop)?)
        })
    }
}
