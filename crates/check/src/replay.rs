//! Repeats a check from what was recorded of it.

use proofbox_git::Source;
use proofbox_landing::{TipCheck, TipChecker};
use proofbox_report::Report;
use proofbox_store::{Error, Progress, Store};
use proofbox_workspace::SandboxChoice;

use crate::request::CheckRequest;
use crate::run::{CheckOptions, check_with};

/// With a `base`, the change is first merged onto it. Every test runs, and the base's cached results are not used. `id`
/// is an id that was assigned in advance.
pub fn replay(
    store: &Store,
    first: &Report,
    base: Option<String>,
    choice: &SandboxChoice,
    id: Option<&str>,
    progress: &dyn Progress,
) -> Result<Report, Error> {
    let mut request = CheckRequest::like(store, first, choice)?;
    request.change.base = base;
    let fixes = fixed_by(store, first)?;
    let options = CheckOptions { id, replays: Some(first), fixes: fixes.as_ref(), ..CheckOptions::default() };
    check_with(store, &request, &options, progress)
}

fn fixed_by(store: &Store, report: &Report) -> Result<Option<Report>, Error> {
    Ok(report.fixes.as_ref().map(|id| store.records()?.get(id)).transpose()?.flatten())
}

/// Makes the merge queue's checks, with the settings of the approved ones.
pub struct QueueChecker<'a> {
    pub store: &'a Store,
    pub choice: &'a SandboxChoice,
}

impl TipChecker for QueueChecker<'_> {
    fn check(&self, check: &TipCheck<'_>, progress: &dyn Progress) -> Result<Report, Error> {
        // A store remembers a failed read, which must not reach the other checks.
        let store = Store::open(&self.store.dirs, self.store.root())?;
        let mut request = CheckRequest::like(&store, check.approved, self.choice)?;
        request.change.source = Source::Recorded(check.change.clone());
        let fixes = fixed_by(&store, check.approved)?;
        let options = CheckOptions {
            id: Some(check.id),
            replays: Some(check.approved),
            fixes: fixes.as_ref(),
            is_base_pending: Some(check.is_base_pending),
            ..CheckOptions::default()
        };
        check_with(&store, &request, &options, progress)
    }
}
