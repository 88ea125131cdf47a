//! One authenticated request, and its caller's permissions.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use proofbox_boxes::Start;
use proofbox_report::{KeyName, Oid};
use proofbox_store::{Progress, Store};
use serde::Serialize;
use tokio::sync::watch;
use utoipa::ToSchema;

use crate::error::validate_text;
use crate::{ApiService, EntryPoint, Error, Fault, Key, Repository, Scope, locked};

const MAX_AT_ONCE: usize = 32;
/// The scopes of a caller when `proofbox mcp` or `proofbox inbox` is started without a key.
const WITHOUT_A_KEY: [Scope; 3] = [Scope::Read, Scope::Check, Scope::Exec];

pub struct AuthorizedRequest {
    pub(crate) service: Arc<ApiService>,
    pub(crate) key: Option<Key>,
    /// The worktree that a caller in the checkout works in, if it has said so.
    work_tree: OnceLock<PathBuf>,
    has_left: AtomicBool,
    step: watch::Sender<String>,
    warnings: Mutex<Vec<String>>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Me {
    pub key: Option<Key>,
    /// Those that are served here, and that the key holds for.
    pub repositories: Vec<Repository>,
}

/// A slot for concurrent work that bypasses the queue.
pub(crate) struct Permit<'a>(&'a AtomicUsize);

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

impl ApiService {
    /// Authenticates a request. This happens on every request, so that a revocation takes effect at once.
    pub fn admit(self: &Arc<Self>, secret: Option<&str>) -> Result<AuthorizedRequest, Error> {
        if secret.is_none() && self.settings.entry_point == EntryPoint::Network {
            let why = "no key was given; send `Authorization: Bearer KEY`, with one from `proofbox key create`";
            return Err(Fault::Unauthenticated.because(why));
        }
        let key = secret.map(|secret| self.database.admit(secret)).transpose()?;
        if let Some(key) = key.as_ref().filter(|_| self.settings.entry_point == EntryPoint::Network) {
            self.rate_limit.count(&key.id, Instant::now())?;
        }
        Ok(AuthorizedRequest {
            service: Arc::clone(self),
            key,
            work_tree: OnceLock::new(),
            has_left: AtomicBool::new(false),
            step: watch::Sender::default(),
            warnings: Mutex::default(),
        })
    }
}

impl AuthorizedRequest {
    pub fn me(&self) -> Me {
        Me { key: self.key.clone(), repositories: self.repositories().cloned().collect() }
    }

    /// The scope `approve` implies `read`.
    pub fn has(&self, scope: Scope) -> bool {
        let scopes = self.key.as_ref().map_or(&WITHOUT_A_KEY[..], |key| &key.scopes);
        scopes.contains(&scope) || (scope == Scope::Read && scopes.contains(&Scope::Approve))
    }

    /// Fails unless the caller has at least one of the scopes.
    pub fn needs(&self, scopes: &[Scope]) -> Result<(), Error> {
        let wanted = || scopes.iter().map(Scope::to_string).collect::<Vec<_>>().join(" or ");
        let lacks = || Fault::Forbidden.because(format!("this needs a key with the scope {}", wanted()));
        scopes.iter().any(|scope| self.has(*scope)).then_some(()).ok_or_else(lacks)
    }

    /// Marks the caller as disconnected. Its commands are killed, but a queued check continues.
    pub fn leave(&self) {
        self.has_left.store(true, Ordering::SeqCst);
    }

    pub fn steps(&self) -> watch::Receiver<String> {
        self.step.subscribe()
    }

    pub fn key_id(&self) -> Option<&str> {
        self.key.as_ref().map(|key| key.id.as_str())
    }

    pub(crate) fn actor(&self) -> Option<KeyName> {
        self.key.as_ref().map(Key::in_records)
    }

