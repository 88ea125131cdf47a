//! Runs a suite's tests on the base and on the change.

mod alone;
mod comparison;
mod crossed;
mod early_warning;
mod executor;
mod function_index;
pub(crate) mod planned;
pub(crate) mod reachable;
pub(crate) mod results_cache;
mod split;
