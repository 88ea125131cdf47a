//! Why a caller gets no answer.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// There is no valid key.
    Stranger,
    Forbidden,
    Missing,
    Input,
    /// Things are not as the request needs them.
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

impl From<proofbox_gate::Error> for Error {
    fn from(error: proofbox_gate::Error) -> Self {
        let fault = match error {
            proofbox_gate::Error::Input(_) => Fault::Input,
            proofbox_gate::Error::Missing(_) => Fault::Missing,
            proofbox_gate::Error::Cancelled => Fault::Stopping,
            proofbox_gate::Error::Refused(_) => Fault::Conflict,
            proofbox_gate::Error::Machine(_) => Fault::Machine,
        };
        fault.because(error.to_string())
    }
}

impl From<proofbox_sandbox::Error> for Error {
    fn from(error: proofbox_sandbox::Error) -> Self {
        proofbox_gate::Error::from(error).into()
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        proofbox_gate::Error::from(error).into()
    }
}

impl From<proofbox_model::ProposalError> for Error {
    fn from(error: proofbox_model::ProposalError) -> Self {
        Fault::Input.because(error.to_string())
    }
}

/// Refuses text that could not be passed to a program.
pub(crate) fn plain(what: &str, text: &str, most: usize) -> Result<(), Error> {
    if text.contains('\0') {
        Err(Fault::Input.because(format!("{what} holds a NUL character; remove it")))
    } else if text.len() > most {
        Err(Fault::Input.because(format!("{what} has more than {most} bytes; shorten it")))
    } else {
        Ok(())
    }
}
