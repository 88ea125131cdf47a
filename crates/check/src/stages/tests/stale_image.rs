//! Detects suites that test a stale copy of the project in the image, instead of the checkout.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use proofbox_ecosystems::{Suite, is_manifest};
use proofbox_judge::{Outcome, SuiteFacts, plan};
use proofbox_report::{Entry, Files, Mode, SandboxMode};
use proofbox_store::Error;
use proofbox_syntax::harness::is_harness;
use proofbox_syntax::is_source;
use proofbox_workspace::BuiltTree;

use crate::stages::tests::comparison::SuiteComparison;

/// No language parses this. Deleting the file would not do, because Python would fall back to the image's copy.
const INVALID_SOURCE: &[u8] = b")( made invalid by proofbox, to see whether the tests use this file\n";

impl SuiteComparison<'_, '_> {
    /// How many tests pass when every source file is invalid. Detected commands are known to use the checkout.
    pub(super) fn passes_without_sources(&self, facts: &SuiteFacts) -> Result<Option<usize>, Error> {
        let subject = self.subject;
        let has_image = matches!(self.runner.environment.mode(), SandboxMode::Docker | SandboxMode::Kubernetes);
        let on_base = facts.base.iter().map(|run| run.count(Outcome::Passed)).min().unwrap_or_default();
        if !has_image || !self.suite.configured || !plan::needs_stale_image_check(facts) {
            return Ok(None);
        }
        let drivers = self.suite.test_drivers(&subject.base);
        let is_product =
            |path: &str| is_source(path) && !is_harness(path) && !is_manifest(path) && !drivers.contains(path);
        let is_changed = |path: &String| {
            is_product(path)
                && Path::new(path).starts_with(&self.suite.dir)
                && subject.base.get(path.as_ref()).is_some()
        };
        // With several suites, the changed file may be covered by another suite.
        if (!facts.name.is_empty() && self.suite.dir.is_empty()) || !facts.changed.iter().any(is_changed) {
            return Ok(None);
        }
        let file = self
            .results_cache()
            .file()
            .filter(|_| self.part.is_none())
            .map(|file| file.with_extension("without-sources"));
        // Concurrent checks on one base wait for the first. The cache only saves time, so its errors are ignored.
        let lock = file.as_ref().and_then(|file| File::create(file.with_extension("lock")).ok());
        lock.as_ref().map(File::lock);
        let passes = match file.as_ref().and_then(|file| fs::read_to_string(file).ok()?.parse().ok()) {
            Some(known) => known,
            None => self.run_without_sources(&is_product, on_base)?,
        };
        file.map(|file| fs::write(file, passes.to_string()));
        Ok(Some(passes))
    }

    fn run_without_sources(&self, is_product: &dyn Fn(&str) -> bool, on_base: usize) -> Result<usize, Error> {
        let (runner, base, mut suite) = (self.runner, self.base, self.suite.without_checkers());
        runner.say(self.suite, "seeing whether the tests use the sources");
        let entry = runner.store.git.write_blobs(&[INVALID_SOURCE])?.pop().map(|oid| Entry { mode: Mode::File, oid });
        let products = base.tree.paths().into_iter().filter(|path| is_product(path));
        let edits: Vec<(PathBuf, Option<Entry>)> = products.map(|path| (path.into(), entry.clone())).collect();
        let oid = runner.store.git.edited(&base.tree.oid, &edits)?;
        let tree = base.tree.changed(&oid, &runner.store.git.differences(&base.tree.oid, &oid)?);

        let run_on_top = |below: &BuiltTree<'_>, suite: &Suite| -> Result<(usize, bool), Error> {
            let mut unbuilt = below.stack(runner, suite, &base.state.commit, &tree)?;
            if unbuilt.refresh(runner, suite)?.is_some_and(|run| !run.succeeded()) {
                return Ok((0, false));
            }
            let side = unbuilt.build(runner, suite, "base, with invalid sources")?;
            Ok((self.run_on(&side, None)?.count(Outcome::Passed), side.builds_succeeded()))
        };
        let (passed, is_built) = run_on_top(base, &suite)?;
        if is_built || passed < on_base {
            return Ok(passed);
        }
        // The tests may have used what the base's build left behind, so they run once more where nothing was built.
        suite.builds.clear();
        Ok(run_on_top(&base.only_set_up(runner)?, &suite)?.0)
    }
}
