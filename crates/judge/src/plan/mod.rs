//! Decides which runs a check still needs. The stages call these functions instead of inspecting results themselves.

mod baseline;
mod broken_tests;
mod checkout;
mod extra_runs;
mod log;
mod request_replay;
mod stages;
mod suite_runs;
mod traced_runs;

pub use baseline::{BaseResults, can_promote, hang_timeout};
pub use checkout::Checkout;
pub use extra_runs::{
    edited_tests, needs_alone_run, needs_base_build, needs_crossed_runs, needs_more_tests_alone,
    needs_new_tests_on_base, needs_old_tests_run, needs_reproduction_run, needs_runtime_round, pass_without_others,
    tests_to_run_alone,
};
pub use log::{Batch, Purpose, RunLog, RunRequest, Scope, Side};
pub use request_replay::{RequestReplay, requests_to_replay};
pub use stages::{
    can_build, can_run_program, can_test, needs_comparison, needs_review, needs_sandboxes, needs_services_alone,
    needs_suites, trusts_layers,
};
pub use suite_runs::{CacheUpdate, CountedRuns, Next, ReachableTests, RunInputs, next_runs};
pub use traced_runs::{needs_importers, needs_trace_of_passing_tests, probes_to_trace};
