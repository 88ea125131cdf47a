//! Finds out whether a suite uses the checkout at all. An image may hold a copy of the project, which no change reaches.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use proofbox_lang::{Suite, code, harness, is_manifest};
use proofbox_model::{Dispute, Entry, Files, Mode, Outcome, SandboxMode, SuiteObservation, TestRun, dispute};

use super::{Subject, Trial};
use crate::Error;
use crate::side::Side;

/// No language takes it. A file that is merely deleted would send Python on to the image's copy.
const SPOILED: &[u8] = b")( spoiled by proofbox, to see whether the tests use this file\n";

fn passes(run: &TestRun) -> usize {
    run.tests.iter().filter(|test| test.outcome == Outcome::Passed).count()
}

impl Trial<'_, '_> {
    /// Asked only of a change that would otherwise pass. Detected commands are known to use the checkout.
    pub(super) fn ignores_sources(&self, subject: &Subject<'_>, seen: &SuiteObservation) -> Result<bool, Error> {
        let has_image = matches!(self.bench.environment.mode(), SandboxMode::Docker | SandboxMode::Kubernetes);
        let on_base = seen.base.iter().map(passes).min().unwrap_or_default();
        if !has_image || !self.suite.configured || on_base == 0 || dispute(seen) >= Dispute::Worse {
            return Ok(false);
        }
        let drivers = self.suite.test_drivers(&subject.base);
        let is_product = |path: &str| {
            code::is_source(path) && !harness::is_harness(path) && !is_manifest(path) && !drivers.contains(path)
        };
        let is_changed = |path: &String| {
            is_product(path)
                && Path::new(path).starts_with(&self.suite.dir)
                && subject.base.get(path.as_ref()).is_some()
        };
        // With several suites, a file may be another's to test.
        if (!seen.name.is_empty() && self.suite.dir.is_empty()) || !seen.changed.iter().any(is_changed) {
            return Ok(false);
        }
        let file = self.cache_file().filter(|_| self.part.is_none()).map(|file| file.with_extension("spoiled"));
        // Checks on one base wait for the first. The cache only saves time, so its failures are no errors.
        let lock = file.as_ref().and_then(|file| File::create(file.with_extension("lock")).ok());
        lock.as_ref().map(File::lock);
        let spoiled = match file.as_ref().and_then(|file| fs::read_to_string(file).ok()?.parse().ok()) {
            Some(known) => known,
            None => self.passes_when_spoiled(&is_product, on_base)?,
        };
        file.map(|file| fs::write(file, spoiled.to_string()));
        Ok(spoiled >= on_base)
    }

    fn passes_when_spoiled(&self, is_product: &dyn Fn(&str) -> bool, on_base: usize) -> Result<usize, Error> {
        let (bench, base, mut suite) = (self.bench, self.base, self.suite.without_checkers());
        bench.say(self.suite, "seeing whether the tests use the sources");
        let entry = bench.store.write_blobs(&[SPOILED])?.pop().map(|oid| Entry { mode: Mode::File, oid });
        let products = base.tree.paths().into_iter().filter(|path| is_product(path));
        let edits: Vec<(PathBuf, Option<Entry>)> = products.map(|path| (path.into(), entry.clone())).collect();
        let oid = bench.store.edited(&base.tree.oid, &edits)?;
        let tree = base.tree.changed(&oid, &bench.store.differences(&base.tree.oid, &oid)?);

        let spoil = |below: &Side<'_>, suite: &Suite| -> Result<(usize, bool), Error> {
            let mut stacked = below.stack(bench, suite, &base.state.commit, &tree)?;
            if stacked.refresh(bench, suite)?.is_some_and(|run| !run.succeeded()) {
                return Ok((0, false));
            }
            let side = stacked.build(bench, suite, "base, spoiled")?;
            Ok((passes(&self.on(&side, None)?), side.builds_succeeded()))
        };
        let (passed, is_built) = spoil(base, &suite)?;
        if is_built || passed < on_base {
            return Ok(passed);
        }
        // The tests may have used what the base's build left behind, so they run once more where nothing was built.
        suite.builds.clear();
        Ok(spoil(&base.only_set_up(bench)?, &suite)?.0)
    }
}
