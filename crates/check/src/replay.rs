//! Repeats a check from what was recorded of it.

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
    let fixes = first.fixes.as_ref().map(|id| store.records()?.get(id)).transpose()?.flatten();
    let options = CheckOptions { id, replays: Some(first), fixes: fixes.as_ref(), ..CheckOptions::default() };
    check_with(store, &request, &options, progress)
}
