//! Runs a reproduction in fresh sandboxes, on the base and on the change. Nothing comes from the reviewer's box but
//! the text of its new files.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use proofbox_ecosystems::{Part, Selection};
use proofbox_judge::{
    Failure, Grain, Outcome, ReproductionResult, ReproductionRun, ReproductionRuns, Round, ServiceState, TestResult,
    TestRun, Unit, judge_reproduction, plan,
};
use proofbox_report::{Files, POLICY_FILE, Probe, check_path, probe_id};
use proofbox_sandbox::Context;
use proofbox_store::Error;
use proofbox_syntax::harness::is_harness;
use proofbox_syntax::is_source;
use proofbox_syntax::mutants::with_text_of;
use proofbox_syntax::symbols::is_private;
use proofbox_workspace::{BuiltProgram, BuiltTree, TestOptions};

use crate::impact;
use crate::review::reproduction::{Reproduction, with_files};
use crate::review::session::{BuiltSuite, ReviewSession, locked};
use crate::stages::runtime;

const MAX_FILES: usize = 10;

/// Each project with its built base and change.
type Pairs<'p, 'a> = Vec<(&'p BuiltSuite<'a>, [BuiltTree<'a>; 2])>;

fn unbuilt(side: &BuiltTree<'_>) -> Option<ReproductionRun> {
    let failed = side.state.builds.iter().find(|build| !build.run.succeeded())?;
    let said = failed.errors.first().map_or(&failed.run.tail, |error| &error.message);
    Some(ReproductionRun { tests: Vec::new(), run_error: Some(format!("it does not build: {said}")) })
}

fn of_round(id: String, round: &Round) -> ReproductionRun {
    let down = round.services.iter().find_map(|service| match &service.state {
        ServiceState::Failed(how) => Some(format!("the service {} {how}\n{}", service.name, service.tail)),
        _ => None,
    });
    let Some(run) = round.probes.first() else { return ReproductionRun { tests: Vec::new(), run_error: down } };
    let failed =
        run.failure.as_ref().map(|failure| format!("step {}, {}: {}", failure.number, failure.label, failure.why));
    let failure = failed.or(down).map(|message| Failure { message, ..Failure::default() });
    let outcome = if failure.is_some() { Outcome::Failed } else { Outcome::Passed };
    let result = TestResult {
        id,
        outcome,
        unit: Unit::Test,
        file: None,
        package: None,
        failure,
        micros: 0,
        runner: None,
        unnumbered_id: None,
    };
    ReproductionRun { tests: vec![result], run_error: None }
}

impl BuiltSuite<'_> {
    fn runs(&self) -> impl Iterator<Item = &TestRun> {
        self.facts.into_iter().flat_map(|facts| facts.base.iter().chain(&facts.change))
    }

    /// Extracts the results that a reproduction's files added to a run. `recorded` are their ids from an earlier check.
    fn added_in(&self, run: &TestRun, reproduction: &Reproduction, recorded: &[String]) -> ReproductionRun {
        let known: BTreeSet<&str> = self.runs().flat_map(|run| &run.tests).map(|test| test.id.as_str()).collect();
        let suite = self.facts.map(|facts| facts.name.as_str()).filter(|name| !name.is_empty());
        let id = |test: &TestResult| suite.map_or(test.id.clone(), |suite| format!("[{suite}] {}", test.id));
        let is_own = |test: &&TestResult| match &test.file {
            Some(file) if reproduction.files.contains_key(file) => true,
            // A quick check knows only some of the project's own tests.
            Some(file) if self.sides.iter().any(|side| side.tree.has(file)) => false,
            _ => !known.contains(test.id.as_str()) || recorded.contains(&id(test)),
        };
        let (tests, groups): (Vec<_>, Vec<_>) =
            run.tests.iter().filter(is_own).partition(|test| test.unit == Unit::Test);
        let unloaded = groups.iter().find_map(|group| group.failure.as_ref()).map(|failure| failure.message.clone());
        let unfinished = || {
            (!run.complete || run.run.limit.is_some())
                .then(|| format!("the run {} before its end\n{}", run.run.ending(), run.run.tail))
        };
        let tests = tests.into_iter().map(|test| TestResult { id: id(test), ..test.clone() }).collect();
        ReproductionRun { tests, run_error: unloaded.or_else(unfinished) }
    }

    /// All but the project's own test files, if the runner can leave those out.
    fn part_for(&self, reproduction: &Reproduction) -> Option<Part> {
        let holds_it = |home: &str| {
            reproduction.files.keys().any(|path| path == home || Path::new(path).parent() == Some(home.as_ref()))
        };
        let homes = self.runs().flat_map(|run| &run.tests).filter_map(TestResult::home).filter(|home| !holds_it(home));
        let can_choose = self.runs().all(|run| run.grain > Grain::Whole) && self.suite.can_skip_test_files();
        can_choose.then(|| Part::without(homes.cloned().collect(), reproduction.files.keys().cloned().collect()))
    }
}

impl<'a> ReviewSession<'a> {
    /// Validates and runs a reproduction. An [`Error::Input`] is for the reviewer to correct.
    pub fn reproduce(&self, suspicion: usize, reproduction: Reproduction) -> Result<ReproductionResult, Error> {
        let Reproduction { files, steps, .. } = &reproduction;
        if files.len() > MAX_FILES {
            return Err(Error::Input(format!("a reproduction has at most {MAX_FILES} files")));
        } else if steps.is_empty() && !files.keys().any(|path| is_harness(path)) {
            return Err(Error::Input(
                "give a file that is named and placed like the project's tests, or `steps`".into(),
            ));
        }
        for path in files.keys() {
            check_path(path).map_err(|wrong| Error::Input(wrong.to_string()))?;
            let is_taken = |tree: &&proofbox_git::Tree<'_>| {
                tree.reaches(path.as_ref()) || Path::new(path).ancestors().any(|above| tree.get(above).is_some())
            };
            let is_another = locked(&self.reproductions)
                .iter()
                .any(|(of, other)| *of != suspicion && other.files.contains_key(path));
            if [&self.subject.base, &self.subject.tree].iter().any(is_taken) || is_another {
                return Err(Error::Input(format!("{path} is taken; a reproduction is made of new files only")));
            } else if path == POLICY_FILE || proofbox_ecosystems::is_manifest(path) {
                return Err(Error::Input(format!("{path} would change how the project is set up; do without it")));
            }
        }
        let symbols = impact::of_change(self.runner.store, self.subject)
            .ok()
            .flatten()
            .into_iter()
            .flat_map(|traced| traced.impact.symbols);
        for symbol in symbols.filter(|symbol| symbol.status.as_deref() == Some("removed")) {
            let name = symbol.name.rsplit('.').next().unwrap_or_default();
            if is_private(&symbol.path, name)
                && files
                    .values()
                    .flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'))
                    .any(|word| word == name)
            {
                return Err(Error::Input(format!(
                    "{name} is private, and the change is free to remove it; test what callers use"
                )));
            }
        }
        self.replay(suspicion, reproduction, &[])
    }

    pub(super) fn replay(
        &self,
        suspicion: usize,
        reproduction: Reproduction,
        recorded: &[String],
    ) -> Result<ReproductionResult, Error> {
        let mut reproductions = locked(&self.reproductions);
        let name = format!("reproduction-{}", reproductions.len() + 1);
        let (mut replayed, began) =
            (ReproductionRuns { evidence: name.clone(), ..ReproductionRuns::default() }, Instant::now());
        let probe = (!reproduction.steps.is_empty()).then(|| Probe::of(&name, reproduction.steps.clone()));
        let probe = probe.transpose().map_err(Error::Input)?;
        self.runner.progress.step(&format!("replaying {name} on the base and on the change"));
        let exact = self.pairs(&reproduction, false)?;
        while plan::needs_reproduction_run(&replayed, began.elapsed()) {
            let runs = replayed.change.len();
            // In the second run, each changed source also has the other tree's lines in a comment. So a test that only
            // searches the source text gives the same result on both, and does not count.
            let disguised = (runs == 1).then(|| self.pairs(&reproduction, true)).transpose()?;
            let (pairs, cited_as) = (disguised.as_ref().unwrap_or(&exact), (runs == 0).then_some(name.as_str()));
            let [base, change] = match &probe {
                Some(probe) => self.probed(pairs, probe, runs == 0)?,
                None => self.tested(pairs, &reproduction, recorded, cited_as)?,
            };
            replayed.base.push(base);
            replayed.change.push(change);
        }
        self.runner.cite_text(&name, &serde_json::to_string_pretty(&reproduction).doing("record a reproduction")?)?;
        reproductions.push((suspicion, reproduction));
        drop(reproductions);
        let result = judge_reproduction(&replayed);
        locked(&self.found)
            .suspicions
            .get_mut(suspicion.wrapping_sub(1))
            .into_iter()
            .for_each(|lead| lead.replays.push(replayed.clone()));
        Ok(result)
    }

    /// Builds the base and the change with the reproduction's files. A probe needs every project, and a test only its
    /// own.
    fn pairs(&self, reproduction: &Reproduction, is_disguised: bool) -> Result<Pairs<'_, 'a>, Error> {
        let holds_it = |project: &&BuiltSuite<'_>| {
            let mut tests = reproduction.files.keys().filter(|path| is_harness(path));
            project.suite.test.is_some() && tests.any(|path| Path::new(path).starts_with(&project.suite.dir))
        };
        let speaks = |project: &BuiltSuite<'_>| reproduction.files.keys().any(|path| project.suite.speaks(path));
        let projects: Vec<&BuiltSuite<'a>> = if reproduction.steps.is_empty() {
            Vec::from_iter(
                self.projects.iter().filter(holds_it).max_by_key(|project| (speaks(project), project.suite.dir.len())),
            )
        } else {
            self.projects.iter().collect()
        };
        let made = |project: &BuiltSuite<'a>, side: usize| {
            let (own, other) = (&project.sides[side], &project.sides[1 - side].tree);
            let changed = self.subject.differences.iter().map(|change| change.name());
            let disguise = |path: String| {
                let text = String::from_utf8(own.tree.read(&path)?).ok()?;
                Some((with_text_of(&path, &text, &other.text(&path).unwrap_or_default()), path))
            };
            let texts: Vec<_> = changed.filter(|path| is_disguised && is_source(path)).filter_map(disguise).collect();
            let files: Vec<_> =
                texts.iter().map(|(text, path)| (&**path, &**text)).chain(reproduction.listed()).collect();
            let tree = with_files(&self.runner.store.git, &own.tree, &files)?;
            own.with_tree(
                self.runner,
                project.suite,
                &tree,
                ["base, with a reproduction", "change, with a reproduction"][side],
            )
        };
        let pair = |project| Ok((project, self.runner.both(|| made(project, 0), || made(project, 1))?.into()));
        projects.into_iter().map(pair).collect()
    }

    fn probed(&self, pairs: &Pairs<'_, 'a>, probe: &Probe, is_kept: bool) -> Result<[ReproductionRun; 2], Error> {
        let programs = [0, 1]
            .map(|side| BuiltProgram { parts: pairs.iter().map(|(one, sides)| (one.suite, &sides[side])).collect() });
        let (runner, probes) = (self.runner, std::slice::from_ref(probe));
        let rounds = if is_kept {
            runtime::once_on_each(runner, &programs, probes)?
        } else {
            runner
                .both(|| runtime::once(runner, &programs[0], probes), || runtime::once(runner, &programs[1], probes))?
                .into()
        };
        Ok(rounds.map(|round| of_round(probe_id(&probe.name), &round)))
    }

    fn tested(
        &self,
        pairs: &Pairs<'_, 'a>,
        reproduction: &Reproduction,
        recorded: &[String],
        cited_as: Option<&str>,
    ) -> Result<[ReproductionRun; 2], Error> {
        let Some((project, sides)) = pairs.first() else { return Ok(Default::default()) };
        let timeout = Duration::from_secs(60)
            + 10 * Duration::from_millis(project.runs().map(|run| run.run.ms).max().unwrap_or(0));
        let part = project.part_for(reproduction);
        let on = |place: usize| {
            let (side, whose) = (&sides[place], ["base", "change"][place]);
            let cite =
                |run| cited_as.iter().for_each(|name| self.runner.recorder.cite(&format!("{whose}-{name}"), run));
            if let Some(showing) = unbuilt(side) {
                side.state.builds.iter().for_each(|build| cite(&build.run));
                return Ok(showing);
            }
            let selection = part.as_ref().map(|part| Selection { part: Some(part), ..Selection::default() });
            let run =
                side.test(self.runner, project.suite, TestOptions { selection, ..TestOptions::default() }, &|taken| {
                    taken > timeout
                })?;
            cite(&run.run);
            Ok(project.added_in(&run, reproduction, recorded))
        };
        Ok(self.runner.both(|| on(0), || on(1))?.into())
    }
}
