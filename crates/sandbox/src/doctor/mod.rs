//! Tests each thing that a sandbox relies on, and suggests a remedy for any that is missing.

#[cfg(target_os = "linux")]
mod native;
pub(crate) mod probe;

use proofbox_report::SandboxMode;

use crate::docker::Engine;
use crate::{Dirs, Operator};

pub use probe::Probe;

pub fn examine(dirs: &Dirs, operator: &Operator, mode: SandboxMode) -> Vec<Probe> {
    match mode {
        SandboxMode::Docker => {
            vec![Probe { name: "engine", result: Engine::connect(operator).map(|engine| engine.describe()) }]
        }
        SandboxMode::Kubernetes => crate::kubernetes::examine(dirs, operator),
        SandboxMode::Local => {
            let folder = Dirs::make(dirs.cache.clone()).map(|_| "needs nothing, and isolates nothing".into());
            vec![Probe { name: "local", result: folder }]
        }
        #[cfg(target_os = "linux")]
        SandboxMode::Native | SandboxMode::Python => native::examine(dirs, operator),
        #[cfg(not(target_os = "linux"))]
        _ => vec![Probe { name: "kernel", result: Err(crate::recipe::needs_linux(&mode.to_string())) }],
    }
}
