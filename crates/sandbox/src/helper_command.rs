//! Starts this binary again, under the name of a helper.

use std::os::unix::process::CommandExt;
use std::process::Command;

pub(crate) const BOX_SUPERVISOR: &str = "proofbox-box";

pub(crate) const REMOVER: &str = "proofbox-remove";

pub(crate) const LOCAL_LEADER: &str = "proofbox-local";

pub(crate) fn command(name: &str) -> Command {
    // The link leads to this very binary, even after an upgrade.
    let own = if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() };
    let mut command = Command::new(own.unwrap_or_default());
    command.arg0(name);
    command
}
