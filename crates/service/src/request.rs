//! One authenticated request, and its caller's permissions.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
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
        Ok(self.service.store(&self.repository(repository)?.path)?.acting_as(self.actor()))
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
