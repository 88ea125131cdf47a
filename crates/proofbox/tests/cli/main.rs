//! Drives the real binary, with real git, sandboxes, package managers and test runners.
#![allow(clippy::unwrap_used)]

mod boxes;
mod changes;
mod commands;
mod dependencies;
mod docker;
mod flaky;
mod go;
mod honesty;
mod impact;
mod js;
mod landing;
mod layers;
mod local;
mod mocks;
mod network;
mod python;
mod restricted;
mod runs;
mod rust;
mod sandbox;
mod secrets;
mod support;
mod tokens;
mod verdicts;
mod web;
