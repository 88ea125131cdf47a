//! Turns what the probes saw on the two sides into evidence, and sets it side by side.

use proofbox_drive::{Take, compare};
use proofbox_model::{Difference, Evidence, Pair, Probe, ProbeReport, slug};

use super::runtime::Shown;
use crate::Error;
use crate::bench::Bench;

fn seen<'a>(take: &'a Take, place: &str) -> Option<&'a str> {
    take.sightings.iter().find(|(own, _)| own == place).map(|(_, text)| text.as_str())
}

fn file<'a>(take: Option<&'a Take>, name: &str) -> Option<&'a [u8]> {
    take?.exhibits.iter().find(|one| one.name == name).map(|one| &one.bytes[..])
}

fn is_picture(name: &str) -> bool {
    name.ends_with(".png") && !name.starts_with("artifact-")
}

/// Whether there is anything that a second run of the base could explain.
pub(super) fn differ(base: &Shown, change: &Shown) -> bool {
    let mut pairs = base
        .takes
        .iter()
        .zip(&change.takes)
        .filter(|((_, again), _)| again.is_none())
        .filter_map(|((base, _), (change, _))| base.as_ref().zip(change.as_ref()));
    pairs.any(|(base, change)| {
        base.sightings != change.sightings
            || base
                .exhibits
                .iter()
                .any(|one| is_picture(&one.name) && file(Some(change), &one.name) != Some(&one.bytes))
    })
}

/// Returns the name, if there was room.
fn cite(bench: &Bench<'_>, name: &str, command: Option<&str>, bytes: &[u8]) -> Result<Option<String>, Error> {
    let (name, command) = (bench.secrets.redacted(name), command.map(|command| bench.secrets.redacted(command)));
    let Some(sha256) = bench.exhibit(&name, bytes.into())? else { return Ok(None) };
    bench.trail.marks().evidence.push(Evidence { name: name.clone(), command, status: None, sha256 });
    Ok(Some(name))
}

fn report(
    bench: &Bench<'_>,
    probe: &Probe,
    [base, again, change]: [Option<&Take>; 3],
    has_varied: bool,
) -> Result<ProbeReport, Error> {
    let mut report = ProbeReport { name: probe.name.clone(), ..ProbeReport::default() };
    bench
        .trail
        .marks()
        .dropped
        .extend(change.iter().chain(&base).flat_map(|take| &take.left_out).map(|name| bench.secrets.redacted(name)));
    let mut names: Vec<&str> = Vec::new();
    for one in change.iter().chain(&base).flat_map(|take| &take.exhibits) {
        names.extend((!names.contains(&&*one.name)).then_some(&*one.name));
    }
    for name in names {
        let keep = |side: &str, bytes: Option<&[u8]>| {
            bytes.map_or(Ok(None), |bytes| {
                cite(bench, &format!("{side}-probe-{}-{name}", slug(&probe.name)), None, bytes)
            })
        };
        let (old, new) = (file(base, name), file(change, name));
        let (stem, kind) = name.rsplit_once('.').unwrap_or((name, ""));
        let mut pair = Pair {
            name: bench.secrets.redacted(stem),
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
            let lines = compare::texts(seen(base, place)?, again.and_then(|again| seen(again, place)), new);
            (!lines.is_empty()).then(|| Difference { of: bench.secrets.redacted(place), lines })
        };
        report.differences = change.sightings.iter().filter_map(difference).collect();
    }
    Ok(report)
}

pub(super) fn keep(
    bench: &Bench<'_>,
    probes: &[Probe],
    base: &Shown,
    change: &Shown,
) -> Result<Vec<ProbeReport>, Error> {
    for (side, shown) in [("base", base), ("change", change)] {
        for ((name, log), service) in shown.logs.iter().zip(&bench.policy.services) {
            cite(
                bench,
                &format!("{side}-service-{}", slug(name)),
                Some(&service.run),
                proofbox_lang::results::readable(log.as_bytes()).as_bytes(),
            )?;
        }
    }
    let takes = |place: usize| {
        let [(base, again), (change, _)] = [base, change]
            .map(|side| side.takes.get(place).map_or((None, None), |(first, other)| (first.as_ref(), other.as_ref())));
        [base, again, change]
    };
    probes
        .iter()
        .enumerate()
        .map(|(place, probe)| report(bench, probe, takes(place), base.varied.contains(&place)))
        .collect()
}
