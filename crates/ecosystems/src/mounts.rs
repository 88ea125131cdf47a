//! Where a sandbox has the project and proofbox's own files. The wrappers and reporters name these paths too.

pub const WORK: &str = "/sandbox/work";
/// The wrappers and reporters.
pub const TOOLS: &str = "/proofbox/tools";
/// The folder for reports.
pub const OUT: &str = "/proofbox/out";
/// Holds a selection, if not all tests are to run, or not in their own order.
pub const SELECT: &str = "/proofbox/select";
/// The toolchains that proofbox has installed.
pub const TOOLCHAINS: &str = "/proofbox/toolchains";
/// Scripts that start the declared releases, relative to the home folder.
pub(crate) const LAUNCHERS: &str = ".proofbox/bin";
