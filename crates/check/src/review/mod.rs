//! Reviews a change that no other stage failed. The reviewer may read the change, use boxes and submit reproductions.
//! Only what proofbox then observes for itself reaches the judge.

pub(crate) mod context;
mod mutate;
mod recorded;
mod reproduce;
pub(crate) mod reproduction;
pub(crate) mod run;
pub(crate) mod session;
