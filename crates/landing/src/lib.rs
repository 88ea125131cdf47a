//! Carries out a person's decision on a check. The judge decides whether the check may land.

mod decide;
mod forget;

pub use decide::{Approval, Decisions, Readiness};
pub use forget::forget;
