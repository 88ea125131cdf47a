//! How a suite relates to the files of a tree.

use proofbox_report::Files;
use proofbox_syntax::path::{below, join, tidy};
use proofbox_syntax::pattern;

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

    /// Whether its builds only compile what the test command would compile by itself.
    pub fn only_compiles(&self) -> bool {
        let compiles = |command: &str| ECOSYSTEMS.iter().any(|ecosystem| ecosystem.is_compile_check(command));
        self.builds.iter().all(|build| !build.needed || compiles(&build.command))
    }

    /// Whether its manifests name one of these files, or a folder around it, by a path that leaves its own folder.
    pub fn depends_on<'a>(&self, files: &dyn Files, mut paths: impl Iterator<Item = &'a str>) -> bool {
        let names = ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.project_markers());
        let manifests: String = names.filter_map(|name| files.text(&join(&self.dir, name))).collect();
        let named = pattern!(r"\.\.(/[\w.@-]+)*")
            .find_iter(&manifests)
            .filter(|found| !manifests[found.end()..].starts_with('.'));
        let folders: Vec<String> = named.map(|found| tidy(&join(&self.dir, found.as_str()))).collect();
        paths.any(|path| folders.iter().any(|folder| below(folder, path).is_some()))
    }

    /// Whether its tests can be left out file by file, if their runner can divide them at all.
    pub fn can_skip_test_files(&self) -> bool {
        ECOSYSTEMS.iter().all(|ecosystem| ecosystem.can_skip_test_files(self))
    }
}
