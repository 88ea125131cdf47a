//! Progress reports and cancellation for long operations.

pub trait Progress: Sync {
    /// Reports the step that is starting.
    fn step(&self, doing: &str);

    /// The latest line that a long command has printed, with secrets redacted.
    fn output(&self, _line: &str) {}

    /// Something that the user should know, and that no report will say.
    fn warn(&self, message: &str);

    /// Polled regularly. If it is true, the sandboxes are stopped and nothing is recorded.
    fn is_cancelled(&self) -> bool {
        false
    }
}
