//! One module for each command.

pub mod approve;
pub mod audit;
pub mod boxes;
pub mod check;
pub mod compare;
pub mod demo;
pub mod diff;
pub mod doctor;
pub mod export;
mod flags;
pub mod impact;
pub mod init;
pub mod key;
pub mod list;
pub mod reject;
pub mod replay;
pub mod run;
pub mod show;
pub mod shuffle;
pub mod verify;

use std::io::Read;
use std::path::{Path, PathBuf};

use proofbox_gate::{Gate, Recorded, Records, repository_of};
use proofbox_model::Report;
use proofbox_sandbox::Dirs;

use crate::failure::Failure;

fn current_folder() -> Result<PathBuf, Failure> {
    std::env::current_dir().map_err(|cause| {
        Failure::input(format!("cannot tell the current folder: {cause}; change into one that exists"))
    })
}

fn stored_report(dirs: &Dirs, id: &str) -> Result<Report, Failure> {
    Ok(Records::open(dirs)?.find(id, repository_of(&current_folder()?).as_deref())?)
}

fn stored_record(dirs: &Dirs, id: &str) -> Result<Recorded, Failure> {
    Ok(Records::open(dirs)?.find_any(id, repository_of(&current_folder()?).as_deref())?)
}

fn gate_here() -> Result<Gate, Failure> {
    Ok(Gate::open(&Dirs::from_environment()?, &current_folder()?)?)
}

fn gate_of(dirs: &Dirs, repository: &str) -> Result<Gate, Failure> {
    let folder = Path::new(repository);
    if !folder.exists() {
        return Err(Failure::input(format!(
            "the repository {repository} is gone or was moved; check the change again where it is now"
        )));
    }
    Ok(Gate::open(dirs, folder)?)
}

fn read_input(file: &Path) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    let read = if file == "-" { std::io::stdin().read_to_end(&mut bytes).map(|_| bytes) } else { std::fs::read(file) };
    read.map_err(|cause| {
        Failure::input(format!("cannot read {}: {cause}; name a file, or - for standard input", file.display()))
    })
}
