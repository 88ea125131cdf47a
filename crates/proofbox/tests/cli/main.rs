//! Drives the real binary, with real git, sandboxes, package managers and test runners.
#![allow(clippy::unwrap_used)]

mod changes;
mod commands;
mod go;
mod js;
mod layers;
mod network;
mod python;
mod rust;
mod sandbox;
mod support;
mod verdicts;
