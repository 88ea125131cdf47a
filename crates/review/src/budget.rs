//! How much the models may use.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use proofbox_report::text::count;
use proofbox_report::units::show_duration;
use proofbox_store::Progress;

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// The number of model replies in one conversation.
    pub steps: u32,
    /// Input and output tokens, over all conversations. `time` is shared by all of them too.
    pub tokens: u64,
    pub time: Duration,
}

/// A budget that is being spent. As a [`Progress`], it cancels whatever runs when the time is up.
pub(crate) struct Meter<'a> {
    pub budget: Budget,
    pub progress: &'a dyn Progress,
    began: Instant,
    spent: AtomicU64,
}

impl<'a> Meter<'a> {
    pub fn start(budget: Budget, progress: &'a dyn Progress) -> Self {
        Self { budget, progress, began: Instant::now(), spent: AtomicU64::new(0) }
    }

    pub fn spend(&self, tokens: u64) {
        self.spent.fetch_add(tokens, Ordering::Relaxed);
    }

    pub fn tokens_left(&self) -> u64 {
        self.budget.tokens.saturating_sub(self.spent.load(Ordering::Relaxed))
    }

    pub fn time_left(&self) -> Duration {
        self.budget.time.saturating_sub(self.began.elapsed())
    }

    /// Which budget has run out, if any.
    pub fn exhausted(&self) -> Option<String> {
        let time = self.time_left().is_zero().then(|| format!("the {} ran out", show_duration(self.budget.time)));
        time.or_else(|| {
            (self.tokens_left() == 0).then(|| format!("the {} ran out", count(self.budget.tokens as usize, "token")))
        })
    }
}

impl Progress for Meter<'_> {
    fn step(&self, _doing: &str) {}

    fn warn(&self, _message: &str) {}

    fn is_cancelled(&self) -> bool {
        self.progress.is_cancelled() || self.time_left().is_zero()
    }
}
