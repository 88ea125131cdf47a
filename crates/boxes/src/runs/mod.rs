//! A command in a box of its own, so that its inputs can be recorded and what it changed can be checked.

mod globs;
mod record;
mod replay;
pub(crate) mod run;
mod tee;
