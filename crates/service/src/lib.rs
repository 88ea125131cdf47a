//! Serves callers other than the operator. MCP, HTTP and the inbox only translate requests. This crate decides for all
//! of them what a caller may see and do, on which base, how often and in which order.

mod api_service;
mod approvers;
mod boxes;
mod checks;
mod commands;
mod contributors;
mod database;
mod decisions;
mod error;
mod fit_cache;
mod idempotency;
pub mod inbox;
mod keys;
mod landers;
mod landing_state;
mod lists;
mod pulls;
mod queue;
mod rate_limit;
mod request;
mod review;
mod settings;
mod stop_hook;
mod workers;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use api_service::{ApiService, HANDOVER_TIMEOUT};

pub use settings::{DEFAULT_QUEUE, EntryPoint, Repository, Settings};

pub use boxes::{BoxFile, BoxView, FileWrite, NewBox};
pub use checks::{CheckStatus, Submission};
pub use commands::{Computation, Computed, Executed, Execution};
pub use contributors::{Contribution, pass_on_contributors};
pub use error::{Error, Fault};
pub use idempotency::IdempotencyKey;
pub use keys::{Key, Keys, NewKey, Quota, Scope};
pub use landing_state::{Landing, LandingState, ReviewState};
pub use lists::{CheckPage, CheckSummary, Search};
pub use queue::{Job, JobState, queued_changes};
pub use request::{AuthorizedRequest, Me};
pub use review::{Review, listing};
pub use settings::Pulls;
pub use stop_hook::StopDecision;

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
