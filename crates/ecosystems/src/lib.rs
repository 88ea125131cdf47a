//! What proofbox knows about package managers, test runners and checkers. Nothing here executes anything: it reads
//! trees and reports, and says which commands to run.
//!
//! Each ecosystem is one folder that implements the traits in `traits`, and is listed in `registry`.

// The ecosystems.
mod cmake;
mod go;
mod js;
mod jvm;
mod make;
mod php;
mod python;
mod ruby;
mod rust;

// Shared code that the ecosystems use.
mod ci;
mod compiled_calls;
pub mod devcontainer;
mod formats;
mod lint;
pub mod mounts;
mod project;
mod reported;
mod requirement;
mod scripted_calls;
mod shell;
mod suite;
mod traits;

// Code that uses all ecosystems.
mod affected;
pub mod artifacts;
pub mod calls;
mod databases;
pub mod dependencies;
mod detect;
mod drivers;
mod environment;
pub mod folders;
pub mod harness;
pub mod inputs;
mod lint_commands;
pub mod locks;
mod part;
mod plan;
mod plan_edits;
pub mod product;
mod registry;
mod request_tests;
pub mod results;
mod selection;
mod sources;
mod test_script;
pub mod toolchains;
pub mod tools;
mod trace;
pub mod versions;

pub use affected::AffectedTests;
pub use environment::no_retry_variables;
pub use lint::Lint;
pub use part::{Part, is_subtest};
pub use plan::{detect, suites};
pub use plan_edits::is_declaration;
pub use registry::is_manifest;
pub use request_tests::{RequestOrigin, request_test};
pub use requirement::Requirement;
pub use selection::Selection;
pub use suite::{Build, Suite};
pub use test_script::TestScript;
pub use trace::Tracing;
pub use traits::package_manager::{Fetch, LockCheck};
