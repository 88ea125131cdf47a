//! The wrappers and reporters that a sandbox gets. They attach through the environment, so a project's own test
//! command is run as it is written.

use crate::registry::ECOSYSTEMS;
use crate::toolchains::all;

/// Paths below [`crate::mounts::TOOLS`], and contents. Those in `bin` are executable.
pub fn files() -> Vec<(&'static str, &'static str)> {
    all(|toolchain| toolchain.tools).collect()
}

/// Files for the sandbox's home folder.
pub fn home_files() -> impl Iterator<Item = (String, String)> {
    // Tests that make commits rely on the identity that a developer's machine has.
    let git = (".gitconfig".into(), "[user]\n\tname = proofbox\n\temail = proofbox@localhost\n".into());
    ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.home_files()).chain([git])
}
