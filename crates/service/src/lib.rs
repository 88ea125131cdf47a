//! Serves callers who are not the operator. MCP, HTTP and the inbox only translate: what a
//! caller may see and do, on which base, how often and in which order, is decided here for all of them.

mod boxes;
mod checks;
mod commands;
mod contributors;
mod database;
mod decisions;
mod error;
mod idempotency;
pub mod inbox;
mod keys;
mod pulls;
mod queue;
mod rate_limit;
mod request;
mod stop_hook;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use database::Database;
use proofbox_report::Report;
use proofbox_sandbox::{Context, Dirs};
use proofbox_store::{Store, digest};
use proofbox_workspace::SandboxChoice;
use queue::Queue;
use rate_limit::RateLimiter;

pub use boxes::{BoxFile, BoxView, FileWrite, NewBox};
pub use checks::{CheckPage, CheckStatus, CheckSummary, Search, Submission};
pub use commands::{Computation, Computed, Executed, Execution};
pub use contributors::{Contribution, pass_on_contributors};
pub use decisions::{Landing, LandingState, Review, listing};
pub use error::{Error, Fault};
pub use idempotency::IdempotencyKey;
pub use keys::{Key, Keys, NewKey, Quota, Scope};
pub use pulls::Pulls;
pub use queue::{Job, JobState, queued_changes};
pub use request::{AuthorizedRequest, Me};
pub use stop_hook::StopDecision;

pub const DEFAULT_QUEUE: usize = 256;
/// A killed server's children may hold its locks and its port for a moment.
pub const HANDOVER_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, serde::Serialize, utoipa::ToSchema)]
pub struct Repository {
    /// What requests call it.
    pub name: String,
    /// As reports and keys name it.
    pub path: String,
    #[serde(skip)]
    work_tree: PathBuf,
}

impl Repository {
    /// Unless a name is given, it has its folder's.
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

/// Where the callers are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryPoint {
    /// In the checkout: they may name its work tree.
    Checkout,
    /// Behind a folder, which holds their requests until they are answered.
    Folder,
    /// On the network: what they were promised outlives this process.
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
    /// Hears of a job that has no report, or whose report could not be posted.
    pub on_failure: Box<OnFailure>,
}

impl Settings {
    pub fn new(entry_point: EntryPoint, repositories: Vec<Repository>) -> Self {
        // A check runs both sides at once.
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

pub struct ApiService {
    dirs: Dirs,
    settings: Settings,
    database: Database,
    queue: Queue,
    rate_limit: RateLimiter,
    /// Once it is set, work ends and nothing more is recorded: a signal may have reached the sandboxes too.
    pub stopping: Arc<AtomicBool>,
    /// Commands, and other work that does not go through the queue.
    busy: AtomicUsize,
    /// Requests with an idempotency key that are being answered.
    answering: Mutex<BTreeSet<(String, String)>>,
    deciding: Mutex<()>,
    taking_webhook: Mutex<()>,
    _locks: Vec<File>,
}

impl ApiService {
    /// Starts the workers. A server takes up the checks that the last one left.
    pub fn open(dirs: &Dirs, settings: Settings) -> Result<Arc<Self>, Error> {
        let all = &settings.repositories;
        for (place, one) in all.iter().enumerate() {
            if all[..place].iter().any(|other| other.path == one.path) {
                return Err(Fault::Input.because(format!("{} is named twice; keep one", one.path)));
            } else if all[..place].iter().any(|other| other.name == one.name) {
                let why = format!("two repositories are called {}; name one, as in --repository NAME=PATH", one.name);
                return Err(Fault::Input.because(why));
            }
        }
        let served = all.iter().filter(|_| settings.entry_point == EntryPoint::Network);
        let service = Arc::new(Self {
            _locks: served.map(|repository| claim(dirs, repository)).collect::<Result<_, _>>()?,
            dirs: dirs.clone(),
            settings,
            database: Database::open(dirs)?,
            queue: Queue::default(),
            rate_limit: RateLimiter::default(),
            stopping: Arc::default(),
            busy: AtomicUsize::new(0),
            answering: Mutex::default(),
            deciding: Mutex::default(),
            taking_webhook: Mutex::default(),
        });
        service.start_queue()?;
        Ok(service)
    }

    pub fn entry_point(&self) -> EntryPoint {
        self.settings.entry_point
    }

    pub fn repositories(&self) -> &[Repository] {
        &self.settings.repositories
    }

    fn store(&self, repository: &str) -> Result<Store, Error> {
        let found = self.repositories().iter().find(|one| one.path == repository);
        let found = found.ok_or_else(|| Fault::Missing.because("that repository is not served here"))?;
        Store::open(&self.dirs, &found.work_tree).map_err(|error| Fault::Machine.because(error.to_string()))
    }
}

/// Two servers would both take up a repository's waiting checks.
fn claim(dirs: &Dirs, repository: &Repository) -> Result<File, Error> {
    let name = format!("{}.lock", digest::short(&repository.path));
    let lock = File::create(Dirs::make(dirs.data.join("servers"))?.join(name)).doing("create a lock")?;
    let began = Instant::now();
    while lock.try_lock().is_err() {
        if began.elapsed() > HANDOVER_TIMEOUT {
            let why = format!("another `proofbox serve` has {}; use that one, or stop it first", repository.path);
            return Err(Fault::Conflict.because(why));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(lock)
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
