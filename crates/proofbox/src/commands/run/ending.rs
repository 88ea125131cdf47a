//! Reports how a command ended, and whether the sandbox's limits or network rules played a part.

use std::path::{Path, PathBuf};

use proofbox_report::Limit;
use proofbox_report::units::{show_duration, show_size};
use proofbox_sandbox::{Limits, Outcome};
use proofbox_store::scrubbed;
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::render;

const MAX_DENIALS: usize = 10;

/// Lists what was refused and the limit that was hit, each with its remedy, and returns the exit status.
pub fn tell(outcome: &Outcome, limits: &Limits, in_box: Option<&str>) -> u8 {
    let denied: Vec<_> =
        outcome.seen.traffic.iter().filter_map(|tried| Some((tried, tried.denied.as_ref()?))).collect();
    for (tried, why) in denied.iter().take(MAX_DENIALS) {
        let remedy = tried.allow.as_deref().map(shell_words::quote).map(|rule| match in_box {
            Some(name) => format!("; allow it with `proofbox box allow {name} {rule}`"),
            None => format!("; allow it with --allow {rule}"),
        });
        render::warn(&render::inline(&format!(
            "the command did not get through to {tried}: {why}{}",
            remedy.unwrap_or_default()
        )));
    }
    if denied.len() > MAX_DENIALS {
        render::warn(&format!("… and {} more; --json lists them", denied.len() - MAX_DENIALS));
    }
    if let Some(limit) = outcome.limit {
        let (amount, flag) = match limit {
            Limit::Time => (show_duration(limits.time), "timeout"),
            Limit::Memory => (show_size(limits.memory), "memory"),
            Limit::Processes => (limits.processes.to_string(), "processes"),
            Limit::Disk => (show_size(limits.disk), "disk"),
            Limit::Output => (show_size(limits.output), "output"),
        };
        let (who, how) =
            if in_box.is_some() && limit != Limit::Time { ("box", " of `box new`") } else { ("command", "") };
        render::warn(&format!("the {who} hit the limit on {limit}, {amount}; raise it with --{flag}{how}"));
    }
    outcome
        .isolation
        .leak
        .iter()
        .for_each(|why| render::warn(&format!("the command could reach the network, because {why}")));
    if let Some(why) = &outcome.unsaved {
        render::warn(&format!(
            "what the box writes is not being kept: {why}; remove the cause there, or fetch your work with `box get`"
        ));
    }
    if outcome.ended_all && in_box.is_some() {
        render::warn("the box has stopped; its files are kept, and the next command starts it again");
    }
    status(outcome)
}

fn status(outcome: &Outcome) -> u8 {
    u8::try_from(outcome.exit_status()).unwrap_or(OWN_FAILURE)
}

pub fn json(outcome: &Outcome) -> Value {
    let Outcome { limit, time, seen, isolation, .. } = outcome;
    json!({
        "schema": 1,
        "status": status(outcome),
        "limit": limit,
        "ms": u64::try_from(time.as_millis()).unwrap_or(u64::MAX),
        "mode": isolation.mode,
        "isolation": isolation,
        "network": seen.traffic,
    })
}

pub struct HarFile(PathBuf);

impl HarFile {
    /// Checks the path before the command runs, but leaves an old file alone until afterwards.
    pub fn open(path: Option<&Path>) -> Result<Option<Self>, Failure> {
        let has_folder =
            |path: &Path| path.parent().is_some_and(|folder| folder.as_os_str().is_empty() || folder.is_dir());
        match path {
            Some(path) if path.is_dir() || !has_folder(path) => {
                Err(Failure::input(format!("cannot write {}; name a file in a folder that exists", path.display())))
            }
            path => Ok(path.map(|path| Self(path.into()))),
        }
    }

    pub fn write(self, outcome: &Outcome) -> Result<(), Failure> {
        std::fs::write(&self.0, scrubbed(&outcome.seen.har.to_json()))
            .map_err(|cause| Failure::input(format!("cannot write {}: {cause}; name another file", self.0.display())))
    }
}

pub const OWN_FAILURE: u8 = 125;
