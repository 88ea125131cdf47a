//! What an ecosystem's folder provides. All shared code goes through these.

pub(crate) mod call_harness;
pub(crate) mod checker;
pub(crate) mod command_reader;
pub(crate) mod ecosystem;
pub(crate) mod package_manager;
pub(crate) mod runner;
pub(crate) mod toolchain;
