//! Which API keys may approve a check.

use proofbox_report::Report;
use proofbox_store::Records;

use crate::contributors::Contribution;
use crate::{AuthorizedRequest, Error, Fault, Scope};

impl AuthorizedRequest {
    /// Refuses an API key that proposed this tree or one that it was replayed from, or that worked in the box that it
    /// came from.
    pub(crate) fn may_approve(&self, report: &Report) -> Result<(), Error> {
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
}
