//! The stages of a check. Each returns facts, and none says what they mean.

pub(crate) mod build;
mod callers;
pub(crate) mod calls;
pub(crate) mod changed_code;
pub(crate) mod declarations;
pub(crate) mod fixing;
pub(crate) mod history;
pub(crate) mod lint;
pub(crate) mod probe_evidence;
pub(crate) mod reading;
pub(crate) mod requests;
pub(crate) mod runtime;
pub(crate) mod setup;
pub(crate) mod suite;
pub(crate) mod syntax;
pub(crate) mod tests;
pub(crate) mod traced;
