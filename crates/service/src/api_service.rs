//! The state that all of a server's callers share.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use proofbox_sandbox::{Context, Dirs};
use proofbox_store::{Store, digest};

use crate::database::Database;
use crate::fit_cache::FitCache;
use crate::landers::Landers;
use crate::queue::Queue;
use crate::rate_limit::RateLimiter;
use crate::{EntryPoint, Error, Fault, Repository, Settings};

/// A killed server's children may hold its locks and its port for a moment.
pub const HANDOVER_TIMEOUT: Duration = Duration::from_secs(3);

pub struct ApiService {
    pub(crate) dirs: Dirs,
    pub(crate) settings: Settings,
    pub(crate) database: Database,
    pub(crate) queue: Queue,
    pub(crate) landers: Landers,
    pub(crate) fits: FitCache,
    pub(crate) rate_limit: RateLimiter,
    /// Once it is set, work ends and nothing more is recorded: a signal may have reached the sandboxes too.
    pub stopping: Arc<AtomicBool>,
    /// The number of running commands, and other work that bypasses the queue.
    pub(crate) busy: AtomicUsize,
    /// Requests with an idempotency key that are being answered.
    pub(crate) answering: Mutex<BTreeSet<(String, String)>>,
    pub(crate) deciding: Mutex<()>,
    pub(crate) taking_webhook: Mutex<()>,
    pub(crate) _locks: Vec<File>,
}

impl ApiService {
    /// Starts the workers. A network server also resumes the checks that its predecessor left queued.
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
            landers: Landers::default(),
            fits: FitCache::default(),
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

    pub(crate) fn store(&self, repository: &str) -> Result<Store, Error> {
        let found = self.repositories().iter().find(|one| one.path == repository);
        let found = found.ok_or_else(|| Fault::Missing.because("that repository is not served here"))?;
        Store::open(&self.dirs, &found.work_tree).map_err(|error| Fault::Machine.because(error.to_string()))
    }
}

/// Locks a repository for this server, because two servers would both resume its queued checks.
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
