//! Labelled rows, as reports and records of runs have them.

use proofbox_report::{Replay, Traffic};

use crate::render::style::{DIM, inline};

pub(crate) type Rows = Vec<(&'static str, String)>;

/// Only the first line has the label.
pub(crate) fn labelled(label: &'static str, lines: Vec<String>) -> Rows {
    lines.into_iter().enumerate().map(|(place, line)| (if place == 0 { label } else { "" }, line)).collect()
}

pub(crate) fn table(rows: Rows) -> String {
    rows.into_iter().map(|(label, text)| format!("  {DIM}{label:<10}{DIM:#}{text}\n")).collect()
}

pub(crate) fn traffic(network: &[Traffic]) -> Rows {
    let line = |tried: &Traffic| {
        let how =
            tried.denied.as_ref().map(|why| format!(", refused: {why}")).or(tried.mocked.then(|| ", mocked".into()));
        inline(&format!("{tried}{}", how.unwrap_or_default()))
    };
    labelled("network", network.iter().map(line).collect())
}

pub(crate) fn replay(replay: Option<&Replay>) -> Rows {
    let lines = replay.into_iter().flat_map(|replay| match &replay.differences[..] {
        [] => vec![format!("nothing differs from {}", replay.of)],
        differences => [format!("this differs from {}:", replay.of)]
            .into_iter()
            .chain(differences.iter().map(|line| inline(line)))
            .collect(),
    });
    labelled("replay", lines.collect())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    OneScreen,
    /// Every finding and the impact, for the person who is about to decide.
    Decision,
    Whole,
}
