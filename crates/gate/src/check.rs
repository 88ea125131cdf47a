//! One pass of a change through the gate.

use std::path::{Path, PathBuf};
use std::time::Instant;

use proofbox_lang::Suite;
use proofbox_model::{
    Change, Evidence, Files, Kind, Mode, Observations, Obstacle, POLICY_FILE, Policy, Report, SuiteObservation, judge,
};
use proofbox_sandbox::{Context, TempFolder};

use crate::bench::{Bench, Trail};
use crate::stages::{self, Subject};
use crate::{Error, Gate, Records, Request, report};

#[derive(Debug)]
pub struct CheckRequest {
    pub change: Request,
    /// A policy file to use in place of the base's.
    pub config: Option<PathBuf>,
}

pub trait Progress: Sync {
    /// What the check has turned to.
    fn step(&self, doing: &str);
}

impl Gate {
    pub fn check(&self, request: &CheckRequest, progress: &dyn Progress) -> Result<Report, Error> {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(proofbox_lang::syntax::STACK);
            let checking = thread.spawn_scoped(scope, || self.check_here(request, progress)).doing("start a thread")?;
            checking.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn check_here(&self, request: &CheckRequest, progress: &dyn Progress) -> Result<Report, Error> {
        let began = Instant::now();
        let change = self.store.resolve(&request.change)?;
        let subject = self.subject(&change)?;
        let policy = read_policy(&subject, request.config.as_deref())?;
        let records = Records::open(&self.dirs)?;

        let trail = Trail::default();
        let mut seen = Observations {
            empty: subject.differences.is_empty(),
            policy_from_flag: request.config.is_some(),
            ..Observations::default()
        };
        seen.syntax = trail.timed("syntax", || stages::syntax::check(&self.store, &policy, &subject))?;
        if seen.syntax.iter().all(|error| !error.certain) {
            match Bench::new(self, &policy, progress, &trail).and_then(|bench| observe(&bench, &subject, &mut seen)) {
                Err(Error::Machine(error)) => {
                    seen.obstacles.push(Obstacle {
                        kind: Kind::Sandbox,
                        message: error.message,
                        detail: None,
                        remedy: error.remedy,
                    });
                }
                other => other?,
            }
        }

        self.store.keep(&change.base, &change.tree)?;
        let sha256 = self.evidence.put(&self.store.patch(&change.base, &change.tree)?)?;
        trail
            .marks()
            .evidence
            .insert(0, Evidence { name: "diff".into(), command: "git diff --binary".into(), status: 0, sha256 });
        let report = report::assemble(&self.store.repository, &subject, &seen, judge(&seen), &trail, began.elapsed())?;
        records.add(&report)?;
        TempFolder::sweep(&self.dirs);
        Ok(report)
    }

    fn subject<'a>(&'a self, change: &'a Change) -> Result<Subject<'a>, Error> {
        let store = &self.store;
        let base = store.tree(&store.tree_of(&change.base)?)?;
        let differences = store.differences(&base.oid, &change.tree)?;
        let (base_oid, tree) = (base.oid.clone(), base.changed(&change.tree, &differences));
        let (base, tree) = (store.flatten(base)?, store.flatten(tree)?);
        let plain = base.oid == base_oid && tree.oid == change.tree;
        let differences = if plain { differences } else { store.differences(&base.oid, &tree.oid)? };
        Ok(Subject { change, base, tree, differences })
    }
}

fn read_policy(subject: &Subject<'_>, config: Option<&Path>) -> Result<Policy, Error> {
    if let Some(file) = config {
        let text = std::fs::read_to_string(file)
            .map_err(|cause| Error::Input(format!("cannot read {}: {cause}; correct --config", file.display())))?;
        return Ok(Policy::parse(&file.display().to_string(), &text)?);
    }
    match subject.base.text(POLICY_FILE) {
        Some(text) => Ok(Policy::parse(&format!("{POLICY_FILE} on the base"), &text)?),
        None if subject.base.reaches(Path::new(POLICY_FILE)) => {
            Err(Error::Input(format!("{POLICY_FILE} on the base is no plain file; commit one in its place")))
        }
        None => Ok(Policy::default()),
    }
}

fn observe<'a>(bench: &Bench<'a>, subject: &Subject<'a>, seen: &mut Observations) -> Result<(), Error> {
    let submodules = subject.tree.entries.iter().filter(|(_, entry)| entry.mode == Mode::Submodule);
    let moved = |path: &PathBuf| subject.differences.iter().any(|change| change.path == *path);
    seen.missing_submodules = submodules.map(|(path, _)| (path.to_string_lossy().into_owned(), moved(path))).collect();

    if seen.missing_submodules.iter().any(|(_, moved)| *moved) {
        return Ok(());
    }
    let suites = proofbox_lang::suites(&subject.base, bench.policy);
    if !suites.is_empty() && subject.differences.iter().any(|change| change.old.is_none()) {
        // Tests that only detection on the change would find do not run, and must not seem to have.
        let tested = |suite: &Suite| suite.test.is_some();
        let known =
            |new: &Suite| suites.iter().any(|old| old.dir == new.dir && (old.test == new.test || old.name == new.name));
        let found = proofbox_lang::suites(&subject.tree, bench.policy);
        seen.new_projects = found
            .into_iter()
            .filter(|new| tested(new) && !known(new))
            .map(|new| if new.dir.is_empty() { ".".into() } else { new.dir })
            .collect();
    }
    for suite in &suites {
        let mut one = SuiteObservation::default();
        let done = stages::suite::observe(bench, subject, &suites, suite, &mut one);
        seen.suites.push(one);
        done?;
    }
    Ok(())
}
