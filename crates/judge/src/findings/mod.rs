//! The rules that turn facts into findings, one subject to a file. [`crate::judge`] applies them in order.

pub(crate) mod assessment;
pub(crate) mod builds;
pub(crate) mod cases;
pub(crate) mod confidence;
pub(crate) mod coverage;
mod dead_tests;
pub(crate) mod dependencies;
pub(crate) mod differences;
pub(crate) mod earlier_checks;
pub(crate) mod honesty;
pub(crate) mod lint;
pub(crate) mod must_fix;
pub(crate) mod review;
pub(crate) mod runtime;
pub(crate) mod sandboxes;
pub(crate) mod setup;
pub(crate) mod summary;
pub(crate) mod test_runs;
pub(crate) mod text;
mod unrun_tests;
pub(crate) mod untested;
