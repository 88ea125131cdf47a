//! One module for each command.

pub mod check;
pub mod demo;
pub mod diff;
pub mod doctor;
pub mod init;
pub mod list;
pub mod run;
pub mod show;

use std::path::PathBuf;

use proofbox_gate::{Records, repository_of};
use proofbox_model::Report;
use proofbox_sandbox::Dirs;

use crate::failure::Failure;

/// How sandboxes are made. It is never chosen for the user.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Mode {
    /// This machine's kernel and toolchains
    #[default]
    Native,
}

fn current_folder() -> Result<PathBuf, Failure> {
    std::env::current_dir().map_err(|cause| {
        Failure::input(format!("cannot tell the current folder: {cause}; change into one that exists"))
    })
}

fn stored_report(dirs: &Dirs, id: &str) -> Result<Report, Failure> {
    Ok(Records::open(dirs)?.find(id, repository_of(&current_folder()?).as_deref())?)
}
