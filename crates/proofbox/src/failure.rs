//! The errors that end a command, and their exit statuses.

use proofbox_report::Verdict;

use crate::render;

pub const REFUSED: u8 = 1;
const BAD_INPUT: u8 = 2;

#[derive(Debug)]
pub struct Failure {
    pub message: String,
    pub status: u8,
}

/// The exit status, or why there is none.
pub type Exit = Result<u8, Failure>;

impl Failure {
    pub fn input(message: impl ToString) -> Self {
        Self { message: message.to_string(), status: BAD_INPUT }
    }

    pub fn report(self) -> u8 {
        render::warn(&self.message);
        self.status
    }
}

impl From<proofbox_store::Error> for Failure {
    fn from(error: proofbox_store::Error) -> Self {
        let status = match error {
            proofbox_store::Error::Refused(_) | proofbox_store::Error::Cancelled => REFUSED,
            proofbox_store::Error::Input(_) | proofbox_store::Error::Missing(_) => BAD_INPUT,
            proofbox_store::Error::Machine(_) => Verdict::Inconclusive.exit_code(),
        };
        Self { message: error.to_string(), status }
    }
}

impl From<proofbox_sandbox::Error> for Failure {
    fn from(error: proofbox_sandbox::Error) -> Self {
        proofbox_store::Error::from(error).into()
    }
}

impl From<proofbox_service::Error> for Failure {
    fn from(proofbox_service::Error { fault, message }: proofbox_service::Error) -> Self {
        let status =
            if fault == proofbox_service::Fault::Machine { Verdict::Inconclusive.exit_code() } else { BAD_INPUT };
        Self { message, status }
    }
}
