//! Carries out an isolation [`Plan`]. This crate is mechanism only: what a sandbox may see is decided elsewhere.
//!
//! The binary starts itself again, or forks before it has read anything and wipes its arguments and environment, so that
//! nothing of the caller's reaches the jail:
//!
//! | Stage | Where it lives | Job |
//! | --- | --- | --- |
//! | [`Keeper`] | the caller | Sends the plan and the standard streams. |
//! | `keeper` | the host's namespaces | Makes the cgroup, enforces limits, and kills `init` when the caller is gone. |
//! | `init` | PID 1 of the new namespaces | Builds the root, gives up every privilege, runs the command and reaps. |
//! | `serve` | PID 1, if the plan has no command | Takes commands through the [`CommandSocket`], each in a session of its own. |
//!
//! When PID 1 ends, the kernel kills everything else in the jail.
#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

mod caller;
mod cgroup;
mod command;
mod command_socket;
mod confine;
mod cores;
mod error;
mod init;
mod keeper;
mod network;
mod overlay;
mod plan;
pub mod probe;
mod rename;
mod root;
mod scope;
mod seccomp;
mod serve;
mod sys;
mod watch;
mod watchdog;
mod wire;

pub use caller::{Jail, Keeper, Started, enter_if_helper};
pub use command_socket::{Child, CommandSocket};
pub use error::{Error, Primitive};
pub use plan::{
    Command, Copied, Enforcement, Exit, GID, Limit, Limits, Listener, Op, Overlay, Plan, Terminal, UID, Upper,
};
#[cfg(target_env = "gnu")]
pub use sys::use_built_in_name_services;
pub use watch::Watch;
