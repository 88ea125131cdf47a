//! Opens what proofbox keeps for one repository.

use std::path::Path;
use std::sync::Arc;

use proofbox_git::{GitStore, Repository};
use proofbox_report::KeyName;
use proofbox_sandbox::{Dirs, Operator, TempFolder};

use crate::digest;
use crate::error::Error;
use crate::evidence::EvidenceStore;
use crate::records::database::Records;

pub struct Store {
    pub dirs: Dirs,
    pub operator: Operator,
    /// Names the repository among proofbox's own folders.
    pub key: String,
    pub git: GitStore,
    pub evidence: EvidenceStore,
    /// The API key that is recorded as proposing and deciding, in place of the operator.
    pub actor: Option<KeyName>,
    scratch: Lease,
}

/// While a lease exists, nothing stored since its store was opened is pruned, even if no record refers to it yet.
#[derive(Clone, Debug)]
pub struct Lease(Arc<TempFolder>);

impl Store {
    /// Opens the store of the repository that holds `folder`.
    pub fn open(dirs: &Dirs, folder: &Path) -> Result<Self, Error> {
        let repository = Repository::discover(folder)?;
        let operator = Operator::load(dirs).map_err(|wrong| Error::Input(format!("{wrong}; {}", wrong.remedy)))?;
        let key = digest::short(&repository.common.as_os_str().as_encoded_bytes());
        let scratch = Lease(Arc::new(TempFolder::marking_start(dirs)?));
        let (objects, memos) = (Dirs::make(dirs.data.join("git").join(&key))?, dirs.cache.join("trees-1").join(&key));
        let git = GitStore::open(repository, objects, scratch.0.path(), memos)?;
        let evidence = EvidenceStore::new(dirs);
        Ok(Self { dirs: dirs.clone(), operator, key, git, evidence, actor: None, scratch })
    }

    /// Records name this key as the one that proposed or decided.
    pub fn acting_as(self, actor: Option<KeyName>) -> Self {
        Self { actor, ..self }
    }

    pub fn lease(&self) -> Lease {
        self.scratch.clone()
    }

    pub fn records(&self) -> Result<Records, Error> {
        Records::open(&self.dirs)
    }

    /// The top of the work tree.
    pub fn root(&self) -> &Path {
        &self.git.repository.root
    }

    /// The repository's name in reports.
    pub fn repository(&self) -> String {
        repository_name(&self.git.repository)
    }
}

/// The path of the main checkout, because linked worktrees share their checks.
fn repository_name(repository: &Repository) -> String {
    let common = &repository.common;
    common.parent().filter(|_| common.ends_with(".git")).unwrap_or(common).to_string_lossy().into_owned()
}

/// The root of the repository that holds `folder`, as reports name it.
pub fn repository_of(folder: &Path) -> Option<String> {
    Repository::discover(folder).ok().map(|repository| repository_name(&repository))
}
