//! What proofbox keeps: records, evidence, tokens, the audit log, and the git objects of checked changes.

mod changes;
mod compare;
pub mod database;
pub mod digest;
mod error;
mod evidence;
mod progress;
mod recording;
mod records;
pub mod retention;
mod store;
mod time;
mod token;

pub use compare::{Attempt, Comparison, compare};
pub use error::Error;
pub use evidence::{EvidenceStore, PROVEN_TESTS, scrubbed};
pub use progress::Progress;
pub use recording::lock_decisions;
pub use records::any::Recorded;
pub use records::database::Records;
pub use records::merge_queue::{LandingAttempt, QueueEntry};
pub use records::page::Filter;
pub use store::{Lease, Store, repository_of};
pub use time::{milliseconds, month_after, now};
pub use token::{Claims, PublicKey, seal};
