//! How a suite relates to the files of a tree.

use proofbox_report::Files;

use crate::registry::{ECOSYSTEMS, is_manifest};
use crate::suite::Suite;

impl Suite {
    /// Whether a file may be in a language of this suite's.
    pub fn speaks(&self, path: &str) -> bool {
        let used = ECOSYSTEMS.iter().filter(|ecosystem| self.may_use(ecosystem.name()));
        used.filter_map(|ecosystem| ecosystem.language()).any(|language| language.owns(path))
    }

    /// Unchanged files that must look new too, because the build would not notice that they are affected.
    pub fn outdated_by<'a>(&self, files: &'a dyn Files, changed: &[String]) -> Vec<&'a str> {
        let changed: Vec<&str> = changed.iter().map(String::as_str).filter(|path| !is_manifest(path)).collect();
        ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.outdated_by(self, files, &changed)).collect()
    }

    /// Whether its tests can be left out file by file, if their runner can divide them at all.
    pub fn can_skip_test_files(&self) -> bool {
        ECOSYSTEMS.iter().all(|ecosystem| ecosystem.can_skip_test_files(self))
    }
}
