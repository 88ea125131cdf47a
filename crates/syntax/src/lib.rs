//! Reads source files: their syntax, symbols, assertions and secrets. Nothing here executes anything, or knows how a
//! project is built.

pub mod changed;
mod check;
mod conventions;
pub mod data;
mod execution;
pub mod harness;
pub mod highlight;
pub mod honesty;
pub mod import_graph;
mod language;
pub mod languages;
pub mod literals;
pub mod migrations;
pub mod mutants;
mod nodes;
pub mod outline;
mod parsed;
pub mod path;
pub mod pattern;
pub mod renames;
pub mod secrets;
mod signatures;
pub mod symbols;
mod tokens;
mod tree;
pub mod yaml;

pub use check::check;
pub use language::Language;
pub use languages::{is_interpreted, is_source};
pub use parsed::PARSER_STACK_BYTES;
