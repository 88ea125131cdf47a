//! Carries out a person's decision on a check. The judge decides whether the check may land.

mod decide;
mod forget;
mod lock;
mod merge_queue;
mod readiness;

pub use decide::{Approval, Decisions};
pub use forget::forget;
pub use merge_queue::{MergeQueue, Outcome, TipCheck, TipChecker, outcome_of};
pub use readiness::{Readiness, fit_on, readiness};
