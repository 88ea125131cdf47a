//! What earlier programs defined, kept under a name.

use std::fs::{self, File};
use std::path::PathBuf;

use proofbox_sandbox::boxes::BoxStore;
use proofbox_sandbox::{Context, Dirs, Error};
use serde::{Deserialize, Serialize};

use crate::Program;

const VERSION: u32 = 1;

/// Only the worker interprets the contents.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct State {
    version: u32,
    /// The interpreter's memory, in Base64. Only the same release of the interpreter can load it.
    pub memory: Option<String>,
    /// Programs are deterministic given their inputs, so another release rebuilds the state by running these again.
    pub programs: Vec<Program>,
}

/// A stored state, locked so that no other program runs on it meanwhile.
pub(crate) struct StateFile {
    file: PathBuf,
    _lock: File,
}

impl StateFile {
    pub fn lock(dirs: &Dirs, name: &str) -> Result<Self, Error> {
        if !BoxStore::is_name(name) {
            return Err(Error::new(
                format!("{name:?} cannot name a state"),
                "use up to 64 small letters, digits, `-`, `_` and `.`",
            ));
        }
        let folder = Dirs::make(dirs.data.join("python"))?;
        let lock = File::create(folder.join(format!(".{name}.lock"))).doing("create a lock")?;
        lock.lock().doing("take a lock")?;
        Ok(Self { file: folder.join(format!("{name}.json")), _lock: lock })
    }

    pub fn read(&self) -> Result<State, Error> {
        if !self.file.exists() {
            return Ok(State { version: VERSION, memory: None, programs: Vec::new() });
        }
        let state = serde_json::from_slice::<State>(&fs::read(&self.file).doing("read the state")?).ok();
        state.filter(|state| state.version <= VERSION).ok_or_else(|| {
            Error::new(
                format!("{} is damaged, or from a newer proofbox", self.file.display()),
                "upgrade, or start again with --fresh",
            )
        })
    }

    pub fn write(&self, state: &State) -> Result<(), Error> {
        proofbox_disk::replace(&self.file, &serde_json::to_vec(state).doing("keep the state")?).doing("keep the state")
    }

    pub fn remove(&self) -> Result<bool, Error> {
        self.file
            .exists()
            .then(|| fs::remove_file(&self.file))
            .transpose()
            .map(|removed| removed.is_some())
            .doing("remove the state")
    }
}