    pub(crate) fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.warnings))
    }

    pub(crate) fn repositories(&self) -> impl Iterator<Item = &Repository> {
        let listed = self.key.as_ref().map_or(&[][..], |key| &key.repositories);
        self.service.repositories().iter().filter(move |one| listed.is_empty() || listed.contains(&one.path))
    }

    /// The name may be left out if there is only one to choose.
    pub(crate) fn repository(&self, name: Option<&str>) -> Result<&Repository, Error> {
        let all: Vec<&Repository> = self.repositories().collect();
        let names = || all.iter().map(|one| one.name.as_str()).collect::<Vec<_>>().join(", ");
        match (name, &all[..]) {
            (_, []) => Err(Fault::Forbidden.because("this key holds for none of the repositories here; use another")),
            (None, [only]) => Ok(only),
            (None, _) => Err(Fault::Input.because(format!("set `repository` to one of {}", names()))),
            (Some(name), _) => all.iter().copied().find(|one| one.name == name || one.path == name).ok_or_else(|| {
                Fault::Missing.because(format!("there is no repository {name:?} for this key; there is {}", names()))
            }),
        }
    }

    pub(crate) fn store(&self, scopes: &[Scope], repository: Option<&str>) -> Result<Store, Error> {
        self.needs(scopes)?;
        let served = self.repository(repository)?;
        let store = match self.work_tree.get() {
            Some(folder) => Store::open(&self.service.dirs, folder)?,
            None => self.service.store(&served.path)?,
        };
        Ok(store.acting_as(self.actor()))
    }

    /// Has the request use the worktree that holds the `named` folder, or else the first of the client's `roots` that is
    /// in this repository, or else the folder in which the service started. Returns the top of that worktree.
    pub fn work_in(&self, named: Option<&Path>, roots: &[PathBuf]) -> Result<PathBuf, Error> {
        if self.service.settings.entry_point != EntryPoint::Checkout {
            return Err(Fault::Input.because("only a caller in the checkout has a work tree; leave `folder` out"));
        }
        let served = self.repository(None)?;
        let top_of = |folder: &Path| {
            let found = Repository::open(&self.service.dirs, None, folder).ok();
            found.filter(|found| found.path == served.path).map(|found| found.work_tree)
        };
        let current = roots.iter().find_map(|root| top_of(root)).unwrap_or_else(|| served.work_tree.clone());
        let chosen = match named {
            Some(named) => top_of(&current.join(named)).ok_or_else(|| {
                let (named, repository) = (named.display(), &served.path);
                Fault::Input
                    .because(format!("{named} is in no worktree of {repository}; `git worktree list` shows them"))
            })?,
            None => current,
        };
        Ok(self.work_tree.get_or_init(|| chosen).clone())
    }

    /// Refuses a base outside the target's history, because the base determines the policy.
    pub(crate) fn validate_base(&self, store: &Store, base: &Oid) -> Result<(), Error> {
        if self.service.settings.any_base || store.is_in_history(base)? {
            return Ok(());
        }
        let (branch, tip) = store.target()?;
        Err(Fault::Input.because(format!(
            "the base {} is not in the history of {branch}; use one that is, such as {}, or have the operator add --any-base",
            base.short(),
            tip.short()
        )))
    }

    pub(crate) fn named_base(&self, store: &Store, revision: &str) -> Result<Oid, Error> {
        validate_text("`base`", revision, 255)?;
        let base = store.commit(revision)?;
        self.validate_base(store, &base).map(|()| base)
    }

    /// The files for a run or a new box.
    pub(crate) fn start(&self, store: &Store, base: Option<&str>) -> Result<Start, Error> {
        Ok(match base {
            Some(revision) => Start::Commit(self.named_base(store, revision)?.to_string()),
            None if self.service.settings.entry_point == EntryPoint::Checkout => {
                Start::WorkTree(Some(store.fork_point()?))
            }
            None => Start::Commit(store.target()?.1.to_string()),
        })
    }

    pub(crate) fn permit(&self) -> Result<Permit<'_>, Error> {
        let (taken, permit) = (self.service.busy.fetch_add(1, Ordering::SeqCst), Permit(&self.service.busy));
        let why = || format!("{MAX_AT_ONCE} commands are running already; try again when one has ended");
        (taken < MAX_AT_ONCE).then_some(permit).ok_or_else(|| Fault::Busy(Duration::from_secs(2)).because(why()))
    }

    /// A permit that counts against the key's quota.
    pub(crate) fn metered_permit(&self) -> Result<Permit<'_>, Error> {
        let permit = self.permit()?;
        if let Some(key) = self.key.as_ref().filter(|key| key.quota.is_some()) {
            let mut database = self.service.database.get();
            let spending = database.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
            key.spend(&spending)?;
            spending.commit()?;
        }
        Ok(permit)
    }
}

impl Progress for AuthorizedRequest {
    fn step(&self, doing: &str) {
        self.step.send_replace(doing.into());
    }

    fn warn(&self, message: &str) {
        locked(&self.warnings).push(message.into());
    }

    fn is_cancelled(&self) -> bool {
        self.has_left.load(Ordering::SeqCst) || self.service.stopping.load(Ordering::SeqCst)
    }
}
