//! Runs a candidate's inputs again, in processes that have run nothing else.

use crate::outcome::{End, Outcome};
use crate::search::Candidate;
use crate::value::Input;
use crate::witness::Witness;
use crate::worker::{RunOptions, Worker, on_both};

/// How often the base repeats a call in one process, to show what varies by itself.
const REPEATS: u32 = 6;

/// The base's worker and the change's, in sandboxes of their own.
pub type FreshWorkers<'w> = [&'w mut dyn Worker; 2];

fn first_run(worker: &mut dyn Worker, input: &Input, hash_seed: u32) -> Outcome {
    worker.restart(hash_seed);
    worker.run(std::slice::from_ref(input), RunOptions { seed: 0, is_patient: true }).pop().unwrap_or_default()
}

fn attempt(workers: &mut FreshWorkers<'_>, input: &Input, earlier_base: &Outcome) -> Option<Witness> {
    let [base, change] = on_both(workers, |worker| first_run(worker, input, 1));
    Witness::of(input, &[&base], &[&change])?;
    // The base runs before and after the change, so that a clock shows as varying.
    let [base_again, change_again] = match change.end {
        End::Hung => [first_run(workers[0], input, 2), change.clone()],
        _ => on_both(workers, |worker| first_run(worker, input, 2)),
    };
    let repeat = |seed| workers[0].run(std::slice::from_ref(input), RunOptions { seed, is_patient: true });
    let repeats: Vec<Outcome> = (1..=REPEATS).flat_map(repeat).collect();
    let all_base: Vec<&Outcome> = [&base, &base_again, earlier_base].into_iter().chain(&repeats).collect();
    Witness::of(input, &all_base, &[&change, &change_again])
}

/// `None` if no example differs reliably. One that differed only after other calls is also tried twice in a row.
pub fn confirm(workers: &mut FreshWorkers<'_>, candidate: &Candidate, can_repeat: bool) -> Option<Witness> {
    let once = candidate.examples.iter().take(2).map(|(input, [base, ..])| (input.clone(), base));
    let twice = candidate.examples.iter().filter(|(input, _)| can_repeat && input.receiver.is_none()).take(2);
    let twice = twice.map(|(input, [base, ..])| (Input { is_repeated: true, ..input.clone() }, base));
    once.chain(twice).find_map(|(input, base)| {
        attempt(workers, &input, base)
            .filter(|witness| witness.base.kind_of_difference(&witness.change) == Some(candidate.kind))
    })
}
