//! The database of checks, recorded runs, flaky tests and decisions.

pub(crate) mod any;
mod audit;
mod checks;
pub(crate) mod database;
pub(crate) mod merge_queue;
pub(crate) mod page;
mod runs;
