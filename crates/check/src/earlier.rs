//! The earlier checks that bear on a new one.

use proofbox_report::{Change, Report};
use proofbox_store::{Error, Store};

use crate::review::run::{ReviewPlan, Reviewer};

pub(crate) struct EarlierChecks {
    /// The review in which a reproduction stands against this very change.
    pub disproof: Option<Report>,
    /// The check that this is to fix, the one which that was to fix, and so on.
    pub fixed: Vec<Report>,
    /// The reviews in which a reproduction stands against one of those.
    disproofs_of_fixed: Vec<Report>,
}

impl EarlierChecks {
    pub fn find(store: &Store, change: &Change, fixes: Option<&Report>, is_measurement: bool) -> Result<Self, Error> {
        let (records, repository) = (store.records()?, store.repository());
        let fixed = fixes.map(|earlier| records.lineage(earlier)).transpose()?.unwrap_or_default();
        let disproofs =
            fixed.iter().filter_map(|report| records.disproof(&repository, &report.change(), None).transpose());
        Ok(Self {
            disproof: records.disproof(&repository, change, None)?.filter(|_| !is_measurement),
            disproofs_of_fixed: disproofs.collect::<Result<_, _>>()?,
            fixed,
        })
    }

    /// `replays` is the check that the new one repeats.
    pub fn review_plan<'a>(&self, reviewer: Option<&'a dyn Reviewer>, replays: Option<&Report>) -> ReviewPlan<'a> {
        let replayed_review = replays.filter(|first| first.review.is_some());
        let disproof = self.disproof.as_ref().filter(|_| reviewer.is_some() || replayed_review.is_some());
        let earlier = self.disproofs_of_fixed.iter().chain(&self.fixed).chain(replayed_review).chain(disproof);
        ReviewPlan { reviewer, earlier: earlier.cloned().collect() }
    }
}
