//! Why there is no change to check.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is at fault. The message names the cause and the remedy.
    #[error("{0}")]
    Input(String),
    /// A change was not landed or exported. The message names the cause and the remedy.
    #[error("{0}")]
    Refused(String),
    /// git or the machine is at fault.
    #[error("{0}")]
    Machine(String),
}

impl Error {
    /// For data that cannot be read or written in one of git's formats.
    pub(crate) fn format(cause: impl std::fmt::Display) -> Self {
        Self::Machine(format!("cannot read or write git's data: {cause}; run `git fsck`"))
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        Self::Machine(format!("cannot use proofbox's object store: {cause}"))
    }
}

impl From<proofbox_report::BadPath> for Error {
    fn from(cause: proofbox_report::BadPath) -> Self {
        Self::Input(cause.to_string())
    }
}
