//! Runs the program on both sides, and uses it. A *round* is one sandbox, in which the services start and every probe
//! runs. More rounds follow for as long as they could change the verdict.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use proofbox_drive::{Services, Session, Take, expand_replays};
use proofbox_lang::{Suite, harness};
use proofbox_model::{
    Concern, Dispute, Files, Kind, Observations, POLICY_FILE, Policy, Probe, ProbeRun, Round, runtime_dispute, slug,
};
use proofbox_sandbox::Limits;

use super::{Subject, exhibits};
use crate::Error;
use crate::bench::Bench;
use crate::staging::Whole;

/// What is kept of one side, to be shown.
#[derive(Default)]
pub(super) struct Shown {
    /// Each service's name and log.
    pub logs: Vec<(String, String)>,
    /// For each probe, its first run that failed, or else its first; and another that ended alike.
    pub takes: Vec<(Option<Take>, Option<Take>)>,
    /// The probes that did not read the same in every run.
    pub varied: BTreeSet<usize>,
    has_failed: bool,
    /// How long its services took to get ready.
    start: Option<Duration>,
}

impl Shown {
    fn keep(&mut self, place: usize, take: Take) {
        self.takes.resize_with(self.takes.len().max(place + 1), Default::default);
        let step = |take: &Take| take.failure.as_ref().map(|failure| failure.number);
        self.varied.extend(
            self.takes[place].0.as_ref().is_some_and(|first| first.sightings != take.sightings).then_some(place),
        );
        match &mut self.takes[place] {
            (Some(first), other @ None) if step(first) == step(&take) => *other = Some(take),
            (Some(first), _) if first.failure.is_some() || take.failure.is_none() => {}
            slot => *slot = (Some(take), None),
        }
    }
}

pub(crate) fn may_run(bench: &Bench<'_>, subject: &Subject<'_>) -> bool {
    let policy = bench.policy;
    let proposed = || subject.tree.text(POLICY_FILE).and_then(|text| Policy::parse(POLICY_FILE, &text).ok());
    bench.is_reviewed
        || !policy.services.is_empty()
        || !policy.probes.is_empty()
        || proposed().is_some_and(|proposed| !proposed.probes.is_empty() || !proposed.services.is_empty())
}

/// The base's, and then those that the change adds or edits. These run only on the same services.
fn probes_of(policy: &Policy, subject: &Subject<'_>, seen: &mut Observations) -> Result<Vec<Probe>, Error> {
    let mut probes = policy.probes.clone();
    probes
        .iter_mut()
        .try_for_each(|probe| expand_replays(probe, &subject.base))
        .map_err(|why| Error::Input(format!("{POLICY_FILE}: {why}")))?;
    let proposed = subject
        .tree
        .text(POLICY_FILE)
        .filter(|_| !seen.policy_from_flag)
        .and_then(|text| Policy::parse(POLICY_FILE, &text).ok());
    seen.runtime.has_other_services = proposed.as_ref().is_some_and(|proposed| proposed.services != policy.services);
    for mut probe in
        proposed.filter(|_| !seen.runtime.has_other_services).into_iter().flat_map(|proposed| proposed.probes)
    {
        if expand_replays(&mut probe, &subject.tree).is_err() || probes.contains(&probe) {
            continue;
        }
        match probes.iter().find(|known| slug(&known.name) == slug(&probe.name)) {
            Some(known) => {
                probe.name = format!("edited {}", probe.name);
                seen.runtime.edited.push((known.name.clone(), probe.name.clone()));
            }
            None => seen.runtime.added.push(probe.name.clone()),
        }
        probes.push(probe);
    }
    Ok(probes)
}

/// What the base's probes consist of, and the change edits.
fn edited_probes(policy: &Policy, subject: &Subject<'_>) -> Vec<Concern> {
    let mut concerns = Vec::new();
    for probe in &policy.probes {
        let commands: Vec<String> = probe.steps.iter().filter_map(|step| step.run.clone()).collect();
        let dir = probe.dir.trim_start_matches("./").trim_matches(['.', '/']);
        let mut own: BTreeSet<String> = Suite::drivers(&subject.base, dir, commands.clone());
        let named =
            commands.iter().flat_map(|command| command.split(|c: char| !c.is_alphanumeric() && !"./_-".contains(c)));
        let named = named.map(|word| format!("{dir}/{}", word.trim_start_matches("./")).trim_matches('/').to_owned());
        let asserts = |path: &String| {
            subject.base.text(path).is_some_and(|text| text.lines().any(|line| line.trim_start().starts_with("assert")))
        };
        own.extend(
            named.filter(|path| {
                harness::is_harness(path) || harness::is_harness(&format!("{path}/any")) || asserts(path)
            }),
        );
        // What these start is as a rule the program itself, so only a telling name counts.
        let started = probe
            .steps
            .iter()
            .flat_map(|step| [&step.terminal, &step.desktop])
            .chain(probe.chat.as_ref().map(|chat| &chat.run));
        let is_named_so =
            |path: &String| ["test", "check", "probe", "smoke", "e2e", "verify"].iter().any(|word| path.contains(word));
        own.extend(
            Suite::drivers(&subject.base, dir, started.flatten().cloned().collect()).into_iter().filter(is_named_so),
        );
        own.extend(probe.steps.iter().filter_map(|step| Some(step.replay.as_ref()?.trim_start_matches("./").into())));
        let edited = subject
            .differences
            .iter()
            .filter(|change| change.old.is_some() && own.iter().any(|path| change.path.starts_with(path)));
        concerns.extend(edited.map(|change| Concern {
            kind: Kind::TestChanged,
            message: format!("the change edits a part of the probe {}", probe.name),
            path: change.name(),
            line: None,
            detail: None,
        }));
    }
    concerns
}

