//! Generates a `proofbox.toml` from the detected projects.

use std::path::PathBuf;

use proofbox_report::{POLICY_FILE, policy_text};
use proofbox_sandbox::Context;
use proofbox_store::{Error, Store};

const HEAD: &str = "# How proofbox checks this repository. It is read from the base commit, so commit it.\n\
                    # `setup` runs once, with network. The other commands run on both sides, without.\n";

/// The path for `proofbox.toml`, and the text that detection gives for the work tree.
pub fn detected_policy(store: &Store) -> Result<(PathBuf, String), Error> {
    let tree = store.git.tree(&store.git.repository.snapshot(&store.git)?.tree)?;
    let (suites, left_out) = proofbox_ecosystems::detect(&store.git.flatten(tree)?);
    let written = policy_text(&suites, &left_out).map_err(std::io::Error::other).doing("write the policy")?;
    let body = if suites.is_empty() {
        "version = 1\n# No project was recognised. Name its commands:\n# setup = \"\"\n# test = \"\"\n"
    } else {
        &written
    };
    Ok((store.git.repository.root.join(POLICY_FILE), format!("{HEAD}{body}")))
}
