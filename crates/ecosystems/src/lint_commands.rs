//! The commands that a suite's linters stand for.

use proofbox_report::Files;
use proofbox_syntax::pattern;

use crate::lint::Lint;
use crate::project::Project;
use crate::registry::ECOSYSTEMS;
use crate::shell;
use crate::suite::Suite;

impl Suite {
    /// A script like `eslint . && prettier --check .` is divided, so that old errors of one linter hide none of the next.
    pub fn lint_parts(&self, files: &dyn Files, lint: &Lint) -> Vec<String> {
        let parts = self.unfolded(files, lint);
        // Each part has a sandbox of its own, so none may need what another writes.
        let is_linter = pattern!(
            r"^(npx )?(eslint|prettier|biome|oxlint|oxfmt|stylelint|xo|standard|markdownlint\S*|knip|(vue-)?tsc)( |$)"
        );
        parts
            .filter(|parts| parts.iter().all(|part| is_linter.is_match(part)))
            .unwrap_or_else(|| vec![lint.command.clone()])
    }

    /// The commands in the base's scripts for linters that the change's scripts no longer run.
    pub fn dropped_linters(&self, base: &dyn Files, change: &dyn Files) -> Vec<String> {
        let declared = self.lints.iter().filter(|lint| lint.is_declared);
        let dropped = |lint: &Lint| Some(shell::dropped(&self.unfolded(base, lint)?, &self.unfolded(change, lint)?));
        declared.filter_map(dropped).flatten().collect()
    }

    fn unfolded(&self, files: &dyn Files, lint: &Lint) -> Option<Vec<String>> {
        let project = Project { files, dir: &self.dir };
        ECOSYSTEMS.iter().find_map(|ecosystem| ecosystem.unfold(&project, &lint.command, &mut Default::default()))
    }

    /// The linters that compile or check types. They run on the base's layer too, so that a check finds their caches filled.
    pub fn caching_lints(&self) -> Vec<&str> {
        let compiles = |command: &&str| {
            pattern!(r"^(\w+=\S+ )*(cargo (clippy|check)|go vet|(\S*/)?mypy)\b[^;&|]*$").is_match(command)
                && !command.contains("--fix")
        };
        self.lints.iter().map(|lint| lint.command.as_str()).filter(compiles).collect()
    }
}
