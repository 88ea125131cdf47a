//! One module for each command.

pub mod approve;
pub mod audit;
pub mod backtest;
pub mod boxes;
pub mod check;
pub mod compare;
pub mod demo;
pub mod diff;
pub mod doctor;
mod drive;
pub mod explain;
pub mod export;
pub mod fix;
mod flags;
pub mod forget;
pub mod gc;
pub mod hook;
pub mod impact;
pub mod init;
pub mod key;
pub mod list;
pub mod manual;
pub mod measure;
mod models;
mod outputs;
pub mod pr;
pub mod preview;
pub mod queue;
pub mod reject;
pub mod replay;
pub mod run;
pub mod servers;
pub mod show;
pub mod shuffle;
pub mod verify;
pub mod withdraw;

use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use proofbox_page::Bundle;
use proofbox_report::Report;
use proofbox_report::units::{MIB, show_size};
use proofbox_sandbox::Dirs;
use proofbox_store::{PublicKey, Recorded, Records, Store, repository_of};

use crate::failure::Failure;
use crate::render::{self, BOLD};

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

fn store_here() -> Result<Store, Failure> {
    Ok(Store::open(&Dirs::from_environment()?, &current_folder()?)?)
}

fn store_of(dirs: &Dirs, repository: &str) -> Result<Store, Failure> {
    let folder = Path::new(repository);
    if !folder.exists() {
        return Err(Failure::input(format!(
            "the repository {repository} is gone or was moved; check the change again where it is now"
        )));
    }
    Ok(Store::open(dirs, folder)?)
}

fn read_input(file: &Path) -> Result<Vec<u8>, Failure> {
    read_start(file, u64::MAX)
}

/// Reads a patch or a proposal.
fn read_change(file: &Path) -> Result<Vec<u8>, Failure> {
    const MAX_BYTES: u64 = 256 * MIB;
    let too_large = || format!("the change has more than {}; commit it, and check the commit", show_size(MAX_BYTES));
    Some(read_start(file, MAX_BYTES + 1)?)
        .filter(|bytes| bytes.len() as u64 <= MAX_BYTES)
        .ok_or_else(|| Failure::input(too_large()))
}

fn read_start(file: &Path, max: u64) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    let mut fill = |from: &mut dyn Read| from.take(max).read_to_end(&mut bytes);
    let read = if file == "-" {
        fill(&mut std::io::stdin())
    } else {
        std::fs::File::open(file).and_then(|mut file| fill(&mut file))
    };
    read.map(|_| bytes).map_err(|cause| {
        Failure::input(format!("cannot read {}: {cause}; name a file, or - for standard input", file.display()))
    })
}

/// An exported check, if `name` is that of a file.
fn exported(name: &str) -> Result<Option<Bundle>, Failure> {
    let is_id = name.bytes().all(|byte| byte.is_ascii_hexdigit()) || name.starts_with("last") && !name.contains('.');
    if is_id || !(Path::new(name).is_file() || name.ends_with(".html")) {
        return Ok(None);
    }
    let file = read_input(name.as_ref())?;
    let bundle = Bundle::read(&file).map_err(|why| Failure::input(format!("cannot use {name}: {why}")))?;
    if !Bundle::is_sealed_by(&file, &PublicKey::of_this_machine(&Dirs::from_environment()?)?) {
        render::warn(
            "this machine did not sign this file; `proofbox verify FILE --key KEY` says whether to believe it",
        );
    }
    Ok(Some(bundle))
}

fn answer(question: &str) -> String {
    render::print(&format!("\n{BOLD}{question}{BOLD:#} "));
    std::io::stdin().lock().lines().next().and_then(Result::ok).unwrap_or_default().trim().to_lowercase()
}

fn agrees(question: &str) -> bool {
    matches!(answer(&format!("{question} [y/N]")).as_str(), "y" | "yes")
}

fn is_on_path(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).is_file())
}
