//! Turns what the probes saw on the two sides into evidence, and sets it side by side.

use std::collections::BTreeSet;
use std::time::Duration;

use proofbox_probes::{ProbeRecording, compare};
use proofbox_report::{Difference, Pair, Probe, ProbeReport, slug};
use proofbox_store::Error;
use proofbox_workspace::CommandRunner;

/// What is kept of one side, to be shown.
#[derive(Default)]
pub(super) struct SideEvidence {
    /// Each service's name and log.
    pub logs: Vec<(String, String)>,
    /// For each probe, its first run that failed, or else its first; and another that ended alike.
    pub recordings: Vec<(Option<ProbeRecording>, Option<ProbeRecording>)>,
    /// The probes that did not read the same in every run.
    pub varied: BTreeSet<usize>,
    pub has_failed: bool,
    /// How long its services took to get ready.
    pub start: Option<Duration>,
}

impl SideEvidence {
    pub fn keep(&mut self, place: usize, take: ProbeRecording) {
        self.recordings.resize_with(self.recordings.len().max(place + 1), Default::default);
        let step = |take: &ProbeRecording| take.failure.as_ref().map(|failure| failure.number);
        self.varied.extend(
            self.recordings[place]
                .0
                .as_ref()
                .is_some_and(|first| first.observations != take.observations)
                .then_some(place),
        );
        match &mut self.recordings[place] {
            (Some(first), other @ None) if step(first) == step(&take) => *other = Some(take),
            (Some(first), _) if first.failure.is_some() || take.failure.is_none() => {}
            slot => *slot = (Some(take), None),
        }
    }
}

fn observed<'a>(take: &'a ProbeRecording, place: &str) -> Option<&'a str> {
    take.observations.iter().find(|(own, _)| own == place).map(|(_, text)| text.as_str())
}

fn file<'a>(take: Option<&'a ProbeRecording>, name: &str) -> Option<&'a [u8]> {
    take?.artifacts.iter().find(|one| one.name == name).map(|one| &one.bytes[..])
}

fn is_picture(name: &str) -> bool {
    name.ends_with(".png") && !name.starts_with("artifact-")
}

/// Whether there is anything that a second run of the base could explain.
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

/// Returns the name, if there was room.
fn cite(runner: &CommandRunner<'_>, name: &str, command: Option<&str>, bytes: &[u8]) -> Result<Option<String>, Error> {
    let (name, command) = (runner.secrets.redacted(name), command.map(|command| runner.secrets.redacted(command)));
    let Some(sha256) = runner.store_artifact(&name, bytes.into())? else { return Ok(None) };
    runner.recorder.add_evidence(&name, command, sha256);
    Ok(Some(name))
}

fn report(
    runner: &CommandRunner<'_>,
    probe: &Probe,
    [base, again, change]: [Option<&ProbeRecording>; 3],
    has_varied: bool,
) -> Result<ProbeReport, Error> {
    let mut report = ProbeReport { name: probe.name.clone(), ..ProbeReport::default() };
    change.iter().chain(&base).flat_map(|take| &take.left_out).for_each(|name| runner.note_dropped(name));
    let mut names: Vec<&str> = Vec::new();
    for one in change.iter().chain(&base).flat_map(|take| &take.artifacts) {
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
    // An agent that never says the same thing twice would always differ.
    if probe.chat.is_none() || !has_varied {
        let difference = |(place, new): &(String, String)| {
            let lines = compare::texts(observed(base, place)?, again.and_then(|again| observed(again, place)), new);
            (!lines.is_empty()).then(|| Difference { of: runner.secrets.redacted(place), lines })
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
        let [(base, again), (change, _)] = [base, change].map(|side| {
            side.recordings.get(place).map_or((None, None), |(first, other)| (first.as_ref(), other.as_ref()))
        });
        [base, again, change]
    };
    probes
        .iter()
        .enumerate()
        .map(|(place, probe)| report(runner, probe, recordings(place), base.varied.contains(&place)))
        .collect()
}
