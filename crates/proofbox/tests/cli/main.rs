//! Drives the real binary, with real git, sandboxes, package managers and test runners.
#![allow(clippy::unwrap_used)]

mod changes;
mod commands;
mod dependencies;
mod flaky;
mod go;
mod honesty;
mod impact;
mod js;
mod landing;
mod layers;
mod network;
mod python;
mod rust;
mod sandbox;
mod support;
mod tokens;
mod verdicts;
