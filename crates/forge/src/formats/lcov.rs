//! lcov's tracefile, with the changed lines only. A line's count is 1 if a passing test ran it, and else 0.

use std::fmt::Write;

use proofbox_report::LineCoverage;
use proofbox_report::text::one_line;

pub fn lcov(coverage: &LineCoverage) -> String {
    let mut out = String::new();
    for file in &coverage.files {
        let measured = file.lines.iter().filter(|line| line.state.is_counted());
        let counts: Vec<(u32, usize)> = measured.map(|line| (line.line, usize::from(line.state.has_run()))).collect();
        if !counts.is_empty() {
            let lines: String = counts.iter().map(|(line, count)| format!("DA:{line},{count}\n")).collect();
            let hit: usize = counts.iter().map(|(_, count)| count).sum();
            let _ = writeln!(out, "SF:{}\n{lines}LF:{}\nLH:{hit}\nend_of_record", one_line(&file.path), counts.len());
        }
    }
    out
}
