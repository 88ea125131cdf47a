//! The earlier checks that are relevant to a new one.

use proofbox_report::{Change, Report};
use proofbox_store::{Error, Store};

use crate::review::run::{ReviewPlan, Reviewer};

pub(crate) struct EarlierChecks {
    /// The review that reproduced a fault in this change.
    pub review_with_fault: Option<Report>,
    /// The check that this change fixes, the check that that one fixes, and so on.
    pub fixed: Vec<Report>,
    /// The reviews that reproduced a fault in one of the `fixed` checks.
    reviews_with_fault_of_fixed: Vec<Report>,
}

impl EarlierChecks {
    pub fn find(store: &Store, change: &Change, fixes: Option<&Report>, is_measurement: bool) -> Result<Self, Error> {
        let (records, repository) = (store.records()?, store.repository());
        let fixed = fixes.map(|earlier| records.lineage(earlier)).transpose()?.unwrap_or_default();
        let disproofs = fixed
            .iter()
            .filter_map(|report| records.review_with_fault(&repository, &report.change(), None).transpose());
        Ok(Self {
            review_with_fault: records.review_with_fault(&repository, change, None)?.filter(|_| !is_measurement),
            reviews_with_fault_of_fixed: disproofs.collect::<Result<_, _>>()?,
            fixed,
        })
    }

    /// `replays` is the check that the new one repeats.
    pub fn review_plan<'a>(&self, reviewer: Option<&'a dyn Reviewer>, replays: Option<&Report>) -> ReviewPlan<'a> {
        let replayed_review = replays.filter(|first| first.review.is_some());
        let review_with_fault =
            self.review_with_fault.as_ref().filter(|_| reviewer.is_some() || replayed_review.is_some());
        let earlier =
            self.reviews_with_fault_of_fixed.iter().chain(&self.fixed).chain(replayed_review).chain(review_with_fault);
        ReviewPlan { reviewer, earlier: earlier.cloned().collect() }
    }
}
