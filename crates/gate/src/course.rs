//! The stages that need sandboxes, in their order.

use std::path::PathBuf;

use proofbox_lang::Suite;
use proofbox_model::{Observations, Report, Setup, SuiteObservation, Verdict, judge};

use crate::bench::Bench;
use crate::lab::{Examiner, Lab, Project};
use crate::stages::{self, Subject};
use crate::staging::Whole;
use crate::{Choice, Error};

/// What is to follow the gate's own stages.
pub(crate) struct Sequel<'a> {
    pub examiner: Option<&'a dyn Examiner>,
    /// Checks whose reproductions are replayed.
    pub earlier: Vec<&'a Report>,
    pub choice: &'a Choice,
}

impl Sequel<'_> {
    pub fn is_due(&self) -> bool {
        self.examiner.is_some() || self.earlier.iter().any(|report| report.suspicions().next().is_some())
    }
}

/// Whether a damaged layer would have shown: everything passed, and so it did on the base before. Any other result
/// may be the damage's, and a failure on both sides would excuse the change.
pub(crate) fn vouches_for_layers(bench: &Bench<'_>, seen: &Observations) -> bool {
    let is_clean = |suite: &SuiteObservation| {
        suite.base.iter().chain(&suite.change).all(|run| !run.has_failures())
            && suite.builds.iter().all(|step| step.change.run.succeeded())
    };
    !bench.trail.marks().is_base_new
        && bench.policy.services.is_empty()
        && bench.policy.probes.is_empty()
        && seen.inquiry.is_none()
        && seen.suites.iter().all(is_clean)
        && judge(seen).verdict == Verdict::Pass
}

pub(crate) fn observe<'a>(
    bench: &Bench<'a>,
    subject: &Subject<'a>,
    suites: &[Suite],
    sequel: &Sequel<'_>,
    seen: &mut Observations,
) -> Result<(), Error> {
    let submodules = subject.tree.submodules()?;
    let moved = |path: &PathBuf| subject.differences.iter().any(|change| change.path == *path);
    seen.missing_submodules =
        submodules.keys().map(|path| (path.to_string_lossy().into_owned(), moved(path))).collect();
    if seen.missing_submodules.iter().any(|(_, moved)| *moved) {
        return Ok(());
    }
    if !suites.is_empty() && subject.differences.iter().any(|change| change.old.is_none()) {
        // Tests that only detection on the change would find do not run, and must not seem to have.
        let known =
            |new: &Suite| suites.iter().any(|old| old.dir == new.dir && (old.test == new.test || old.name == new.name));
        let found = proofbox_lang::suites(&subject.tree, bench.policy)
            .into_iter()
            .filter(|new| new.test.is_some() && !known(new));
        seen.new_projects = found.map(|new| if new.dir.is_empty() { ".".into() } else { new.dir }).collect();
    }
    let (mut built, mut is_whole) = (Vec::new(), true);
    for suite in suites {
        let mut one = SuiteObservation::default();
        let sides = stages::suite::observe(bench, subject, suites, suite, &seen.dependencies, &mut one);
        seen.dependencies
            .iter_mut()
            .for_each(|change| change.install_script |= one.install_scripts.contains(&change.name));
        // A program that does not build has been judged for that.
        is_whole &= one.bystander
            || (one.obstacle.is_none() && one.builds.is_empty() && matches!(one.setup, Setup::Current))
            || matches!(sides, Ok(Some(_)));
        seen.suites.push(one);
        built.extend(sides?.map(|sides| (suite, sides)));
    }
    let (bare, policy) = (Suite::bare(), bench.policy);
    let may_run = stages::runtime::may_run(bench, subject);
    if may_run && is_whole && built.is_empty() {
        built.extend(
            stages::suite::build(bench, subject, &bare, &[], &mut SuiteObservation::default())?
                .map(|sides| (&bare, sides)),
        );
    }
    if may_run && is_whole {
        let wholes =
            [0, 1].map(|side| Whole { parts: built.iter().map(|(suite, sides)| (*suite, &sides[side])).collect() });
        stages::runtime::observe(bench, subject, wholes, seen)?;
    } else if !policy.services.is_empty() || !policy.probes.is_empty() {
        seen.runtime.is_unbuilt = true;
    }
    seen.runtime.dropped = std::mem::take(&mut bench.trail.marks().dropped).into_iter().collect();
    if !sequel.is_due() || seen.empty || !matches!(judge(seen).verdict, Verdict::Pass | Verdict::Review) {
        return Ok(());
    }
    let seen_of =
        |suite: &Suite| suites.iter().position(|one| std::ptr::eq(one, suite)).and_then(|place| seen.suites.get(place));
    let projects = built.iter().map(|(suite, sides)| Project { suite, sides, seen: seen_of(suite) }).collect();
    let lab = Lab::new(bench, subject, projects, seen, sequel.choice);
    let (found, done) = bench.trail.timed("review", || lab.work(&sequel.earlier, sequel.examiner));
    seen.inquiry = Some(found);
    done
}
