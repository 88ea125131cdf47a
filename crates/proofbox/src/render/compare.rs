//! Prints attempts side by side: a column for each, and a row for each thing in which they can differ.

use std::collections::BTreeSet;
use std::time::Duration;

use anstyle::Style;
use proofbox_report::Tests;
use proofbox_report::units::show_duration;
use proofbox_store::{Attempt, Comparison};

use crate::render::style::{BOLD, DIM, GREEN, RED, colour_of, inline};

const WIDEST_LABEL: usize = 44;
const WIDEST_CELL: usize = 28;
const MAX_ROWS_OF_A_KIND: usize = 15;

type Cell = (Style, String);

fn plain(text: impl ToString) -> Option<Cell> {
    Some((Style::new(), text.to_string()))
}

/// Shortens text to `width`. Labels keep their end, which tells one test or file from another.
fn fit(text: &str, width: usize, keep_end: bool) -> String {
    let all: Vec<char> = inline(text).chars().collect();
    match all.len().checked_sub(width).filter(|over| *over > 0) {
        None => all.iter().collect(),
        Some(over) if keep_end => ['…'].iter().chain(&all[over + 1..]).collect(),
        Some(_) => all[..width - 1].iter().chain(&['…']).collect(),
    }
}

fn fates(tests: &Tests) -> [(&Vec<String>, Style, &'static str); 5] {
    let Tests { regressed, fixed, still_failing, removed, added, .. } = tests;
    [
        (regressed, RED, "regressed"),
        (fixed, GREEN, "fixed"),
        (still_failing, DIM, "still failing"),
        (removed, RED, "removed"),
        (added, Style::new(), "added"),
    ]
}

pub fn table(comparison: &Comparison) -> String {
    let attempts = &comparison.attempts;
    let row = |label: &str, cell: &dyn Fn(&Attempt) -> Option<Cell>| {
        (fit(label, WIDEST_LABEL, true), attempts.iter().map(cell).collect::<Vec<_>>())
    };
    let same_as = |one: &Attempt| {
        attempts.iter().find(|other| other.tree.is_some() && other.tree == one.tree).filter(|first| first.id != one.id)
    };
    let mut rows = vec![
        row("", &|one| Some((BOLD, one.id.clone()))),
        row("", &|one| plain(&one.what)),
        row("verdict", &|one| one.verdict.map(|verdict| (colour_of(verdict), verdict.to_string()))),
        row("because of", &|one| {
            plain(one.reasons.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
                .filter(|_| !one.reasons.is_empty())
        }),
        row("exit", &|one| one.status.map(|status| (if status == 0 { GREEN } else { RED }, status.to_string()))),
        row("tests", &|one| {
            one.tests.as_ref().and_then(|tests| plain(format!("{} of {} pass", tests.passed, tests.total)))
        }),
        row("time", &|one| plain(show_duration(Duration::from_millis(one.ms)))),
        row("same tree as", &|one| plain(&same_as(one)?.id)),
    ];
    let mut each =
        |names: BTreeSet<&String>, cell: &dyn Fn(&Attempt, &String) -> Option<Cell>, only_differing: bool| {
            let all = names.into_iter().map(|name| row(name, &|one| cell(one, name)));
            let all: Vec<_> =
                all.filter(|(_, cells)| !only_differing || cells.iter().any(|cell| *cell != cells[0])).collect();
            let more = all.len().saturating_sub(MAX_ROWS_OF_A_KIND);
            rows.extend(all.into_iter().take(MAX_ROWS_OF_A_KIND));
            rows.extend((more > 0).then(|| row(&format!("… and {more} more"), &|_| plain(""))));
        };
    let tests = attempts.iter().flat_map(|one| &one.tests).flat_map(fates).flat_map(|(ids, ..)| ids);
    let fate = |one: &Attempt, id: &String| {
        fates(one.tests.as_ref()?)
            .into_iter()
            .find(|(ids, ..)| ids.contains(id))
            .map(|(_, style, fate)| (style, fate.into()))
    };
    each(tests.collect(), &fate, true);
    let lines = |one: &Attempt, path: &String| {
        one.files.get(path).and_then(|(added, removed)| plain(format!("+{added} -{removed}")))
    };
    each(attempts.iter().flat_map(|one| one.files.keys()).collect(), &lines, false);
    let digest = |one: &Attempt, name: &String| plain(format!("{:.8}", one.results.get(name)?));
    each(attempts.iter().flat_map(|one| one.results.keys()).collect(), &digest, false);
    rows.retain(|(_, cells)| cells.iter().any(Option::is_some));

    let text = |cell: &Option<Cell>| cell.as_ref().map_or("-".into(), |(_, text)| fit(text, WIDEST_CELL, false));
    let label_width = rows.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0);
    let width = |column: usize| rows.iter().map(|(_, cells)| text(&cells[column]).chars().count()).max().unwrap_or(0);
    let line = |(label, cells): &(String, Vec<Option<Cell>>)| {
        let cells = cells.iter().enumerate().map(|(column, cell)| {
            let (style, width) = (
                cell.as_ref().map_or(DIM, |(style, _)| *style),
                if column + 1 == cells.len() { 0 } else { width(column) },
            );
            format!("  {style}{:<width$}{style:#}", text(cell))
        });
        format!("{DIM}{label:<label_width$}{DIM:#}{}\n", cells.collect::<String>())
    };
    rows.iter().map(line).collect()
}
