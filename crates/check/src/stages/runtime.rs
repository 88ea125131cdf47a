//! Runs the program and its probes on the base and on the change. A *round* is one sandbox, in which the services start
//! and every probe runs. More rounds follow for as long as they could change the verdict.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use proofbox_calls::{Value, requests};
use proofbox_ecosystems::Suite;
use proofbox_judge::{CallFacts, ProbeRun, Round, RuntimeFacts, StaticFinding, function_markers, plan};
use proofbox_probes::{Services, Session, expand_replays, send_variants};
use proofbox_report::{Files, Kind, POLICY_FILE, Policy, Probe, Ready, Service, slug};
use proofbox_sandbox::Limits;
use proofbox_store::Error;
use proofbox_syntax::harness::is_harness;
use proofbox_workspace::{BuiltProgram, CommandRunner};

use crate::context::CheckContext;
use crate::stages::probe_evidence::{self, SideEvidence};
use crate::stages::requests::{constants, fact};
use crate::subject::Subject;

/// Whether the base's policy or the change's has a service or a probe.
pub(crate) fn is_configured(policy: &Policy, subject: &Subject<'_>) -> bool {
    let proposed = || subject.tree.text(POLICY_FILE).and_then(|text| Policy::parse(POLICY_FILE, &text).ok());
    !policy.services.is_empty()
        || !policy.probes.is_empty()
        || proposed().is_some_and(|proposed| !proposed.probes.is_empty() || !proposed.services.is_empty())
}

/// Whether there is no probe, and every service has run beside some suite's tests, after which it had to be still ready.
pub(crate) fn ran_with_tests(policy: &Policy, subject: &Subject<'_>, suites: &[Suite]) -> bool {
    let is_needed = |name: &String| suites.iter().any(|suite| suite.test.is_some() && suite.needs.contains(name));
    let can_be_asked =
        |service: &Service| service.ready.as_ref().is_some_and(|ready| !matches!(ready, Ready::Log { .. }));
    policy.probes.is_empty()
        && policy.services.iter().all(|service| is_needed(&service.name) && can_be_asked(service))
        && subject.differences.iter().all(|change| change.path != Path::new(POLICY_FILE))
}

/// The base's probes, then those that the change adds or edits. The latter run only if the services are unchanged.
pub(crate) fn probes_of(
    policy: &Policy,
    subject: &Subject<'_>,
    policy_from_flag: bool,
) -> Result<(Vec<Probe>, RuntimeFacts), Error> {
    let (mut probes, mut facts) = (policy.probes.clone(), RuntimeFacts::default());
    probes
        .iter_mut()
        .try_for_each(|probe| expand_replays(probe, &subject.base))
        .map_err(|why| Error::Input(format!("{POLICY_FILE}: {why}")))?;
    let proposed = subject
        .tree
        .text(POLICY_FILE)
        .filter(|_| !policy_from_flag)
        .and_then(|text| Policy::parse(POLICY_FILE, &text).ok());
    facts.has_other_services = proposed.as_ref().is_some_and(|proposed| proposed.services != policy.services);
    for mut probe in proposed.filter(|_| !facts.has_other_services).into_iter().flat_map(|proposed| proposed.probes) {
        if expand_replays(&mut probe, &subject.tree).is_err() || probes.contains(&probe) {
            continue;
        }
        match probes.iter().find(|known| slug(&known.name) == slug(&probe.name)) {
            Some(known) => {
                probe.name = format!("edited {}", probe.name);
                facts.edited.push((known.name.clone(), probe.name.clone()));
            }
            None => facts.added.push(probe.name.clone()),
        }
        probes.push(probe);
    }
    Ok((probes, facts))
}

/// Findings for edits to the scripts and other files that the base's probes consist of.
pub(crate) fn edited_probes(policy: &Policy, subject: &Subject<'_>) -> Vec<StaticFinding> {
    let mut static_findings = Vec::new();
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
        own.extend(named.filter(|path| is_harness(path) || is_harness(&format!("{path}/any")) || asserts(path)));
        // These commands usually start the program itself, so only files with a test-like name count.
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
        static_findings.extend(edited.map(|change| StaticFinding {
            kind: Kind::TestChanged,
            message: format!("the change edits a part of the probe {}", probe.name),
            path: change.name(),
            line: None,
            detail: None,
        }));
    }
    static_findings
}

