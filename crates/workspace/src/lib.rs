//! Builds a tree on cached layers, and runs commands in it. It owns the layer cache.

mod access;
mod base;
mod cache;
mod command;
mod environment;
mod git_history;
mod live;
mod mounts;
mod named_folder;
mod policy;
mod program;
mod recorder;
mod runner;
mod state;
mod tests_and_linters;
mod toolchains;
mod tools;
mod tree;

pub use access::{Access, grants};
pub use base::build_base;
pub use cache::{Cache, Collected, collect};
pub use command::CommandResult;
pub use environment::{Environment, SandboxChoice};
pub use git_history::GitHistory;
pub use mounts::installed_toolchains;
pub use policy::read_policy;
pub use program::BuiltProgram;
pub use recorder::{Recorder, Recording};
pub use runner::CommandRunner;
pub use state::LayerState;
pub use tests_and_linters::TestOptions;
pub use tree::{BuiltTree, UnbuiltTree, prefetch_layer};
