//! The queue of checks. A job has the id that its report will have, and a report can be recorded only once. So after a
//! crash, the next process can tell which jobs are done, and reruns the rest.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};

use proofbox_report::{Change, KeyName};
use proofbox_sandbox::Dirs;
use proofbox_store::{Lease, Progress};
use proofbox_workspace::SandboxChoice;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use utoipa::ToSchema;

use crate::Error;
use crate::database::{Database, from_json};

const MAX_STEPS: usize = 100;

/// A check that has no report yet.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Job {
    /// Its report will have the same.
    pub id: String,
    pub state: JobState,
    pub repository: String,
    pub source: String,
    pub message: Option<String>,
    pub proposer: Option<KeyName>,
    /// RFC 3339, in UTC.
    pub submitted: String,
    /// What it has turned to so far, oldest first.
    pub steps: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum JobState {
    Queued,
    Running,
}

/// A job as it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Task {
    pub job: Job,
    /// The id of the API key that requested the job. For a replay, that need not be the proposer.
    pub asker: Option<String>,
    pub work: Work,
    /// Keeps the change's objects from being pruned while no stored job refers to them.
    #[serde(skip)]
    pub lease: Option<Lease>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Work {
    /// Without a `choice`, the check uses the operator's settings at the time when it starts.
    Check {
        change: Change,
        must_fix: Vec<String>,
        #[serde(default)]
        quick: bool,
        choice: Option<SandboxChoice>,
        /// The length of the audit log when the check was requested.
        #[serde(default)]
        decisions_seen: Option<i64>,
    },
    Replay {
        of: String,
        on_tip: bool,
    },
    /// `wanted` is the pull request's head and target branch when the webhook arrived.
    Pull {
        number: u64,
        #[serde(default)]
        queue_branch: Option<String>,
        wanted: (proofbox_report::Oid, String),
    },
}

/// The changes that wait in a server's queue, whether or not the server is running.
pub fn queued_changes(dirs: &Dirs) -> Result<Vec<Change>, Error> {
    let Some(database) = Database::exists(dirs).then(|| Database::open(dirs)).transpose()? else {
        return Ok(Vec::new());
    };
    let database = database.get();
    let mut query = database.prepare("SELECT task FROM jobs WHERE ended IS NULL")?;
    let mut changes = Vec::new();
    for json in query.query_map([], |row| row.get::<_, String>(0))? {
        if let Work::Check { change, .. } = from_json::<Task>(&json?)?.work {
            changes.push(change);
        }
    }
    Ok(changes)
}

pub(crate) struct Entry {
    pub task: Task,
    pub status: watch::Sender<Job>,
    pub cancelled: AtomicBool,
    pub stopping: Arc<AtomicBool>,
}

#[derive(Default)]
pub(crate) struct Queue {
    pub state: Mutex<QueueState>,
    pub changed: Condvar,
}

#[derive(Default)]
pub(crate) struct QueueState {
    pub waiting: Vec<Arc<Entry>>,
    pub running: Vec<Arc<Entry>>,
    /// For each API key, the value of `starts` when its latest check started.
    served: HashMap<Option<String>, u64>,
    starts: u64,
}

impl QueueState {
    pub fn all(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.running.iter().chain(&self.waiting)
    }

    /// Starts a job of the least recently served API key, so that a key with many checks cannot starve the others.
    pub fn start_next(&mut self) -> Option<Arc<Entry>> {
        let last_served = |entry: &Entry| self.served.get(&entry.task.asker).copied();
        let (place, _) = self.waiting.iter().enumerate().min_by_key(|(_, entry)| last_served(entry))?;
        let entry = self.waiting.remove(place);
        self.starts += 1;
        self.served.insert(entry.task.asker.clone(), self.starts);
        self.running.push(Arc::clone(&entry));
        Some(entry)
    }
}

impl Progress for Entry {
    fn step(&self, doing: &str) {
        self.status.send_modify(|job| {
            job.steps.drain(..job.steps.len().saturating_sub(MAX_STEPS - 1));
            job.steps.push(doing.into());
        });
    }

    fn warn(&self, message: &str) {
        self.status.send_modify(|job| job.warnings.push(message.into()));
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::SeqCst) || self.stopping.load(Ordering::SeqCst)
    }
}
