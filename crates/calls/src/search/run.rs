//! The rounds of a search.

use std::collections::{BTreeSet, HashSet};

use fastrand::Rng;

use super::corpus::Nearness;
use super::found::{Class, Example, Found};
use super::results::{Candidate, SearchResult};
use super::target::Target;
use crate::catalog::Catalog;
use crate::outcome::{DifferenceKind, End, Outcome, steady_differences};
use crate::seeds::{RecordedCall, Seeds};
use crate::shrink::simpler_inputs;
use crate::value::Input;
use crate::vary::{Pool, Varier};
use crate::worker::{RunOptions, Worker, on_both};

const ROUND: usize = 100;
const FIRST_ROUND: usize = 10;
const SHRINKING_ROUND: usize = 24;
const MAX_SHRINKING_INPUTS: usize = 400;
const MAX_CANDIDATES: usize = 24;

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub inputs: usize,
    /// The processor time of the calls on the slower side.
    pub micros: u64,
}

/// The markers of the code that tests show to be meant to differ.
#[derive(Clone, Debug, Default)]
pub struct Proven {
    pub markers: BTreeSet<u32>,
    /// These count only once a test's own call is seen to differ there.
    pub doubtful: BTreeSet<u32>,
}

struct Search<'a, 'w> {
    catalog: &'a Catalog,
    proven: Proven,
    markers_of_differing_tests: BTreeSet<u32>,
    workers: [&'w mut dyn Worker; 2],
    targets: Vec<Target<'a>>,
    found: Found,
    tried: HashSet<Input>,
    random: Rng,
    budget: Budget,
    micros: u64,
}

/// `workers` are the base's and the change's.
pub fn search(
    catalog: &Catalog,
    recorded: &[RecordedCall],
    proven: Proven,
    workers: [&mut dyn Worker; 2],
    budget: Budget,
) -> SearchResult {
    let seeds = Seeds::of(catalog, recorded);
    let (pool, targets) =
        (Pool::of(catalog, &seeds), catalog.changed().map(|function| Target::new(catalog, function)).collect());
    let (found, tried, markers_of_differing_tests) = Default::default();
    let mut search = Search {
        catalog,
        proven,
        markers_of_differing_tests,
        workers,
        targets,
        found,
        tried,
        random: Rng::with_seed(0),
        budget,
        micros: 0,
    };
    for inputs in search.first_inputs(&seeds).chunks(ROUND / 2) {
        if search.micros < budget.micros / 2 {
            search.run(inputs, true);
        }
    }
    while search.tried.len() < budget.inputs && search.micros < budget.micros {
        let inputs = search.next_inputs(&pool);
        if inputs.is_empty() {
            break;
        }
        search.run(&inputs, false);
    }
    let (inputs, ran_out_of_time) = (search.tried.len(), search.micros >= budget.micros);
    let candidates = search.candidates();
    let tallies =
        search.targets.into_iter().map(|target| (target.function.id, target.finish(&seeds, ran_out_of_time))).collect();
    SearchResult {
        tallies,
        candidates,
        markers_of_differing_tests: search.markers_of_differing_tests,
        inputs,
        ran_out_of_time,
    }
}

impl Search<'_, '_> {
    /// The seeds, with most from the functions that are nearest to the change. Those of one function are spread evenly
    /// over its sizes.
    fn first_inputs(&mut self, seeds: &Seeds) -> Vec<Input> {
        let mut ranked = Vec::new();
        for (id, inputs) in &seeds.inputs {
            let distance = self.targets.iter().filter_map(|target| target.callers.get(id)).min();
            let mut order: Vec<&Input> = inputs.iter().collect();
            self.random.shuffle(&mut order[1..]);
            let step = distance.map_or(24, |distance| 1 + distance);
            ranked.extend((1..).zip(order).map(|(place, input)| (place * step, input)));
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        let chosen: Vec<Input> =
            ranked.into_iter().take(self.budget.inputs / 4).map(|(_, input)| input.clone()).collect();
        self.tried.extend(chosen.iter().cloned());
        chosen
    }

    fn next_inputs(&mut self, pool: &Pool) -> Vec<Input> {
        let open: Vec<usize> =
            (0..self.targets.len()).filter(|place| !self.found.settles(self.targets[*place].function.id)).collect();
        let entries: Vec<_> = self.targets.iter().map(Target::entries).collect();
        // A round is short while the calls may be slow.
        let affordable = (self.budget.micros.saturating_sub(self.micros)
            / (1 + self.micros / (1 + self.tried.len() as u64))) as usize;
        let (wanted, mut inputs) = (ROUND.min(FIRST_ROUND + self.tried.len()).min(affordable + 1), Vec::new());
        for _ in 0..wanted * 8 {
            let Some(&place) = self.random.choice(&open).filter(|_| inputs.len() < wanted) else { break };
            let Target { corpus, dictionary, tally, .. } = &mut self.targets[place];
            let known = corpus.pick(&mut self.random);
            let mut varier = Varier { random: &mut self.random, catalog: self.catalog, pool, dictionary };
            let share_of_new = if tally.compared == 0 {
                50
            } else if self.catalog.has_entry_markers {
                6
            } else {
                25
            };
            let input = match known.filter(|_| !varier.chance(share_of_new)) {
                Some(known) if tally.has_doubt && varier.chance(25) => varier.then_another_method(known),
                Some(known) => Some(varier.input(known)),
                None => {
                    let nearer = (0..2).filter_map(|_| varier.random.choice(0..entries[place].len())).min();
                    nearer.and_then(|nearer| varier.generate_input(entries[place][nearer]))
                }
            };
            inputs.extend(input.filter(|input| self.tried.insert(input.clone())));
        }
        inputs
    }

    /// Each input's outcome on the base, on the base again, and on the change. The base runs again only where it matters.
    fn outcomes(&mut self, inputs: &[Input]) -> Vec<[Outcome; 3]> {
        let [base, change] = on_both(&mut self.workers, |worker| worker.run(inputs, RunOptions::default()));
        let differs: Vec<bool> = base
            .iter()
            .zip(&change)
            .map(|(base, change)| base.is_complete() && !base.differences(change).is_empty())
            .collect();
        let doubtful: Vec<Input> =
            inputs.iter().zip(&differs).filter(|(_, differs)| **differs).map(|(input, _)| input.clone()).collect();
        let again = self.workers[0].run(&doubtful, RunOptions { seed: 1, ..RunOptions::default() });
        let time = |outcomes: &[Outcome]| outcomes.iter().map(|outcome| outcome.micros).sum::<u64>();
        self.micros += time(&base).max(time(&change)) + time(&again);
        let mut again = again.into_iter();
        let join = |((base, change), differs): ((Outcome, Outcome), bool)| {
            let again = differs.then(|| again.next()).flatten().unwrap_or_else(|| base.clone());
            [base, again, change]
        };
        base.into_iter().zip(change).zip(differs).map(join).collect()
    }

    fn run(&mut self, inputs: &[Input], are_seeds: bool) {
        for (input, outcomes) in inputs.iter().zip(self.outcomes(inputs)) {
            let [base, again, change] = &outcomes;
            let is_alike = base.differences(change).is_empty();
            if are_seeds
                && base.kind_of_difference(change).is_some()
                && steady_differences(base, &[again], change).iter().any(|place| !place.is_private())
            {
                let reached: BTreeSet<u32> =
                    self.targets.iter().flat_map(|target| target.reached(input, change)).collect();
                self.proven.markers.extend(&reached & &self.proven.doubtful);
                self.markers_of_differing_tests.extend(reached);
            }
            for target in &mut self.targets {
                target.count(input, [base, change], is_alike);
                let nearness = target
                    .nearness(input, change)
                    .filter(|near| are_seeds || *near > Nearness::Possible || target.corpus.is_empty());
                if let Some(nearness) = nearness.filter(|_| base.is_complete()) {
                    target.corpus.add(input, change, nearness, target.distance(input).unwrap_or(3), are_seeds);
                }
            }
            if let Some((class, example)) = (!is_alike).then(|| self.classify(input, outcomes)).flatten() {
                self.found.add(class, example, are_seeds);
            }
        }
    }

    /// `None` if outsiders can see no steady difference.
    fn classify(&self, input: &Input, outcomes: [Outcome; 3]) -> Option<(Class, Example)> {
        let [base, again, change] = &outcomes;
        steady_differences(base, &[again], change).into_iter().find(|place| !place.is_private())?;
        let kind = base.kind_of_difference(change)?;
        let mut reached: Vec<(&Target<'_>, BTreeSet<u32>)> =
            self.targets.iter().map(|target| (target, target.reached(input, change))).collect();
        // A call that crashed reports no markers.
        let ran_none = reached.iter().all(|(_, markers)| markers.is_empty());
        reached
            .retain(|(target, markers)| if ran_none { target.distance(input).is_some() } else { !markers.is_empty() });
        let markers: BTreeSet<u32> = reached.iter().flat_map(|(_, markers)| markers).copied().collect();
        let is_covered =
            if ran_none { !self.proven.markers.is_empty() } else { markers.is_subset(&self.proven.markers) };
        reached.retain(|(_, own)| is_covered || ran_none || !own.is_subset(&self.proven.markers));
        // A new function is reported at the changed code that calls it.
        let (target, _) = reached
            .iter()
            .min_by_key(|(target, _)| (target.function.is_new, target.distance(input).unwrap_or(usize::MAX)))?;
        let is_minor = kind == DifferenceKind::Wording || (is_covered && kind != DifferenceKind::Crash);
        let class = Class { is_minor, suspects: reached.len(), function: target.function.id, is_covered, kind };
        let is_internal = self.catalog.of_call(&input.call).is_some_and(|function| function.is_internal());
        let rank = (
            is_internal,
            !base.is_meaningful() && base.result().is_none(),
            target.distance(input).unwrap_or(9),
            input.size(),
        );
        let suspects = reached.iter().map(|(target, _)| target.function.id).collect();
        Some((class, Example { input: input.clone(), outcomes, markers, suspects, rank }))
    }

    /// The smallest input that still shows the same kind of difference. `None` if that is the given one.
    fn shrink(&mut self, class: &Class, first: &Example) -> Option<Example> {
        let (mut best, mut tried, limit) = (None::<Example>, HashSet::new(), self.micros + self.budget.micros / 3);
        let max_inputs = if class.is_minor { MAX_SHRINKING_INPUTS / 5 } else { MAX_SHRINKING_INPUTS };
        while tried.len() < max_inputs && self.micros < limit {
            let simpler = simpler_inputs(self.catalog, best.as_ref().map_or(&first.input, |best| &best.input));
            let batch: Vec<Input> =
                simpler.into_iter().filter(|one| tried.insert(one.clone())).take(SHRINKING_ROUND).collect();
            if batch.is_empty() {
                break;
            }
            let outcomes = self.outcomes(&batch);
            let mut classified =
                batch.iter().zip(outcomes).filter_map(|(input, outcomes)| self.classify(input, outcomes));
            let is_same = |own: &Class| {
                (own.function, own.kind, own.is_covered) == (class.function, class.kind, class.is_covered)
            };
            best = classified
                .find(|(own, example)| is_same(own) && example.rank.1 <= first.rank.1)
                .map(|(_, example)| example)
                .or(best);
        }
        best
    }

    /// A difference that ran the code of an earlier one is not shrunk. It is only needed if that cannot be confirmed.
    fn candidates(&mut self) -> Vec<Candidate> {
        let (found, mut reported, mut candidates) = (std::mem::take(&mut self.found), BTreeSet::new(), Vec::new());
        let results_of = |id: u32| {
            self.targets.iter().find(|target| target.function.id == id).map_or(0, |target| target.base_results.len())
        };
        let mut groups: Vec<_> = (found.0.iter())
            .map(|(class, group)| {
                (
                    class,
                    group,
                    group
                        .fitted_input(self.catalog, results_of(class.function))
                        .filter(|_| class.is_minor && class.is_covered),
                )
            })
            .collect();
        groups.sort_by_key(|(class, group, fitted)| (class.is_minor && fitted.is_none(), group.examples[0].rank.0));
        for (class, group, fitted) in groups {
            let best = &group.examples[0];
            let is_first = best.suspects.is_disjoint(&reported);
            if candidates.len() == MAX_CANDIDATES || (!is_first && class.is_minor && fitted.is_none()) {
                continue;
            }
            reported.extend(is_first.then_some(class.function));
            let mut candidate = group.candidate(class);
            if let Some(fitted) = fitted {
                (candidate.is_tied_to_literals, candidate.examples) = (true, vec![fitted.clone()]);
            } else if is_first
                && !matches!(best.outcomes[2].end, End::Hung | End::Crashed)
                && let Some(Example { input, outcomes, markers, .. }) = self.shrink(class, best)
            {
                candidate.markers = markers;
                candidate.examples.insert(0, (input, outcomes));
            }
            candidates.push(candidate);
        }
        candidates
    }
}
