//! The review of a change in which the other stages found nothing that fails. The reviewer may look, use boxes and
//! hand in reproductions. Only what proofbox then observes for itself reaches the judge.

pub(crate) mod context;
mod mutate;
mod recorded;
mod reproduce;
pub(crate) mod reproduction;
pub(crate) mod run;
pub(crate) mod session;