/// With `constants`, it ends by sending variants of the probes' requests.
fn round(
    runner: &CommandRunner<'_>,
    program: &BuiltProgram<'_>,
    probes: &[Probe],
    timeout: Option<Duration>,
    constants: Option<&[Value]>,
    evidence: &mut SideEvidence,
) -> Result<Round, Error> {
    let time = Limits::new(&runner.policy.limits).time;
    let ((round, recordings, start, logs, has_failed, answers), limit) =
        program.run(runner, &|taken| taken > time, |sandbox| {
            let (began, mut runs, mut recordings) = (Instant::now(), Vec::new(), Vec::new());
            let services = Services::start(sandbox, &runner.policy.services, timeout);
            let start = services.have_started().then(|| began.elapsed());
            for (place, probe) in probes.iter().enumerate().filter(|_| services.have_started()) {
                for repeat in 0..probe.repeats() {
                    // Stop after a crash: later probes would fail because of it, and on the base that would excuse a
                    // regression.
                    if sandbox.is_over() || services.failure().is_some() {
                        break;
                    }
                    let is_first =
                        repeat == 0 && evidence.recordings.get(place).is_none_or(|(first, _)| first.is_none());
                    let before = services.mark();
                    let mut recording = Session::probe(sandbox, probe, is_first);
                    recording.failure.iter_mut().for_each(|failure| failure.why += &services.errors_since(&before));
                    runs.push(ProbeRun {
                        name: probe.name.clone(),
                        failure: recording.failure.clone(),
                        incidents: recording.incidents.clone(),
                    });
                    recordings.push((place, recording));
                }
            }
            let round = Round { services: services.finish(), probes: runs, limit: None };
            let has_failed = services.failure().is_some() || round.probes.iter().any(|run| run.failure.is_some());
            let logs = services.logs().into_iter().map(|(name, log)| (name.into(), log)).collect();
            let sent: Vec<_> = recordings.iter().map(|(_, recording)| &recording.requests[..]).collect();
            let answers = constants.map(|constants| send_variants(sandbox, &sent, constants));
            (round, recordings, start, logs, has_failed, answers)
        })?;
    evidence.answers.extend(answers);
    recordings.into_iter().for_each(|(place, recording)| evidence.keep(place, recording));
    evidence.start = evidence.start.or(start);
    if evidence.logs.is_empty() || (has_failed && !evidence.has_failed) {
        (evidence.logs, evidence.has_failed) = (logs, has_failed);
    }
    Ok(Round { limit, ..round })
}

/// Runs one round of the given probes on one built program.
pub(crate) fn once(runner: &CommandRunner<'_>, program: &BuiltProgram<'_>, probes: &[Probe]) -> Result<Round, Error> {
    round(runner, program, probes, None, None, &mut SideEvidence::default())
}

/// Like [`once`] on the base and on the change, and keeps the recordings as evidence.
pub(crate) fn once_on_each(
    runner: &CommandRunner<'_>,
    [base, change]: &[BuiltProgram<'_>; 2],
    probes: &[Probe],
) -> Result<[Round; 2], Error> {
    let [mut on_base, mut on_change] = <[SideEvidence; 2]>::default();
    let rounds = runner.both(
        || round(runner, base, probes, None, None, &mut on_base),
        || round(runner, change, probes, None, None, &mut on_change),
    )?;
    // Drop the services' logs, whose names would collide with those from the policy's own probes.
    on_base.logs.clear();
    on_change.logs.clear();
    probe_evidence::keep(runner, probes, &on_base, &on_change).map(|_| rounds.into())
}

/// Also returns the differences between the answers to the variants of the probes' requests.
pub(crate) fn compare(
    context: &CheckContext<'_>,
    [base, change]: [BuiltProgram<'_>; 2],
    policy_from_flag: bool,
) -> Result<(RuntimeFacts, CallFacts), Error> {
    let CheckContext { runner, subject, instrumentation, .. } = *context;
    let constants =
        (runner.is_closed() && context.compares && !instrumentation.files.is_empty()).then(|| constants(context));
    let (probes, mut facts) = probes_of(runner.policy, subject, policy_from_flag)?;
    if probes.is_empty() && runner.policy.services.is_empty() {
        return Ok((facts, CallFacts::default()));
    }
    let ([mut on_base, mut on_change], began) = (<[SideEvidence; 2]>::default(), Instant::now());
    runner.progress.step("running the program on the base and on the change");
    runner.recorder.timed("running", || {
        loop {
            // If the change's services have never become ready, derive a shorter timeout from the base's start-up time.
            let timeout =
                on_base.start.filter(|_| on_change.start.is_none()).map(|start| Duration::from_secs(20) + start * 5);
            let constants = constants.as_deref().filter(|_| facts.change.len() < 2);
            let (one, other) = runner.both(
                || round(runner, &base, &probes, None, constants, &mut on_base),
                || round(runner, &change, &probes, timeout, constants, &mut on_change),
            )?;
            facts.base.push(one);
            facts.change.push(other);
            if !plan::needs_runtime_round(&facts, began.elapsed()) {
                break;
            }
            runner
                .progress
                .step(&format!("telling chance from cause: running the program, round {}", facts.change.len() + 1));
        }
        let answers_differ = !requests::differences(&on_base.answers, &on_change.answers).is_empty();
        if facts.base.len() == 1 && (answers_differ || probe_evidence::differ(&on_base, &on_change)) {
            runner.progress.step("running both sides again, to see what varies by itself");
            runner.both(
                || round(runner, &base, &probes, None, constants.as_deref(), &mut on_base),
                || round(runner, &change, &probes, None, constants.as_deref(), &mut on_change),
            )?;
        }
        facts.probes = probe_evidence::keep(runner, &probes, &on_base, &on_change)?;
        let found = requests::differences(&on_base.answers, &on_change.answers);
        let differences =
            found.iter().map(|found| fact(context, found, None, function_markers(&instrumentation.files))).collect();
        Ok((
            facts,
            CallFacts { requests: on_change.answers.first().map_or(0, Vec::len), differences, ..CallFacts::default() },
        ))
    })
}
