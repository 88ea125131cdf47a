//! Takes a change through the stages in order, has the judge decide, and keeps the record. Entry points call this
//! crate, and hold no logic of their own.

mod access;
mod bench;
mod boxes;
mod check;
mod compare;
mod decide;
mod digest;
mod environment;
mod error;
mod evidence;
mod impact;
mod init;
mod records;
mod replay;
mod report;
mod runs;
mod shuffle;
mod side;
mod stages;
mod token;
mod warm;

use std::path::Path;

pub use access::{Access, grants};
pub use boxes::{BoxCommand, BoxInfo, BoxSettings};
pub use check::{CheckRequest, Progress};
pub use compare::{Attempt, Comparison, compare};
pub use decide::{Approval, Readiness};
pub use environment::Choice;
pub use error::Error;
pub use evidence::{EvidenceStore, scrubbed};
use proofbox_git::{Repository, Store};
pub use proofbox_git::{Request, Source};
use proofbox_sandbox::{Dirs, Operator, TempFolder};
pub use records::{Recorded, Records};
pub use runs::{Finished, Prepared, RunRequest};
pub use shuffle::{Shuffled, Victim};
pub use token::{Claims, PublicKey};

/// The gate of one repository.
pub struct Gate {
    dirs: Dirs,
    operator: Operator,
    /// Names the repository among proofbox's own folders.
    key: String,
    store: Store,
    evidence: EvidenceStore,
    _scratch: TempFolder,
}

impl Gate {
    /// Opens the gate of the repository that holds `folder`.
    pub fn open(dirs: &Dirs, folder: &Path) -> Result<Self, Error> {
        let repository = Repository::discover(folder)?;
        let operator = Operator::load(dirs).map_err(|wrong| Error::Input(format!("{wrong}; {}", wrong.remedy)))?;
        let key = digest::short(&repository.common.as_os_str().as_encoded_bytes());
        let scratch = TempFolder::new(dirs)?;
        let store = Store::open(repository, Dirs::make(dirs.data.join("git").join(&key))?, scratch.path())?;
        Ok(Self { dirs: dirs.clone(), operator, key, store, evidence: EvidenceStore::new(dirs), _scratch: scratch })
    }
}

/// The root of the repository that holds `folder`, as reports name it.
pub fn repository_of(folder: &Path) -> Option<String> {
    Repository::discover(folder).ok().map(|repository| report::repository_name(&repository))
}