fn round(
    bench: &Bench<'_>,
    whole: &Whole<'_>,
    probes: &[Probe],
    patience: Option<Duration>,
    shown: &mut Shown,
) -> Result<Round, Error> {
    let time = Limits::new(&bench.policy.limits).time;
    let ((round, takes, start, logs, has_failed), limit) = whole.stage(bench, &|taken| taken > time, |stage| {
        let (began, mut runs, mut takes) = (Instant::now(), Vec::new(), Vec::new());
        let services = Services::start(stage, &bench.policy.services, patience);
        let start = services.have_started().then(|| began.elapsed());
        for (place, probe) in probes.iter().enumerate().filter(|_| services.have_started()) {
            for repeat in 0..probe.repeats() {
                // What follows a crash would fail for that alone, and on the base so excuse a regression.
                if stage.is_over() || services.failure().is_some() {
                    break;
                }
                let is_first = repeat == 0 && shown.takes.get(place).is_none_or(|(first, _)| first.is_none());
                let before = services.mark();
                let mut take = Session::probe(stage, probe, is_first);
                take.failure.iter_mut().for_each(|failure| failure.why += &services.errors_since(&before));
                runs.push(ProbeRun {
                    name: probe.name.clone(),
                    failure: take.failure.clone(),
                    mishaps: take.mishaps.clone(),
                });
                takes.push((place, take));
            }
        }
        let round = Round { services: services.finish(), probes: runs, limit: None };
        let has_failed = services.failure().is_some() || round.probes.iter().any(|run| run.failure.is_some());
        let logs = services.logs().into_iter().map(|(name, log)| (name.into(), log)).collect();
        (round, takes, start, logs, has_failed)
    })?;
    takes.into_iter().for_each(|(place, take)| shown.keep(place, take));
    shown.start = shown.start.or(start);
    if shown.logs.is_empty() || (has_failed && !shown.has_failed) {
        (shown.logs, shown.has_failed) = (logs, has_failed);
    }
    Ok(Round { limit, ..round })
}

/// One round of other probes than the policy's, on one side.
pub(crate) fn once(bench: &Bench<'_>, whole: &Whole<'_>, probes: &[Probe]) -> Result<Round, Error> {
    round(bench, whole, probes, None, &mut Shown::default())
}

/// The same on both sides, keeping what the probes saw as evidence.
pub(crate) fn once_on_each(
    bench: &Bench<'_>,
    [base, change]: &[Whole<'_>; 2],
    probes: &[Probe],
) -> Result<[Round; 2], Error> {
    let [mut on_base, mut on_change] = <[Shown; 2]>::default();
    let rounds = bench.both(
        || round(bench, base, probes, None, &mut on_base),
        || round(bench, change, probes, None, &mut on_change),
    )?;
    // The services' logs have the names of those that the policy's own probes left.
    on_base.logs.clear();
    on_change.logs.clear();
    exhibits::keep(bench, probes, &on_base, &on_change).map(|_| rounds.into())
}

pub(crate) fn observe(
    bench: &Bench<'_>,
    subject: &Subject<'_>,
    [base, change]: [Whole<'_>; 2],
    seen: &mut Observations,
) -> Result<(), Error> {
    let probes = probes_of(bench.policy, subject, seen)?;
    if probes.is_empty() && bench.policy.services.is_empty() {
        return Ok(());
    }
    seen.concerns.extend(edited_probes(bench.policy, subject));
    let (seen, [mut on_base, mut on_change], began) = (&mut seen.runtime, <[Shown; 2]>::default(), Instant::now());
    bench.progress.step("running the program on the base and on the change");
    bench.trail.timed("running", || {
        loop {
            // A change that has never got ready is not given the whole time again.
            let patience =
                on_base.start.filter(|_| on_change.start.is_none()).map(|start| Duration::from_secs(20) + start * 5);
            let (one, other) = bench.both(
                || round(bench, &base, &probes, None, &mut on_base),
                || round(bench, &change, &probes, patience, &mut on_change),
            )?;
            seen.base.push(one);
            seen.change.push(other);
            let (rounds, spent) = (seen.change.len(), began.elapsed().as_secs());
            let wanted = match runtime_dispute(seen) {
                _ if [&seen.base, &seen.change].iter().all(|side| side.iter().any(|round| round.limit.is_some())) => 1,
                Dispute::None if seen.change.iter().all(|round| round.limit.is_none()) => 1,
                Dispute::None | Dispute::Better => 2,
                Dispute::Worse => 3 + 2 * usize::from(spent < 5) - usize::from(spent > 120),
                Dispute::Chance => 4 + 4 * usize::from(spent < 30),
            };
            if rounds >= wanted {
                break;
            }
            bench.progress.step(&format!("telling chance from cause: running the program, round {}", rounds + 1));
        }
        if seen.base.len() == 1 && exhibits::differ(&on_base, &on_change) {
            bench.progress.step("running the base again, to see what varies by itself");
            round(bench, &base, &probes, None, &mut on_base)?;
        }
        seen.probes = exhibits::keep(bench, &probes, &on_base, &on_change)?;
        Ok(())
    })
}
