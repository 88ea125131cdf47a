//! Reads the base's policy.

use std::path::Path;

use proofbox_git::Tree;
use proofbox_report::{Files, POLICY_FILE, Policy};
use proofbox_store::Error;

/// Returns the policy and its text. `config` is the name and text of a policy that overrides the base's.
pub fn read_policy(base: &Tree<'_>, config: Option<&(String, String)>) -> Result<(Policy, Option<String>), Error> {
    match config.cloned().or_else(|| Some((format!("{POLICY_FILE} on the base"), base.text(POLICY_FILE)?))) {
        Some((name, text)) => Ok((Policy::parse(&name, &text)?, Some(text))),
        None if base.reaches(Path::new(POLICY_FILE)) => {
            Err(Error::Input(format!("{POLICY_FILE} on the base is no plain file; commit one in its place")))
        }
        None => Ok((Policy::default(), None)),
    }
}
