//! Why no sandbox could be made, and what to do about it.

use std::io;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    pub remedy: String,
    /// The sandbox was lost through no fault of its command, so a retry in a new one may succeed.
    #[serde(default)]
    pub is_loss: bool,
}

impl Error {
    pub fn new(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { message: message.into(), remedy: remedy.into(), is_loss: false }
    }

    /// Turns a loss into a final error, once all retries are used up.
    pub fn after_last_retry(self) -> Self {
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
        Self::new(error.to_string(), crate::remedy::remedy(error.primitive))
    }
}

/// Adds the action that failed to an I/O error on proofbox's own files.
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

/// How many sandboxes one job may try, if each is [lost](Live::loss).
pub const MAX_TRIES: usize = 3;
