//! What the stages of one check share.

use std::time::Duration;

use proofbox_workspace::{CommandRunner, SandboxChoice};

use crate::stages::changed_code::Instrumentation;
use crate::subject::Subject;

pub(crate) const PENDING_BASE_POLL_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub(crate) struct CheckContext<'a> {
    pub runner: &'a CommandRunner<'a>,
    pub subject: &'a Subject<'a>,
    pub instrumentation: &'a Instrumentation<'a>,
    pub choice: &'a SandboxChoice,
    /// Run only the tests that the change can reach.
    pub quick: bool,
    pub must_fix: &'a [String],
    /// A replay that a person asked for uses none of the base's cached results.
    pub ignores_caches: bool,
    /// Whether the base is a change ahead in the merge queue, whose own check may yet bring the base's results.
    pub is_base_pending: &'a (dyn Fn() -> bool + Sync),
    /// Calls and requests are made on both sides.
    pub compares: bool,
    /// A review searches further for differences.
    pub is_review: bool,
}
