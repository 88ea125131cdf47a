//! The variables and the `PATH` of a suite's commands.

use std::collections::BTreeMap;

use proofbox_syntax::path::join;

use crate::mounts::{LAUNCHERS, TOOLS, WORK};
use crate::suite::Suite;
use crate::toolchains::all;

impl Suite {
    /// Folders to put in front of `PATH`.
    pub fn path(&self) -> Vec<String> {
        let absolute = |folder: &str| {
            if folder.starts_with('/') { folder.to_owned() } else { join(WORK, &join(&self.dir, folder)) }
        };
        let programs = all(|toolchain| toolchain.program_folders).map(absolute);
        [format!("{TOOLS}/bin")]
            .into_iter()
            .chain(programs)
            .chain([LAUNCHERS, ".local/bin"].map(|folder| join("/sandbox/home", folder)))
            .collect()
    }

    pub fn environment(&self, online: bool) -> BTreeMap<String, String> {
        let offline = all(|toolchain| toolchain.offline_variables).filter(|_| !online);
        let defaults = all(|toolchain| toolchain.variables).chain(offline);
        defaults.map(|(name, value)| (name.to_owned(), value.to_owned())).chain(self.env.clone()).collect()
    }
}

/// The variables that make package managers give up at the first failed download.
pub fn no_retry_variables() -> impl Iterator<Item = (String, String)> {
    all(|toolchain| toolchain.retry_variables).map(|name| (name.to_owned(), "0".to_owned()))
}
