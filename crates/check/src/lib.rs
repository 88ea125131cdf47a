//! The pipeline of a check and its stages, and the other commands that run them.

mod backtest;
mod context;
mod earlier;
mod globs;
pub mod impact;
mod init;
mod instrument;
mod known_faults;
mod pipeline;
mod preview;
mod propose;
mod prune;
mod replay;
mod report;
mod request;
mod review;
mod run;
mod shuffle;
mod stack;
mod stages;
mod subject;

pub use backtest::{Backtest, CheckedCommit, PastCommit};
pub use init::detected_policy;
pub use known_faults::{change_of_commit, change_that_undoes};
pub use preview::{PreviewRequest, preview};
pub use propose::propose;
pub use prune::prune;
pub use replay::{QueueChecker, replay};
pub use request::CheckRequest;
pub use review::context::ReviewContext;
pub use review::reproduction::{Reproduction, tree_with_proven_tests};
pub use review::run::Reviewer;
pub use review::session::ReviewSession;
pub use run::{CheckOptions, check, check_with};
pub use shuffle::{Shuffled, Victim, shuffle};
pub use stack::on_deep_stack;
