//! What runs calls on one side.

use crate::outcome::Outcome;
use crate::value::Input;

#[derive(Clone, Copy, Debug, Default)]
pub struct RunOptions {
    /// For the language's source of random numbers.
    pub seed: u32,
    /// Wait longer before a call counts as hung.
    pub is_patient: bool,
}

pub trait Worker: Send {
    /// One outcome for each input.
    fn run(&mut self, inputs: &[Input], options: RunOptions) -> Vec<Outcome>;

    /// Makes the next call in a new process, which orders its sets by this seed.
    fn restart(&mut self, hash_seed: u32);
}

/// Does the same with both workers at once.
pub(crate) fn on_both<T: Send>(
    [base, change]: &mut [&mut dyn Worker; 2],
    work: impl Fn(&mut dyn Worker) -> T + Sync,
) -> [T; 2] {
    std::thread::scope(|scope| {
        let on_base = scope.spawn(|| work(*base));
        let on_change = work(*change);
        [on_base.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), on_change]
    })
}
