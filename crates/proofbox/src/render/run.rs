//! Prints a recorded run, starting with how it ended.

use std::time::Duration;

use proofbox_report::RunRecord;
use proofbox_report::text::{clip, printable, tail};
use proofbox_report::units::show_duration;

use crate::render::rows::{labelled, replay, table, traffic};
use crate::render::style::{BOLD, DIM, GREEN, RED, inline};

fn ending(run: &RunRecord) -> String {
    let style = if run.status == 0 && run.limit.is_none() { GREEN } else { RED }.bold();
    let how = run.limit.map_or(format!("exit {}", run.status), |limit| format!("{limit} limit"));
    format!("{style}{how}{style:#}")
}

fn command(run: &RunRecord) -> String {
    clip(&inline(&shell_words::join(&run.command)), 1)
}

pub fn line(run: &RunRecord) -> String {
    format!("{}  {DIM}{}{DIM:#}  {}  {}\n", run.id, run.created, ending(run), command(run))
}

/// The ends of `outputs` are shown.
pub fn record(run: &RunRecord, outputs: &[Vec<u8>]) -> String {
    let ends = outputs.iter().filter(|bytes| !bytes.is_empty()).map(|bytes| {
        let end = printable(&tail(&String::from_utf8_lossy(bytes).replace("\r\n", "\n"), 12));
        end.lines().map(|line| format!("    {DIM}│{DIM:#} {line}\n")).collect::<String>() + "\n"
    });
    let names = || run.evidence.iter().map(|evidence| evidence.name.as_str());
    let kept: Vec<String> = names().filter_map(|name| name.strip_prefix("file:")).map(inline).collect();
    let logs: Vec<&str> = names().filter(|name| !name.starts_with("file:")).collect();
    let how = format!(
        "{DIM}proofbox show {} --log NAME{}{DIM:#}",
        run.id,
        if kept.is_empty() { "" } else { ", or --file PATH" }
    );
    let place = if run.dir.is_empty() { String::new() } else { format!(", in {}", inline(&run.dir)) };
    let rows = [
        replay(run.replay.as_ref()),
        vec![("run", format!("{} at {}, for {}", run.id, run.created, show_duration(Duration::from_millis(run.ms))))],
        vec![("base", format!("{}{place}", run.base.short())), ("sandbox", run.isolation.to_string())],
        labelled(
            "env",
            run.env
                .iter()
                .map(|(name, value)| {
                    inline(&value.as_ref().map_or(format!("{name}, passed on"), |value| format!("{name}={value}")))
                })
                .collect(),
        ),
        labelled("changed", run.files.iter().map(|file| inline(&file.to_string())).collect()),
        labelled("kept", kept),
        traffic(&run.network),
        labelled("check", run.check.iter().cloned().collect()),
        labelled("logs", vec![logs.join("  "), how]),
    ];
    format!("{}  {BOLD}{}{BOLD:#}\n\n{}{}", ending(run), command(run), ends.collect::<String>(), table(rows.concat()))
}
