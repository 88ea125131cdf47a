//! The errors that API callers receive.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// There is no valid key.
    Unauthenticated,
    Forbidden,
    Missing,
    Input,
    /// The request conflicts with the current state.
    Conflict,
    /// A check ended without a report.
    Gone,
    /// The same request may succeed after this long.
    Busy(Duration),
    Stopping,
    Machine,
}

/// The message names the cause and the remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub fault: Fault,
    pub message: String,
}

impl Fault {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { fault: self, message: message.into() }
    }
}

impl From<proofbox_store::Error> for Error {
    fn from(error: proofbox_store::Error) -> Self {
        let fault = match error {
            proofbox_store::Error::Input(_) => Fault::Input,
            proofbox_store::Error::Missing(_) => Fault::Missing,
            proofbox_store::Error::Cancelled => Fault::Stopping,
            proofbox_store::Error::Refused(_) => Fault::Conflict,
            proofbox_store::Error::Machine(_) => Fault::Machine,
        };
        fault.because(error.to_string())
    }
}

impl From<proofbox_sandbox::Error> for Error {
    fn from(error: proofbox_sandbox::Error) -> Self {
        proofbox_store::Error::from(error).into()
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        proofbox_store::Error::from(error).into()
    }
}

impl From<proofbox_report::ProposalError> for Error {
    fn from(error: proofbox_report::ProposalError) -> Self {
        Fault::Input.because(error.to_string())
    }
}

/// Refuses text that could not be passed to a program.
pub(crate) fn validate_text(what: &str, text: &str, max: usize) -> Result<(), Error> {
    if text.contains('\0') {
        Err(Fault::Input.because(format!("{what} holds a NUL character; remove it")))
    } else if text.len() > max {
        Err(Fault::Input.because(format!("{what} has more than {max} bytes; shorten it")))
    } else {
        Ok(())
    }
}
