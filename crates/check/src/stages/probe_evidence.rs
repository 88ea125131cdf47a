//! Stores the probes' recordings from the base and the change as evidence, and compares them.

use std::collections::BTreeSet;
use std::time::Duration;

use proofbox_calls::requests::Exchange;
use proofbox_probes::{ProbeRecording, compare};
use proofbox_report::{Difference, Pair, Probe, ProbeReport, slug};
use proofbox_store::Error;
use proofbox_workspace::CommandRunner;

/// The logs and recordings that are kept from the base or from the change.
#[derive(Default)]
pub(super) struct SideEvidence {
    /// Each service's name and log.
    pub logs: Vec<(String, String)>,
    /// For each probe: its first failing run, or else its first run; and a second run with the same result.
    pub recordings: Vec<(Option<ProbeRecording>, Option<ProbeRecording>)>,
    /// The indices of probes whose observations differed between runs.
    pub varied: BTreeSet<usize>,
    /// For each round, the answers to the variants of the probes' requests.
    pub answers: Vec<Vec<Exchange>>,
    pub has_failed: bool,
    /// How long the services took to become ready.
    pub start: Option<Duration>,
}

impl SideEvidence {
    pub fn keep(&mut self, place: usize, recording: ProbeRecording) {
        self.recordings.resize_with(self.recordings.len().max(place + 1), Default::default);
        let step = |recording: &ProbeRecording| recording.failure.as_ref().map(|failure| failure.number);
        self.varied.extend(
            self.recordings[place]
                .0
                .as_ref()
                .is_some_and(|first| first.observations != recording.observations)
                .then_some(place),
        );
        match &mut self.recordings[place] {
            (Some(first), other @ None) if step(first) == step(&recording) => *other = Some(recording),
            (Some(first), _) if first.failure.is_some() || recording.failure.is_none() => {}
            slot => *slot = (Some(recording), None),
        }
    }
}

fn observed<'a>(recording: &'a ProbeRecording, place: &str) -> Option<&'a str> {
    recording.observations.iter().find(|(own, _)| own == place).map(|(_, text)| text.as_str())
}

fn file<'a>(recording: Option<&'a ProbeRecording>, name: &str) -> Option<&'a [u8]> {
    recording?.artifacts.iter().find(|one| one.name == name).map(|one| &one.bytes[..])
}

fn is_picture(name: &str) -> bool {
    name.ends_with(".png") && !name.starts_with("artifact-")
}

/// Whether the recordings have a difference that a second run of the base could show to be noise.
pub(super) fn differ(base: &SideEvidence, change: &SideEvidence) -> bool {
    let mut pairs = base
        .recordings
        .iter()
        .zip(&change.recordings)
        .filter(|((_, again), _)| again.is_none())
        .filter_map(|((base, _), (change, _))| base.as_ref().zip(change.as_ref()));
    pairs.any(|(base, change)| {
        base.observations != change.observations
            || base
                .artifacts
                .iter()
                .any(|one| is_picture(&one.name) && file(Some(change), &one.name) != Some(&one.bytes))
    })
}

/// Stores an artifact as evidence, and returns its name. `None` if it exceeds the limits on artifacts.
fn cite(runner: &CommandRunner<'_>, name: &str, command: Option<&str>, bytes: &[u8]) -> Result<Option<String>, Error> {
    let (name, command) = (runner.secrets.redacted(name), command.map(|command| runner.secrets.redacted(command)));
    let Some(sha256) = runner.store_artifact(&name, bytes.into())? else { return Ok(None) };
    runner.recorder.add_evidence(&name, command, sha256);
    Ok(Some(name))
}

fn report(
    runner: &CommandRunner<'_>,
    probe: &Probe,
    [base, again, change, change_again]: [Option<&ProbeRecording>; 4],
    has_varied: bool,
) -> Result<ProbeReport, Error> {
    let mut report = ProbeReport { name: probe.name.clone(), ..ProbeReport::default() };
    change.iter().chain(&base).flat_map(|recording| &recording.left_out).for_each(|name| runner.note_dropped(name));
    let mut names: Vec<&str> = Vec::new();
    for one in change.iter().chain(&base).flat_map(|recording| &recording.artifacts) {
        names.extend((!names.contains(&&*one.name)).then_some(&*one.name));
    }
    for name in names {
        let keep = |side: &str, bytes: Option<&[u8]>| {
            bytes.map_or(Ok(None), |bytes| {
                cite(runner, &format!("{side}-probe-{}-{name}", slug(&probe.name)), None, bytes)
            })
        };
        let (old, new) = (file(base, name), file(change, name));
        let (stem, kind) = name.rsplit_once('.').unwrap_or((name, ""));
        let mut pair = Pair {
            name: runner.secrets.redacted(stem),
            change: keep("change", new)?,
            base: keep("base", old)?,
            ..Pair::default()
        };
        if let Some((pixels, marked)) = old
            .zip(new)
            .filter(|_| is_picture(name))
            .and_then(|(old, new)| compare::pictures(old, file(again, name), new))
        {
            (pair.pixels, pair.difference) = (pixels, keep("difference", Some(&marked))?);
        }
        match kind {
            "png" => report.pictures.push(pair),
            "webm" => report.videos.push(pair),
            _ => {}
        }
    }
    let Some((base, change)) = base.zip(change) else { return Ok(report) };
    // A chat agent whose replies vary on the base would always differ.
    if probe.chat.is_none() || !has_varied {
        let difference = |(place, new): &(String, String)| {
            let (old, old_again) = (observed(base, place)?, again.and_then(|again| observed(again, place)));
            let (lines, new_again) =
                (compare::texts(old, old_again, new), change_again.and_then(|again| observed(again, place)));
            let recurs = new_again.is_none_or(|new| !compare::texts(old, old_again, new).is_empty());
            (!lines.is_empty() && recurs).then(|| Difference { of: runner.secrets.redacted(place), lines })
        };
        report.differences = change.observations.iter().filter_map(difference).collect();
    }
    Ok(report)
}

pub(super) fn keep(
    runner: &CommandRunner<'_>,
    probes: &[Probe],
    base: &SideEvidence,
    change: &SideEvidence,
) -> Result<Vec<ProbeReport>, Error> {
    for (side, evidence) in [("base", base), ("change", change)] {
        for ((name, log), service) in evidence.logs.iter().zip(&runner.policy.services) {
            cite(
                runner,
                &format!("{side}-service-{}", slug(name)),
                Some(&service.run),
                proofbox_ecosystems::results::readable(log.as_bytes()).as_bytes(),
            )?;
        }
    }
    let recordings = |place: usize| {
        let [(base, again), (change, change_again)] = [base, change].map(|side| {
            side.recordings.get(place).map_or((None, None), |(first, other)| (first.as_ref(), other.as_ref()))
        });
        [base, again, change, change_again]
    };
    probes
        .iter()
        .enumerate()
        .map(|(place, probe)| report(runner, probe, recordings(place), base.varied.contains(&place)))
        .collect()
}
