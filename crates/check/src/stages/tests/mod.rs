//! Runs a suite's tests on both sides.

mod alone;
mod comparison;
mod crossed;
mod loaded;
pub(crate) mod planned;
pub(crate) mod reachable;
pub(crate) mod results_cache;
mod split;
mod stale_image;
