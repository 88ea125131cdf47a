//! The steps of a review, in their order.

use std::time::Duration;

use proofbox_judge::ReviewFacts;
use proofbox_report::Report;
use proofbox_store::Error;

use crate::review::session::{ReviewSession, locked};

pub trait Reviewer: Sync {
    /// Zero disables mutation testing.
    fn time_for_mutations(&self) -> Duration;

    fn review(&self, session: &ReviewSession<'_>) -> Result<(), Error>;
}

/// The review work that follows the other stages.
pub(crate) struct ReviewPlan<'a> {
    pub reviewer: Option<&'a dyn Reviewer>,
    /// Checks whose reproductions are replayed.
    pub earlier: Vec<Report>,
}

impl ReviewPlan<'_> {
    pub fn has_work(&self) -> bool {
        self.reviewer.is_some() || self.earlier.iter().any(|report| report.suspicions().next().is_some())
    }
}

impl ReviewSession<'_> {
    /// Replays the reproductions of `earlier` checks, then runs the reviewer. Facts gathered before an error are still
    /// returned.
    pub(crate) fn run(self, ReviewPlan { reviewer, earlier }: &ReviewPlan<'_>) -> (ReviewFacts, Result<(), Error>) {
        let done = (|| {
            earlier.iter().try_for_each(|report| self.replay_recorded(report))?;
            let Some(reviewer) = reviewer else { return Ok(()) };
            let mutations = self.mutate(reviewer.time_for_mutations())?;
            locked(&self.found).mutations = mutations;
            reviewer.review(&self)
        })();
        let kept = self.keep_proven_tests();
        (std::mem::take(&mut *locked(&self.found)), done.and(kept))
    }
}
