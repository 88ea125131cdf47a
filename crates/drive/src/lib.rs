//! Starts a program's services in a sandbox, and uses them as a person would.
//!
//! All of it is steered from outside, through the sandbox's commands and ports. So it works with every back end, and
//! the code under test cannot reach what judges its answers. Whatever comes back is hostile, and is read with bounds.

mod archive;
mod attendant;
mod browser;
mod chat;
pub mod compare;
mod desktop;
mod expect;
mod http;
mod picture;
mod services;
mod session;
mod stage;
mod terminal;

pub use archive::{artifacts, unpack};
pub use attendant::{Driven, Errand, StepResult, attendant};
pub use chat::expand_replays;
pub use services::Services;
pub use session::{Exhibit, Session, Take};
pub use stage::{Stage, Trouble};

fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
