//! How long work tells its caller what it is doing.

pub trait Progress: Sync {
    /// What the work has turned to.
    fn step(&self, doing: &str);

    /// The latest line that a long command has printed, less any secret.
    fn output(&self, _line: &str) {}

    /// Something that the user should know, and that no report will say.
    fn warn(&self, message: &str);

    /// Asked now and then. If so, the sandboxes end and nothing is recorded.
    fn is_cancelled(&self) -> bool {
        false
    }
}
