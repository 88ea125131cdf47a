//! What the review page shows of a check.

use proofbox_check::on_deep_stack;
use proofbox_page::{Bundle, Listing, Playback};
use proofbox_report::{Files, Report};
use proofbox_sandbox::Dirs;
use proofbox_store::{EvidenceStore, Store};
use serde::Serialize;
use utoipa::ToSchema;

use crate::landing_state::Landing;
use crate::{AuthorizedRequest, Error, Fault};

#[derive(Debug, Serialize, ToSchema)]
pub struct Review {
    pub report: Report,
    pub listing: Listing,
    pub landing: Landing,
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
        let landing = self.landing_of(&store, &report)?;
        Ok(Review { listing: listing(&self.service.dirs, Some(&store), &report)?, report, landing })
    }

    /// The check as one HTML file.
    pub fn export(&self, id: &str) -> Result<String, Error> {
        let (report, dirs) = (self.report(id)?, &self.service.dirs);
        let listing = listing(dirs, self.service.store(&report.repository).ok().as_ref(), &report)?;
        Ok(Bundle::write(dirs, &report, &listing)?)
    }

    pub fn playback(&self, id: &str, name: &str) -> Result<Playback, Error> {
        let is_none = || Fault::Missing.because(format!("{name:?} is no recording of a terminal; those end in .cast"));
        Playback::of(&self.evidence(id, name)?).ok_or_else(is_none)
    }
}
