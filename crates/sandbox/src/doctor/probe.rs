//! The result of trying one thing.

use crate::Error;

#[derive(Debug)]
pub struct Probe {
    pub name: &'static str,
    /// What was found, or why it does not work.
    pub result: Result<String, Error>,
}
