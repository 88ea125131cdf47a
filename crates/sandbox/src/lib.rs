//! Layers, boxes, and the sandboxes that run on them. This crate decides what a sandbox may see; the jail or a
//! container engine enforces it.

pub mod boxes;
mod console;
mod container;
mod dirs;
pub mod docker;
pub mod doctor;
mod error;
mod execute;
mod folder;
mod helper;
mod helper_command;
mod host;
mod hosts_file;
mod job;
pub mod kubernetes;
pub mod layer;
mod limits;
mod linux_only;
mod live;
mod local;
mod mirror;
#[cfg(target_os = "linux")]
mod native;
mod operator;
mod output;
mod recipe;
#[cfg(target_os = "linux")]
mod remedy;
mod reports;
mod temp;
mod variables;

pub use console::Console;
pub use container::no_allowlist;
pub use dirs::Dirs;
pub use error::MAX_TRIES;
pub use error::{Context, Error};
pub use execute::{Caller, Exec, Input, Outcome, execute};
pub use folder::{FolderRun, HeadStart, terminal_variables};
pub use helper::enter_if_helper;
pub use hosts_file::hosts_file;
pub use job::{Backend, HOME, Job, MountKind, Network, OUT, Ran, ReadOnlyMount, SandboxSpec, WORK, Workspace};
pub use limits::Limits;
pub use linux_only::{open_bare, run_in_folder};
pub use live::{Command, Connection, Control, Live, Process, Size, Stream, keep_saving};
pub use operator::Operator;
pub use output::{Output, RecentOutput};
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub use proofbox_jail::use_built_in_name_services;
pub use recipe::Recipe;
pub use temp::{TempFolder, remove_tree};
pub use variables::variables_read;

fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// A name for a cache or a socket, from everything that it depends on.
fn digest(inputs: &impl std::fmt::Debug) -> String {
    use sha2::Digest;
    sha2::Sha256::digest(format!("{inputs:?}"))[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}
