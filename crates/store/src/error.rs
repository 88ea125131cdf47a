//! The error type of requests, by whose fault the failure is.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is at fault, and nothing ran. The message names the cause and the remedy.
    #[error("{0}")]
    Input(String),
    /// The request names something that is not there.
    #[error("{0}")]
    Missing(String),
    /// The caller cancelled, and nothing was recorded.
    #[error("the check was cancelled")]
    Cancelled,
    /// A decision could not be carried out.
    #[error("{0}")]
    Refused(String),
    /// The machine is at fault.
    #[error("{0}; {remedy}", remedy = .0.remedy)]
    Machine(#[from] proofbox_sandbox::Error),
}

impl From<proofbox_git::Error> for Error {
    fn from(error: proofbox_git::Error) -> Self {
        match error {
            proofbox_git::Error::Input(message) => Self::Input(message),
            proofbox_git::Error::Refused(message) => Self::Refused(message),
            proofbox_git::Error::Machine(message) => Self::Machine(proofbox_sandbox::Error::new(
                message,
                "check the repository with `git fsck`, and the machine with `proofbox doctor`",
            )),
        }
    }
}

impl From<proofbox_report::PolicyError> for Error {
    fn from(error: proofbox_report::PolicyError) -> Self {
        Self::Input(error.to_string())
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let remedy = "make sure that proofbox's folder is writable and has room";
        Self::Machine(proofbox_sandbox::Error::new(format!("cannot use the database: {error}"), remedy))
    }
}
