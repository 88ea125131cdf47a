//! Runs a suite's tests and linters on a built tree. Nothing that they write is kept, except the base's bytecode.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use proofbox_ecosystems::inputs::{opened_sources, watched_folders};
use proofbox_ecosystems::{Lint, Selection, Suite, Tracing, folders, results};
use proofbox_judge::plan::Checkout;
use proofbox_judge::{BuildRun, TestRun};
use proofbox_sandbox::Workspace;
use proofbox_sandbox::layer::Draft;
use proofbox_store::Error;

use crate::command::{CommandSpec, NetworkAccess};
use crate::runner::CommandRunner;
use crate::tree::{BuiltTree, prefetch_layer};

/// The name of the folder, next to a cached layer, that holds Python's bytecode for its sources.
const BYTECODE: &str = "bytecode";
/// The name of the marker file, next to a setup layer, that says that bytecode broke a test.
const NO_BYTECODE: &str = "no-bytecode";

#[derive(Clone, Copy, Default)]
pub struct TestOptions<'a> {
    pub checkout: Checkout,
    pub selection: Option<Selection<'a>>,
    /// Use the bytecode of the base's runs. A test can notice this by the `__pycache__` folders.
    pub bytecode: bool,
    /// How many runs of the whole suite this tree has had. Each round has another hash seed.
    pub round: usize,
}

impl BuiltTree<'_> {
    pub fn test(
        &self,
        runner: &CommandRunner<'_>,
        suite: &Suite,
        TestOptions { checkout, selection, bytecode, round }: TestOptions<'_>,
        overdue: &(dyn Fn(Duration) -> bool + Sync),
    ) -> Result<TestRun, Error> {
        let Some(script) = suite.traced_test_script(&self.tree, round, &self.tracing) else {
            return Ok(TestRun { complete: true, ..TestRun::default() });
        };
        let (mut layers, copied) = (self.layers(runner), checkout != Checkout::Stacked);
        // The bytecode is the lowest layer, so that deleting a folder in a higher one hides its bytecode too.
        layers.extend(self.bytecode(runner).filter(|_| bytecode));
        // Only a plain run of the base may cache bytecode for other runs.
        let own = self.state.keys.first().map(|key| runner.layers.side_file(key, BYTECODE));
        let missing = own
            .as_ref()
            .filter(|own| self.drafts.is_empty() && !copied && !bytecode && selection.is_none() && !own.exists());
        let draft = missing.map(|_| Draft::new(&runner.store.dirs)).transpose()?;
        let (kept, into) = (Vec::from_iter(folders::kept().map(OsString::from)), draft.as_ref().map(Draft::files));
        let may_be_reused = selection.is_none_or(|selection| suite.split && selection.part.is_some());
        let watched = if may_be_reused { watched_folders(self.tree.folders()?) } else { Vec::new() };
        let spec = CommandSpec {
            suite,
            command: &script.command,
            script: &script.script,
            env: &script.env,
            workspace: Workspace::Stacked { layers: &layers, keep: None, copied_except: copied.then_some(&kept) },
            network: NetworkAccess::Tests,
            selection: selection.map(|selection| Selection { skips_loads: !may_be_reused, ..selection }),
            bytecode: into.as_deref(),
            watched: &watched,
            is_named: checkout == Checkout::Named,
        };
        let done = runner.run(&spec, overdue)?;
        if let Some((draft, own)) = draft.zip(missing).filter(|(draft, _)| fs::remove_dir(draft.work()).is_err()) {
            // Another check may have stored it first.
            let _ = fs::rename(draft.files(), own);
        }
        let run = results::test_run(suite, &self.tree, &script, done.run, &done.output, &done.reports);
        let trace = self.tracing.read(&done.reports, &suite.dir, &run.tests);
        Ok(TestRun { trace, opened: done.opened.map(opened_sources), ..run })
    }

    /// Runs a command of the lint stage, and drops what it writes. Also returns what it opened, if that is known.
    pub fn lint(
        &self,
        runner: &CommandRunner<'_>,
        suite: &Suite,
        lint: &Lint,
        command: &str,
    ) -> Result<(BuildRun, Option<BTreeSet<String>>), Error> {
        let downloads = lint.prefetch.as_ref().map(|command| prefetch_layer(runner, suite, &self.state, command));
        let downloads = downloads.transpose()?.flatten().map(|key| runner.layers.files(&key));
        let layers: Vec<PathBuf> = downloads.into_iter().chain(self.layers(runner)).collect();
        // Compilers write more than a sandbox's memory should hold.
        let mut scratch = Draft::new(&runner.store.dirs)?;
        scratch.may_be_large();
        let workspace = Workspace::Stacked { layers: &layers, keep: Some(&scratch.files()), copied_except: None };
        let watched = watched_folders(self.tree.folders()?);
        let (done, _) = runner.traced_command(suite, command, workspace, &Tracing::default(), &watched)?;
        Ok((results::lint_run(suite, &self.tree, done.run, &done.output), done.opened.map(opened_sources)))
    }

    /// The newest cached bytecode, unless it broke a test.
    pub fn bytecode(&self, runner: &CommandRunner<'_>) -> Option<PathBuf> {
        let breaks_tests = runner.layers.side_file(self.state.keys.last()?, NO_BYTECODE).exists();
        let mut folders = self.state.keys.iter().map(|key| runner.layers.side_file(key, BYTECODE));
        folders.find(|folder| !breaks_tests && folder.is_dir())
    }

    pub fn do_without_bytecode(&self, runner: &CommandRunner<'_>) {
        self.state.keys.last().map(|setup| fs::write(runner.layers.side_file(setup, NO_BYTECODE), ""));
    }
}
