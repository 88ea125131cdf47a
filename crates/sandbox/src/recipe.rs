//! Which back end to use, as plain data.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::docker::{Docker, Image};
use crate::local::Local;
use crate::{Backend, Dirs, Error, Operator};

/// A `checkout` is the user's own copy of the project, which no sandbox sees.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Recipe {
    Native {
        checkout: PathBuf,
    },
    Docker(Image),
    /// The image's `id` is its name.
    Kubernetes(Image),
    Local {
        checkout: PathBuf,
    },
}

impl Recipe {
    pub fn backend(&self, dirs: &Dirs, operator: &Operator) -> Result<Box<dyn Backend>, Error> {
        Ok(match self {
            #[cfg(target_os = "linux")]
            Self::Native { checkout } => Box::new(crate::native::Native::new(dirs, operator, checkout)),
            #[cfg(not(target_os = "linux"))]
            Self::Native { .. } => return Err(needs_linux("native")),
            Self::Docker(image) => Box::new(Docker::new(dirs, operator, image)?),
            Self::Kubernetes(image) => Box::new(crate::kubernetes::Kubernetes::new(dirs, operator, image)?),
            Self::Local { checkout } => Box::new(Local::new(dirs, operator, checkout)?),
        })
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn needs_linux(mode: &str) -> Error {
    Error::new(
        format!("{mode} mode needs Linux"),
        "add --mode docker, or put `mode = \"docker\"` in proofbox's config.toml",
    )
}
