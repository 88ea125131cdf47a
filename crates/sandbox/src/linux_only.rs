//! The entry points that need the native back end. Elsewhere than on Linux, they fail with the remedy.

use crate::{Dirs, Error, FolderRun, Limits, Live, Operator, Outcome};

/// The command gets this process's standard streams, through pipes or a terminal of its own.
#[cfg(target_os = "linux")]
pub fn run_in_folder(dirs: &Dirs, operator: &Operator, run: FolderRun) -> Result<Outcome, Error> {
    crate::native::run_in_folder(dirs, operator, run)
}

#[cfg(not(target_os = "linux"))]
pub fn run_in_folder(_: &Dirs, _: &Operator, _: FolderRun) -> Result<Outcome, Error> {
    Err(crate::recipe::needs_linux("native"))
}

/// A sandbox that holds nothing but the system's libraries and this binary, at `program`.
#[cfg(target_os = "linux")]
pub fn open_bare(program: &str, limits: Limits, landlock: bool) -> Result<Box<dyn Live>, Error> {
    crate::native::open_bare(program, limits, landlock)
}

#[cfg(not(target_os = "linux"))]
pub fn open_bare(_program: &str, _limits: Limits, _landlock: bool) -> Result<Box<dyn Live>, Error> {
    Err(crate::recipe::needs_linux("python"))
}
