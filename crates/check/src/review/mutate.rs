//! Mutation testing: makes small edits to the changed lines, one at a time, and sees whether any test fails.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use proofbox_ecosystems::{Part, Selection};
use proofbox_git::Tree;
use proofbox_judge::{Outcome, Round, ServiceState, TestRun};
use proofbox_report::text::count;
use proofbox_report::{Files, Mutation, Mutations, Probe};
use proofbox_store::Error;
use proofbox_syntax::harness::is_harness;
use proofbox_syntax::mutants::{self, Mutant};
use proofbox_workspace::{BuiltProgram, BuiltTree, TestOptions};

use crate::review::reproduction::with_files;
use crate::review::session::{BuiltSuite, ReviewSession, locked};
use crate::stages::runtime;
use crate::stages::tests::reachable::reached;

/// The results of a project's affected tests on the unmutated change.
struct Control<'p, 'a> {
    project: &'p BuiltSuite<'a>,
    part: Option<Part>,
    run: TestRun,
}

#[derive(Clone, Copy)]
enum MutationResult {
    Noticed,
    Unnoticed,
    Unbuilt,
    Untried,
}

fn passed(run: &TestRun) -> BTreeSet<&str> {
    run.tests.iter().filter(|test| test.outcome == Outcome::Passed).map(|test| test.id.as_str()).collect()
}

fn is_sound(round: &Round) -> bool {
    let is_up = round.services.iter().all(|service| !matches!(service.state, ServiceState::Failed(_)));
    is_up && round.limit.is_none() && round.probes.iter().all(|run| run.failure.is_none())
}

impl<'a> ReviewSession<'a> {
    /// `None` if there is no time budget, or no test or probe that could notice a mutation.
    pub(super) fn mutate(&self, time: Duration) -> Result<Option<Mutations>, Error> {
        if time.is_zero() {
            return Ok(None);
        }
        let (subject, deadline) = (self.subject, Instant::now() + time);
        let paths = subject.differences.iter().map(|change| change.name()).filter(|path| !is_harness(path));
        let files: Vec<(String, String)> =
            paths.filter_map(|path| Some((String::from_utf8(subject.tree.read(&path)?).ok()?, path))).collect();
        let mut all: Vec<(usize, usize, &(String, String), Mutant)> = Vec::new();
        for file @ (text, path) in &files {
            let mutants = mutants::of(path, &subject.base.text(path).unwrap_or_default(), text);
            let (mut lines, mut on_line, mut last) = (0, 0, 0);
            for mutant in mutants {
                (lines, on_line) = if mutant.line == last { (lines, on_line + 1) } else { (lines + 1, 0) };
                last = mutant.line;
                all.push((on_line, lines, file, mutant));
            }
        }
        // Try one mutation of every line, alternating between files, before a second of any line.
        all.sort_by_key(|(on_line, lines, ..)| (*on_line, *lines));
        if all.is_empty() {
            return Ok(Some(Mutations::default()));
        }
        self.runner.progress.step(&format!("trying {} of the changed lines", count(all.len(), "mutation")));
        let (controls, probes) =
            (in_time(self.controls(deadline), deadline)?.unwrap_or_default(), self.steady_probes());
        if controls.is_empty() && probes.is_empty() {
            return Ok((Instant::now() > deadline).then(|| Mutations { untried: all.len(), ..Mutations::default() }));
        }
        let (waiting, found) = (Mutex::new(all.iter()), Mutex::new(Mutations::default()));
        let work = || {
            while let Some((.., (text, path), mutant)) = { locked(&waiting).next() } {
                let result = if Instant::now() < deadline {
                    let tree = with_files(&self.runner.store.git, &subject.tree, &[(path, &mutant.apply(text))])?;
                    in_time(self.try_mutation(&tree, &controls, &probes, deadline), deadline)?
                        .unwrap_or(MutationResult::Untried)
                } else {
                    MutationResult::Untried
                };
                let mut found = locked(&found);
                match result {
                    MutationResult::Noticed => found.noticed += 1,
                    MutationResult::Unbuilt => found.unbuilt += 1,
                    MutationResult::Untried => found.untried += 1,
                    MutationResult::Unnoticed => {
                        let [was, now] = mutant.lines(text).map(|line| self.redacted(&line));
                        found.unnoticed.push(Mutation { path: path.clone(), line: mutant.line, was, now });
                    }
                }
            }
            Ok::<_, Error>(())
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..self.runner.width()).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|one| one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
        let mut found = std::mem::take(&mut *locked(&found));
        found
            .unnoticed
            .sort_by(|one, other| (&one.path, one.line, &one.now).cmp(&(&other.path, other.line, &other.now)));
        Ok(Some(found))
    }

