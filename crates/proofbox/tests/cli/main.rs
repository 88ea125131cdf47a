//! Drives the real binary, with real git, sandboxes, package managers and test runners.
#![allow(clippy::unwrap_used)]

mod agents;
mod boxes;
mod changes;
mod commands;
mod dependencies;
mod docker;
mod doors;
mod examples;
mod flaky;
mod go;
mod honesty;
mod http;
mod impact;
mod inbox;
mod js;
mod keys;
mod landing;
mod layers;
mod local;
mod mocks;
mod network;
mod probes;
mod python;
mod restricted;
mod runs;
mod rust;
mod sandbox;
mod secrets;
mod served;
mod services;
mod support;
mod surfaces;
mod tokens;
mod verdicts;
mod web;
