//! Re-executes the binary for work that needs a separate process.

use crate::helper_command::{BOX_SUPERVISOR, LOCAL_LEADER, REMOVER};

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
