//! The binary starts itself again for work that needs a process of its own.

use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::{Error, Limits, Live};

pub(crate) const BOX_SUPERVISOR: &str = "proofbox-box";
pub(crate) const REMOVER: &str = "proofbox-remove";
pub(crate) const LOCAL_LEADER: &str = "proofbox-local";

/// Call this first in `main`. It does not return if this crate started this process.
pub fn enter_if_helper(probe_handler: fn() -> Box<dyn crate::boxes::RequestHandler>) {
    #[cfg(target_os = "linux")]
    proofbox_jail::enter_if_helper();
    match std::env::args_os().next().unwrap_or_default().to_str() {
        Some(BOX_SUPERVISOR) => crate::boxes::supervise(probe_handler()),
        Some(LOCAL_LEADER) => crate::local::lead(),
        Some(REMOVER) => {
            let removed = std::env::args_os().nth(1).is_some_and(|folder| crate::remove_tree(folder.as_ref()).is_ok());
            std::process::exit(i32::from(!removed))
        }
        _ => {}
    }
}

pub(crate) fn command(name: &str) -> Command {
    // The link leads to this very binary, even after an upgrade.
    let own = if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() };
    let mut command = Command::new(own.unwrap_or_default());
    command.arg0(name);
    command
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
