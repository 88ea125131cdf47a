//! Reads what a repository says about how it is checked: CI workflows, compose files and the tasks that they call.
//!
//! Nothing is run merely because a workflow names it. Each ecosystem recognises the commands that install, build, lint
//! and test, and every other command is left out.

pub(crate) mod command;
mod compose;
pub(crate) mod declarations;
pub(crate) mod declared;
mod dotenv;
mod expression;
mod general;
mod github;
mod gitlab;
mod images;
mod job;
mod matrix;
mod preparation;
mod recognise;
mod script;
mod selection;
mod servers;
mod variables;
