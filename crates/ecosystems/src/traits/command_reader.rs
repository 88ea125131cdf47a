//! Understands the commands with which CI and task files install, build, lint and test an ecosystem's projects.

use crate::ci::command::{Command, Meaning};
use crate::project::Project;

pub(crate) trait CommandReader: Sync {
    /// `project` is the folder in which the command runs. `None` if it is not one of this ecosystem's that can run here.
    fn meaning(&self, project: &Project<'_>, command: &Command) -> Option<Meaning>;

    /// For a test command that runs all tests, a rank: of several, only the highest is taken. `None` if it selects some.
    fn breadth(&self, test: &str) -> Option<usize> {
        Some(test.len())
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
