//! Records what one sandbox reached, what it was refused, and its HTTP exchanges.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use proofbox_report::Traffic;
use serde::{Deserialize, Serialize};

use crate::har::{Exchange, Har};
use crate::locked;

/// These bound what a sandbox can make proofbox remember. The oldest go first.
const MAX_LINES: usize = 8192;
const MAX_EXCHANGES: usize = 10_000;
const MAX_BYTES: usize = 128 << 20;

/// A point in a sandbox's life. The default is its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(u64);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Seen {
    pub traffic: Vec<Traffic>,
    /// Empty unless the policy traces.
    pub har: Har,
}

#[derive(Default)]
pub(crate) struct Journal {
    pub now: Mark,
    /// When each was last recorded, and how often.
    lines: BTreeMap<Traffic, (Mark, u64)>,
    exchanges: VecDeque<(Mark, Arc<Mutex<Exchange>>)>,
}

impl Journal {
    fn tick(&mut self) -> Mark {
        self.now.0 += 1;
        self.now
    }

    pub fn record(&mut self, line: Traffic) {
        let now = self.tick();
        let (at, count) = self.lines.entry(line).or_default();
        (*at, *count) = (now, *count + 1);
        if self.lines.len() > MAX_LINES {
            // Refusals are evicted first, so that a flood of them cannot hide what was reached.
            let oldest = self.lines.iter().min_by_key(|(line, at)| (line.denied.is_none(), **at));
            if let Some(oldest) = oldest.map(|(line, _)| line.clone()) {
                self.lines.remove(&oldest);
            }
        }
    }

    /// Takes back one recording of the line. Any others stay.
    pub fn retract(&mut self, line: &Traffic) {
        match self.lines.get_mut(line) {
            Some((_, count @ 2..)) => *count -= 1,
            _ => _ = self.lines.remove(line),
        }
    }

    /// The exchange is filled in as it goes on.
    pub fn trace(&mut self, exchange: Exchange) -> Arc<Mutex<Exchange>> {
        let mut held: usize = self.exchanges.iter().map(|(_, exchange)| locked(exchange).held()).sum();
        for (_, old) in &self.exchanges {
            if held <= MAX_BYTES {
                break;
            }
            held = held.saturating_sub(locked(old).drop_bodies());
        }
        while held > MAX_BYTES
            && let Some((_, oldest)) = self.exchanges.pop_front()
        {
            held = held.saturating_sub(locked(&oldest).held());
        }
        let (now, shared) = (self.tick(), Arc::new(Mutex::new(exchange)));
        self.exchanges.push_back((now, Arc::clone(&shared)));
        self.exchanges.drain(..self.exchanges.len().saturating_sub(MAX_EXCHANGES));
        shared
    }

    /// `clean` is applied to all text from the sandbox.
    pub fn since(&self, mark: Mark, clean: &dyn Fn(&str) -> String) -> Seen {
        let traffic = self.lines.iter().filter(|(_, (at, _))| *at > mark).map(|(line, _)| line.clone()).collect();
        let exchanges = self.exchanges.iter().filter(|(at, _)| *at > mark);
        Seen { traffic, har: Har::of(exchanges.map(|(_, exchange)| locked(exchange).entry(clean))) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_connection_does_not_erase_an_earlier_one() {
        let (mut journal, line) = (Journal::default(), Traffic { host: "a.test".into(), ..Traffic::default() });
        let lines = |journal: &Journal| journal.since(Mark::default(), &str::to_owned).traffic.len();
        journal.record(line.clone());
        journal.record(line.clone());
        journal.retract(&line);
        assert_eq!(lines(&journal), 1);
        journal.retract(&line);
        assert_eq!(lines(&journal), 0);
    }
}
