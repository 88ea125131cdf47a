//! Why no sandbox could be made, and what to do about it.

use std::io;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    pub remedy: String,
    /// The sandbox was taken away, so another may do.
    #[serde(default)]
    pub is_loss: bool,
}

impl Error {
    pub fn new(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { message: message.into(), remedy: remedy.into(), is_loss: false }
    }

    /// For the loss of the last sandbox that some work could have.
    pub fn again_and_again(self) -> Self {
        Self {
            message: format!("{} sandboxes in a row were lost; the last time, {}", crate::MAX_TRIES, self.message),
            is_loss: false,
            ..self
        }
    }
}

#[cfg(target_os = "linux")]
impl From<proofbox_jail::Error> for Error {
    fn from(error: proofbox_jail::Error) -> Self {
        Self::new(error.to_string(), crate::doctor::remedy(error.primitive))
    }
}

/// Names what was being done to proofbox's own files when it failed.
pub trait Context<T> {
    fn doing(self, what: &str) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn doing(self, what: &str) -> Result<T, Error> {
        self.map_err(|cause| {
            let remedy = "make sure that proofbox's folder is writable and has room, or move it with PROOFBOX_HOME";
            Error::new(format!("cannot {what}: {}", cause.into()), remedy)
        })
    }
}