    fn test(
        &self,
        control: &Control<'_, 'a>,
        side: &BuiltTree<'a>,
        overdue: &(dyn Fn(Duration) -> bool + Sync),
    ) -> Result<TestRun, Error> {
        let selection = control.part.as_ref().map(|part| Selection { part: Some(part), ..Selection::default() });
        side.test(
            self.runner,
            control.project.suite,
            TestOptions { selection, bytecode: true, ..TestOptions::default() },
            overdue,
        )
    }

    fn controls(&self, deadline: Instant) -> Result<Vec<Control<'_, 'a>>, Error> {
        let mut controls = Vec::new();
        for project in self.projects.iter().filter(|project| project.suite.test.is_some()) {
            let Some((facts, base)) = project.facts.and_then(|facts| Some((facts, facts.base.first()?))) else {
                continue;
            };
            if facts.untouched_by_change {
                continue;
            }
            let part = reached(&self.check, project.suite, &project.sides[0], base, facts)?.ok();
            let mut control = Control { project, part: part.filter(|_| !self.check.quick), run: TestRun::default() };
            control.run = self.test(&control, &project.sides[1], &|_| Instant::now() > deadline)?;
            self.runner.recorder.cite("mutation-control", &control.run.run);
            // Drop flaky tests, which would seem to notice any mutation.
            let steady: Vec<_> = facts.change.iter().map(passed).collect();
            control.run.tests.retain(|test| {
                !facts.known_flaky.contains(&test.id) && steady.iter().all(|ids| ids.contains(&*test.id))
            });
            if control.run.run.limit.is_none() && !passed(&control.run).is_empty() {
                controls.push(control);
            }
        }
        Ok(controls)
    }

    /// The policy's probes that passed in every run on the change. Chat probes are left out, because they vary.
    fn steady_probes(&self) -> Vec<Probe> {
        let rounds = &self.facts.runtime.change;
        let is_steady = |probe: &&Probe| {
            let mut runs =
                rounds.iter().flat_map(|round| &round.probes).filter(|run| run.name == probe.name).peekable();
            probe.chat.is_none() && runs.peek().is_some() && runs.all(|run| run.failure.is_none())
        };
        let unfilmed = |mut probe: Probe| (probe.video = Some(false), probe).1;
        self.runner.policy.probes.iter().filter(is_steady).cloned().map(unfilmed).collect()
    }

    fn try_mutation(
        &self,
        tree: &Tree<'a>,
        controls: &[Control<'_, 'a>],
        probes: &[Probe],
        deadline: Instant,
    ) -> Result<MutationResult, Error> {
        let mut sides = Vec::new();
        for project in &self.projects {
            let control = controls.iter().find(|control| std::ptr::eq(control.project, project));
            if control.is_none() && probes.is_empty() {
                continue;
            }
            let side = project.sides[1].with_tree(self.runner, project.suite, tree, "mutated change")?;
            if !side.builds_succeeded() && project.sides[1].builds_succeeded() {
                return Ok(MutationResult::Unbuilt);
            }
            if let Some(control) = control {
                let timeout = Duration::from_secs(10) + 5 * Duration::from_millis(control.run.run.ms);
                let run = self.test(control, &side, &|taken| taken > timeout || Instant::now() > deadline)?;
                if run.run.limit.is_some() && Instant::now() > deadline {
                    return Ok(MutationResult::Untried);
                } else if !passed(&control.run).is_subset(&passed(&run)) || run.run.limit.is_some() {
                    return Ok(MutationResult::Noticed);
                }
            }
            sides.push((project.suite, side));
        }
        let program = BuiltProgram { parts: sides.iter().map(|(suite, side)| (*suite, side)).collect() };
        let is_noticed = !probes.is_empty() && !is_sound(&runtime::once(self.runner, &program, probes)?);
        Ok(if is_noticed { MutationResult::Noticed } else { MutationResult::Unnoticed })
    }
}

/// Turns a machine error after the deadline into `None`: the sandbox may just have been waiting for capacity.
fn in_time<T>(result: Result<T, Error>, deadline: Instant) -> Result<Option<T>, Error> {
    match result {
        Err(Error::Machine(_)) if Instant::now() > deadline => Ok(None),
        other => other.map(Some),
    }
}
