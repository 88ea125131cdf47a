//! How a command ends when it has no answer.

use proofbox_model::Verdict;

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

impl From<proofbox_gate::Error> for Failure {
    fn from(error: proofbox_gate::Error) -> Self {
        let status = match error {
            proofbox_gate::Error::Refused(_) | proofbox_gate::Error::Cancelled => REFUSED,
            proofbox_gate::Error::Input(_) | proofbox_gate::Error::Missing(_) => BAD_INPUT,
            proofbox_gate::Error::Machine(_) => Verdict::Inconclusive.exit_code(),
        };
        Self { message: error.to_string(), status }
    }
}

impl From<proofbox_sandbox::Error> for Failure {
    fn from(error: proofbox_sandbox::Error) -> Self {
        proofbox_gate::Error::from(error).into()
    }
}

impl From<proofbox_desk::Error> for Failure {
    fn from(proofbox_desk::Error { fault, message }: proofbox_desk::Error) -> Self {
        let status = if fault == proofbox_desk::Fault::Machine { Verdict::Inconclusive.exit_code() } else { BAD_INPUT };
        Self { message, status }
    }
}
