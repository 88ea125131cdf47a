//! Takes a change through the stages in order, has the judge decide, and keeps the record. Entry points call this
//! crate, and hold no logic of their own.

mod access;
mod bases;
mod bench;
mod boxes;
mod check;
mod compare;
mod course;
pub mod database;
mod decide;
pub mod digest;
mod environment;
mod error;
mod evidence;
pub mod gc;
mod git_history;
mod impact;
mod init;
mod lab;
mod preview;
mod records;
mod replay;
mod report;
pub mod retention;
mod runs;
mod shuffle;
mod side;
mod stages;
mod staging;
mod token;
mod warm;

use std::path::Path;
use std::sync::Arc;

pub use access::{Access, grants};
pub use boxes::{BoxCommand, BoxEntry, BoxInfo, BoxSettings, Drive, Start, WRITE_FILE, Workroom};
pub use check::{CheckRequest, Progress, on_deep_stack};
pub use compare::{Attempt, Comparison, compare};
pub use decide::{Approval, Readiness};
pub use environment::Choice;
pub use error::Error;
pub use evidence::{EvidenceStore, scrubbed};
pub use lab::{Dossier, Examiner, Lab, PROVEN_TESTS, Reproduction};
pub use preview::PreviewRequest;
pub use proofbox_drive::{Driven, StepResult, attendant};
pub use proofbox_git::{Remote, Request, Source};
use proofbox_git::{Repository, Store};
use proofbox_model::KeyName;
use proofbox_sandbox::{Dirs, Operator, TempFolder};
pub use records::{Filter, Recorded, Records};
pub use report::now;
pub use runs::{Finished, Prepared, RunRequest};
pub use shuffle::{Shuffled, Victim};
pub use token::{Claims, PublicKey, seal};

/// The gate of one repository.
pub struct Gate {
    dirs: Dirs,
    operator: Operator,
    /// Names the repository among proofbox's own folders.
    key: String,
    store: Store,
    evidence: EvidenceStore,
    /// Proposes and decides in place of the operator.
    actor: Option<KeyName>,
    scratch: Lease,
}

/// While one exists, nothing that was stored since its gate was opened is pruned, though no record names it yet.
#[derive(Clone, Debug)]
pub struct Lease(Arc<TempFolder>);

impl Gate {
    /// Opens the gate of the repository that holds `folder`.
    pub fn open(dirs: &Dirs, folder: &Path) -> Result<Self, Error> {
        let repository = Repository::discover(folder)?;
        let operator = Operator::load(dirs).map_err(|wrong| Error::Input(format!("{wrong}; {}", wrong.remedy)))?;
        let key = digest::short(&repository.common.as_os_str().as_encoded_bytes());
        let scratch = Lease(Arc::new(TempFolder::marking_start(dirs)?));
        let (objects, memos) = (Dirs::make(dirs.data.join("git").join(&key))?, dirs.cache.join("trees-1").join(&key));
        let store = Store::open(repository, objects, scratch.0.path(), memos)?;
        let evidence = EvidenceStore::new(dirs);
        Ok(Self { dirs: dirs.clone(), operator, key, store, evidence, actor: None, scratch })
    }

    /// Records name this key as the one that proposed or decided.
    pub fn acting_as(self, actor: Option<KeyName>) -> Self {
        Self { actor, ..self }
    }

    pub fn lease(&self) -> Lease {
        self.scratch.clone()
    }

    /// The top of the work tree.
    pub fn root(&self) -> &Path {
        &self.store.repository.root
    }

    /// As reports name the repository.
    pub fn repository(&self) -> String {
        report::repository_name(&self.store.repository)
    }

    /// For those who fetch changes from elsewhere.
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn operator(&self) -> &Operator {
        &self.operator
    }

    /// The files that a check tested.
    pub fn sides(&self, report: &proofbox_model::Report) -> Result<[impl proofbox_model::Files; 2], Error> {
        Ok([self.store.tree(&self.store.tree_of(&report.base)?)?, self.store.tree(&report.tree)?])
    }
}

/// The root of the repository that holds `folder`, as reports name it.
pub fn repository_of(folder: &Path) -> Option<String> {
    Repository::discover(folder).ok().map(|repository| report::repository_name(&repository))
}
