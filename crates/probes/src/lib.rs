//! Starts a program's services in a sandbox, and uses them as a person would.
//!
//! Everything is controlled from outside, through the sandbox's commands and ports. So it works with every back end,
//! and the code under test cannot reach the code that judges its answers. All responses are untrusted, and are read
//! with size limits.

mod archive;
mod browser;
mod chat;
pub mod compare;
mod desktop;
mod expect;
mod http;
mod in_box;
mod line_process;
mod needs;
mod picture;
mod recording;
mod sandbox;
mod services;
mod session;
mod terminal;
mod variants;

pub use archive::{artifacts, unpack};
pub use chat::expand_replays;
pub use in_box::{Driven, ProbeRequest, StepResult, probe_handler};
pub use line_process::LineProcess;
pub use needs::{Needs, RunningNeeds};
pub use sandbox::{ProbeSandbox, StepError};
pub use services::Services;
pub use session::{Artifact, ProbeRecording, Session};
pub use variants::send_variants;

fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
