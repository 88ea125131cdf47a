//! Carries out a person's decision on a check. Whether a check may land is up to the judge.

mod decide;
mod forget;

pub use decide::{Approval, Decisions, Readiness};
pub use forget::forget;
