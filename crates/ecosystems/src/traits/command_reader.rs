//! Understands the commands with which CI and task files install, build, lint and test an ecosystem's projects.

use crate::ci::command::{Command, Meaning};
use crate::project::Project;

pub(crate) trait CommandReader: Sync {
    /// `project` is the folder in which the command runs. `None` if it is not one of this ecosystem's that can run here.
    fn meaning(&self, project: &Project<'_>, command: &Command) -> Option<Meaning>;

    /// Which tests a command runs that `meaning` gave.
    fn extent(&self, _project: &Project<'_>, _test: &str) -> Extent {
        Extent::Unknown
    }

    /// Whether a command that was not understood may run tests of this ecosystem.
    fn may_test(&self, _command: &str) -> bool {
        false
    }

    /// Whether the detected command runs even if CI only ever runs parts of the tests.
    fn always_runs_all(&self) -> bool {
        false
    }

    /// A test command as it would run in a folder below its project's. `None` if detection covers such folders anyway.
    fn in_subfolder(&self, _test: &str) -> Option<String> {
        None
    }

    /// The calls of tasks that may run the tests of a project that no CI job tests.
    fn default_tasks(&self, _project: &Project<'_>) -> Vec<&'static str> {
        Vec::new()
    }

    /// Whether `meaning` reads files of this name.
    fn is_task_file(&self, _name: &str) -> bool {
        false
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    /// All tests. Of the commands of one `group`, that with the highest `rank` runs all that the others do.
    All {
        group: String,
        rank: usize,
    },
    /// Some of the tests that a command of this group runs, and no others.
    PartOf(String),
    Unknown,
}
