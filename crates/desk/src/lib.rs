//! Stands between the gate and callers who are not its operator. MCP, HTTP and the inbox only translate: what a
//! caller may see and do, on which base, how often and in which order, is decided here for all of them.

mod boxes;
mod checks;
mod commands;
mod decisions;
mod error;
mod hands;
pub mod inbox;
mod keys;
mod ledger;
mod pace;
mod pulls;
mod queue;
mod repeats;
mod turns;
mod visit;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub use boxes::{BoxFile, BoxView, FileWrite, NewBox};
pub use checks::{CheckPage, CheckSummary, Search, Standing, Submission};
pub use commands::{Computation, Computed, Executed, Execution};
pub use decisions::{Landing, LandingState, Review, listing};
pub use error::{Error, Fault};
pub use hands::{Thing, pass_on_hands};
pub use keys::{Key, Keys, NewKey, Quota, Scope};
use ledger::Ledger;
use pace::Pace;
use proofbox_gate::{Choice, Gate, digest};
use proofbox_model::Report;
pub use proofbox_model::{brief, decision_in_words};
use proofbox_sandbox::{Context, Dirs};
pub use pulls::Pulls;
use queue::Queue;
pub use queue::{Job, JobState, queued_changes};
pub use repeats::Repeat;
pub use turns::Turn;
pub use visit::{Me, Visit};

pub const DEFAULT_QUEUE: usize = 256;
/// A killed server's children may hold its locks and its port for a moment.
pub const HANDOVER_PATIENCE: Duration = Duration::from_secs(3);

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
        let gate = Gate::open(dirs, folder)?;
        let path = gate.repository();
        let own = Path::new(&path).file_name().unwrap_or_default().to_string_lossy();
        let name = name.unwrap_or(own.trim_end_matches(".git")).into();
        Ok(Self { name, work_tree: gate.root().into(), path })
    }
}

/// Where the callers are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Door {
    /// In the checkout: they may name its work tree.
    Checkout,
    /// Behind a folder, which holds their requests until they are answered.
    Folder,
    /// On the network: what they were promised outlives this process.
    Network,
}

type OnFailure = dyn Fn(&Job, &Error) + Send + Sync;

pub struct Settings {
    pub door: Door,
    pub repositories: Vec<Repository>,
    /// Callers may name a base outside the target's history, and so write their own policy.
    pub any_base: bool,
    pub choice: Choice,
    pub workers: usize,
    /// How many checks may wait.
    pub queue: usize,
    pub pulls: Option<Pulls>,
    pub on_report: Box<dyn Fn(&Report) + Send + Sync>,
    /// Hears of a job that has no report, or whose report could not be posted.
    pub on_failure: Box<OnFailure>,
}

impl Settings {
    pub fn new(door: Door, repositories: Vec<Repository>) -> Self {
        // A check runs both sides at once.
        let workers = std::thread::available_parallelism().map_or(0, |cores| cores.get() / 2).max(2);
        Self {
            door,
            repositories,
            any_base: false,
            choice: Choice::default(),
            workers,
            queue: DEFAULT_QUEUE,
            pulls: None,
            on_report: Box::new(|_| ()),
            on_failure: Box::new(|_, _| ()),
        }
    }
}

pub struct Desk {
    dirs: Dirs,
    settings: Settings,
    ledger: Ledger,
    queue: Queue,
    pace: Pace,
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

impl Desk {
    /// Starts the workers. A server's desk takes up the checks that the last one left.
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
        let served = all.iter().filter(|_| settings.door == Door::Network);
        let desk = Arc::new(Self {
            _locks: served.map(|repository| claim(dirs, repository)).collect::<Result<_, _>>()?,
            dirs: dirs.clone(),
            settings,
            ledger: Ledger::open(dirs)?,
            queue: Queue::default(),
            pace: Pace::default(),
            stopping: Arc::default(),
            busy: AtomicUsize::new(0),
            answering: Mutex::default(),
            deciding: Mutex::default(),
            taking_webhook: Mutex::default(),
        });
        desk.start_queue()?;
        Ok(desk)
    }

    pub fn door(&self) -> Door {
        self.settings.door
    }

    pub fn repositories(&self) -> &[Repository] {
        &self.settings.repositories
    }

    fn gate(&self, repository: &str) -> Result<Gate, Error> {
        let found = self.repositories().iter().find(|one| one.path == repository);
        let found = found.ok_or_else(|| Fault::Missing.because("that repository is not served here"))?;
        Gate::open(&self.dirs, &found.work_tree).map_err(|error| Fault::Machine.because(error.to_string()))
    }
}

/// Two servers would both take up a repository's waiting checks.
fn claim(dirs: &Dirs, repository: &Repository) -> Result<File, Error> {
    let name = format!("{}.lock", digest::short(&repository.path));
    let lock = File::create(Dirs::make(dirs.data.join("servers"))?.join(name)).doing("create a lock")?;
    let began = Instant::now();
    while lock.try_lock().is_err() {
        if began.elapsed() > HANDOVER_PATIENCE {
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
