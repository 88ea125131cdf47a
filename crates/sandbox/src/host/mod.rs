//! The parts of this machine that a native sandbox sees: a read-only allowlist.

// On other systems only local mode uses this module, and only for the environment.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod registries;
#[cfg(target_os = "linux")]
mod root;
pub(crate) mod survey;
mod system;
mod toolchains;

pub(crate) use registries::Registries;
#[cfg(target_os = "linux")]
pub(crate) use root::{libraries, system};
pub(crate) use system::USER;
