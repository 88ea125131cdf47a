//! How the service is set up: its entry point, its repositories and its limits.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proofbox_check::Reviewer;
use proofbox_forge::Forge;
use proofbox_report::Report;
use proofbox_sandbox::Dirs;
use proofbox_store::Store;
use proofbox_workspace::SandboxChoice;

use crate::{Error, Fault, Job};

pub struct Pulls {
    pub secret: String,
    /// Keyed by the path of each served repository.
    pub forges: BTreeMap<String, Forge>,
    pub reviewer: Option<Box<dyn Reviewer + Send>>,
    /// The review page's public URL.
    pub page: Option<String>,
}

pub const DEFAULT_QUEUE: usize = 256;

#[derive(Clone, Debug, serde::Serialize, utoipa::ToSchema)]
pub struct Repository {
    /// What requests call it.
    pub name: String,
    /// As reports and keys name it.
    pub path: String,
    #[serde(skip)]
    pub(crate) work_tree: PathBuf,
}

impl Repository {
    /// The name defaults to that of the repository's folder.
    pub fn open(dirs: &Dirs, name: Option<&str>, folder: &Path) -> Result<Self, Error> {
        if !folder.is_dir() {
            return Err(Fault::Input.because(format!("{} is no folder; name that of a repository", folder.display())));
        }
        let store = Store::open(dirs, folder)?;
        let path = store.repository();
        let own = Path::new(&path).file_name().unwrap_or_default().to_string_lossy();
        let name = name.unwrap_or(own.trim_end_matches(".git")).into();
        Ok(Self { name, work_tree: store.root().into(), path })
    }
}

/// How callers reach the service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryPoint {
    /// Callers work in the checkout, and may use its work tree.
    Checkout,
    /// Callers write to an inbox folder, which holds their requests until they are answered.
    Folder,
    /// Callers are on the network. Their queued jobs survive a restart.
    Network,
}

type OnFailure = dyn Fn(&Job, &Error) + Send + Sync;

pub struct Settings {
    pub entry_point: EntryPoint,
    pub repositories: Vec<Repository>,
    /// Callers may name a base outside the target's history, and so write their own policy.
    pub any_base: bool,
    pub choice: SandboxChoice,
    pub workers: usize,
    /// How many checks may wait.
    pub queue: usize,
    pub pulls: Option<Pulls>,
    pub on_report: Box<dyn Fn(&Report) + Send + Sync>,
    /// Called for a job that has no report, or whose report could not be posted.
    pub on_failure: Box<OnFailure>,
}

impl Settings {
    pub fn new(entry_point: EntryPoint, repositories: Vec<Repository>) -> Self {
        // A check runs the base and the change concurrently.
        let workers = std::thread::available_parallelism().map_or(0, |cores| cores.get() / 2).max(2);
        Self {
            entry_point,
            repositories,
            any_base: false,
            choice: SandboxChoice::default(),
            workers,
            queue: DEFAULT_QUEUE,
            pulls: None,
            on_report: Box::new(|_| ()),
            on_failure: Box::new(|_, _| ()),
        }
    }
}
