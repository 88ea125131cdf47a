//! What the stages of one check share.

use proofbox_workspace::{CommandRunner, SandboxChoice};

use crate::stages::changed_code::Instrumentation;
use crate::subject::Subject;

#[derive(Clone, Copy)]
pub(crate) struct CheckContext<'a> {
    pub runner: &'a CommandRunner<'a>,
    pub subject: &'a Subject<'a>,
    pub instrumentation: &'a Instrumentation<'a>,
    pub choice: &'a SandboxChoice,
    /// Run only the tests that the change can reach.
    pub quick: bool,
    pub must_fix: &'a [String],
    /// A replay uses none of the base's cached results.
    pub is_replay: bool,
    /// Calls and requests are made on both sides.
    pub compares: bool,
    /// A review searches further for differences.
    pub is_review: bool,
}
