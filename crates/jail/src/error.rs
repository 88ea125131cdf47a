//! Why a jail could not be built.

use std::io;

use serde::{Deserialize, Serialize};

/// The kernel facility that a step relies on. Callers choose a remedy by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Primitive {
    Namespaces,
    Mounts,
    Proc,
    Overlay,
    Network,
    Terminal,
    Landlock,
    Seccomp,
    /// Starting and talking to proofbox's own helper processes.
    Process,
}

/// A step of building a jail that failed.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("cannot {step}: {cause}")]
pub struct Error {
    pub primitive: Primitive,
    pub step: String,
    pub cause: String,
}

impl Error {
    pub(crate) fn new(primitive: Primitive, step: impl Into<String>, cause: impl ToString) -> Self {
        Self { primitive, step: step.into(), cause: cause.to_string() }
    }
}

/// Names the step that an I/O result belongs to.
pub(crate) trait Step<T> {
    fn step(self, primitive: Primitive, step: &str) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, primitive: Primitive, step: &str) -> Result<T, Error> {
        self.map_err(|cause| Error::new(primitive, step, cause.into()))
    }
}
