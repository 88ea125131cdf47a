//! How a change alters what its repository declares about checking it.

use proofbox_syntax::path::split;
use proofbox_syntax::pattern;

use crate::registry::{ECOSYSTEMS, is_manifest};
use crate::suite::Suite;
use crate::toolchains::all;

/// Whether a file may declare a suite's commands, services or releases.
pub fn is_declaration(path: &str) -> bool {
    let (name, mut readers) = (split(path).1, ECOSYSTEMS.iter().filter_map(|ecosystem| ecosystem.command_reader()));
    pattern!(r"^\.(github|gitea|forgejo)/(workflows|actions)/|^\.gitlab|(^|/)(\.tool-versions|\.?mise\.toml|(docker-)?compose\.ya?ml)$|\.sh$|^scripts/[^.]*$").is_match(path)
        || readers.any(|reader| reader.is_task_file(name))
        || all(|toolchain| toolchain.releases).any(|releases| releases.version_files.contains(&name))
}

impl Suite {
    /// Leaves out the releases that `changed` no longer supports, so that one toolchain can run both sides.
    pub fn narrow_versions_to(&mut self, changed: &Self) {
        for own in &mut self.versions {
            if let Some(other) = changed.versions.iter().find(|other| other.tool == own.tool) {
                own.narrow_to(other);
            }
        }
    }

    pub fn has_other_declared_tests(&self, changed: &Self) -> bool {
        self.has_declared_tests && self.test != changed.test
    }

    /// The type checkers that `changed` would run by another command. Empty if it has fewer of them.
    pub fn checkers_replaced_in(&self, changed: &Self) -> Vec<String> {
        let [old, new] = [self, changed].map(|suite| -> Vec<&String> {
            suite.builds.iter().filter(|build| !build.needed).map(|build| &build.command).collect()
        });
        old.iter()
            .filter(|command| new.len() >= old.len() && !new.contains(command))
            .map(|command| (*command).clone())
            .collect()
    }

    /// What `changed` would check otherwise, or no longer. A further linter weakens nothing, and is not listed.
    pub fn declared_differences(&self, changed: &Self) -> Vec<String> {
        let mut differences = Vec::new();
        if self.has_other_declared_tests(changed) || changed.has_other_declared_tests(self) {
            differences.push(format!("the tests run by `{}`", changed.test.as_deref().unwrap_or_default()));
        }
        let is_dropped = |command: &&String| changed.lints.iter().all(|kept| kept.command != **command);
        let declared = self.lints.iter().filter(|lint| lint.is_declared).map(|lint| &lint.command);
        differences.extend(declared.filter(is_dropped).map(|command| format!("`{command}` no longer runs")));
        // A manifest's bound says what the project supports, and not what it is tested with.
        let pinned = changed.versions.iter().filter(|new| !is_manifest(&new.source));
        let moved =
            pinned.filter(|new| self.versions.iter().all(|old| (&old.tool, &old.wanted) != (&new.tool, &new.wanted)));
        differences.extend(moved.map(|new| format!("it needs {new}")));
        if self.databases != changed.databases || (self.has_declared_tests && self.env != changed.env) {
            differences.push("the tests get other databases or variables".into());
        }
        differences
    }
}
