//! One check from start to end: gathers the facts, has the judge decide, and records the report.

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use proofbox_ecosystems::Suite;
use proofbox_judge::{Facts, InfrastructureError, TestName, flaky_on_base, judge, plan};
use proofbox_report::{Evidence, Impact, KeyName, Kind, Place, Policy, Report, SourceKind};
use proofbox_sandbox::{Backend, Context, TempFolder};
use proofbox_store::{Error, Progress, Store, digest, scrubbed};
use proofbox_syntax::secrets::Secrets;
use proofbox_workspace::{CommandRunner, Environment, Recorder, SandboxChoice, read_policy};

use crate::context::{CheckContext, PENDING_BASE_POLL_INTERVAL};
use crate::earlier::EarlierChecks;
use crate::impact::TracedImpact;
use crate::request::{CheckRequest, RecordedPolicy};
use crate::review::run::{ReviewPlan, Reviewer};
use crate::stack::on_deep_stack;
use crate::stages::changed_code::Instrumentation;
use crate::stages::fixing::{self, FixFacts};
use crate::stages::{changed_code, declarations, history, reading, syntax};
use crate::subject::Subject;
use crate::{impact, pipeline, report};

/// How many times a check is attempted if it keeps finding a damaged layer.
const MAX_ATTEMPTS: usize = 3;

#[derive(Default)]
pub struct CheckOptions<'a> {
    /// An id that was assigned in advance. It can be recorded only once.
    pub id: Option<&'a str>,
    /// The length of the audit log when the check was requested, if it then had to wait.
    pub decisions_seen: Option<i64>,
    /// Makes the check a review.
    pub reviewer: Option<&'a dyn Reviewer>,
    /// The check that this one repeats.
    pub replays: Option<&'a Report>,
    /// Set for a check of the merge queue, which is recorded only once its base has landed.
    pub is_base_pending: Option<&'a (dyn Fn() -> bool + Sync)>,
    /// The check whose failures this change is to fix.
    pub fixes: Option<&'a Report>,
    /// What the fixer said and did.
    pub fixer_transcript: Option<&'a str>,
    /// Runs the commands, in place of the back end of the request's mode.
    pub backend: Option<Arc<dyn Backend>>,
}

pub fn check(store: &Store, request: &CheckRequest, progress: &dyn Progress) -> Result<Report, Error> {
    check_with(store, request, &CheckOptions::default(), progress)
}

pub fn check_with(
    store: &Store,
    request: &CheckRequest,
    options: &CheckOptions<'_>,
    progress: &dyn Progress,
) -> Result<Report, Error> {
    request.validate()?;
    let decisions_seen = options.decisions_seen.map_or_else(|| store.records()?.decision_count(), Ok)?;
    let check = Check { store, request, options, choice: request.choice.resolved(&store.operator)?, progress };
    for _ in 0..MAX_ATTEMPTS {
        if let Some(report) = on_deep_stack(|| check.attempt(decisions_seen))? {
            return Ok(report);
        }
        progress.warn("a cached layer was damaged; it is made anew, and the check starts again");
    }
    let remedy = format!("find out what else writes to {}", store.dirs.cache.display());
    Err(proofbox_sandbox::Error::new("the cached layers are damaged as soon as they are made", remedy).into())
}

struct Check<'a> {
    store: &'a Store,
    request: &'a CheckRequest,
    options: &'a CheckOptions<'a>,
    /// The request's choice, with `mode` filled in.
    choice: SandboxChoice,
    progress: &'a dyn Progress,
}

/// The outputs of the sandboxed stages, other than facts.
#[derive(Default)]
struct Sandboxed {
    suites: Vec<Suite>,
    impact: Option<Impact>,
    used_damaged_layer: bool,
}

impl Check<'_> {
    /// `None` if the attempt ran on a damaged layer.
    fn attempt(&self, decisions_seen: i64) -> Result<Option<Report>, Error> {
        let (Self { store, request, options, .. }, began, recorder) = (self, Instant::now(), Recorder::default());
        let change = store.resolve(&request.change)?;
        tracing::info!(source = ?change.source, base = %change.base, tree = %change.tree, "check started");
        let (patch, subject) = (store.git.begin_patch(&change.base, &change.tree)?, Subject::of(store, &change)?);
        let (policy, policy_text) = read_policy(&subject.base, request.config.as_ref())?;
        // A measurement runs every test and ignores earlier reviews, but is recorded as a quick check, so it cannot
        // land.
        let is_measurement = change.source_kind == SourceKind::Measurement && options.replays.is_none();
        let earlier = EarlierChecks::find(store, &change, options.fixes, is_measurement)?;
        let review_plan = earlier.review_plan(options.reviewer, options.replays);

        let (mut facts, secrets, commits) = self.read(&subject, &policy, &earlier, &recorder)?;
        facts.disproved_by = earlier.review_with_fault.filter(|_| !review_plan.has_work()).map(|review| review.id);
        let files = store.git.changed_files(&subject.base.oid, &subject.tree.oid)?;
        let sandboxed = match plan::needs_sandboxes(&facts) {
            true => {
                // The impact is a guide. Without it, only the changed files' own functions are compared.
                let impact = LazyLock::new(|| impact::of_change(store, &subject).ok().flatten());
                std::thread::scope(|scope| {
                    let begin_impact = || _ = scope.spawn(|| LazyLock::force(&impact));
                    let callers = || impact.as_ref().map(|traced| traced.callers.clone()).unwrap_or_default();
                    // Unless calls are compared, the tests need no impact, so it is not to compete with the reading.
                    let compares = self.compares(&policy);
                    compares.then(begin_impact);
                    let read = || changed_code::read(store, &policy, &subject, &files, compares.then_some(&callers));
                    let instrumentation = recorder.timed("reading", read)?;
                    (!compares).then(begin_impact);
                    let read = (&subject, &instrumentation, &|| impact.as_ref());
                    self.run_in_sandboxes(read, &policy, &secrets, &review_plan, &recorder, &mut facts)
                })?
            }
            false => Sandboxed::default(),
        };
        if sandboxed.used_damaged_layer {
            return Ok(None);
        }
        while options.is_base_pending.is_some_and(|is_pending| is_pending()) {
            std::thread::sleep(PENDING_BASE_POLL_INTERVAL);
        }
        if self.progress.is_cancelled() {
            return Err(Error::Cancelled);
        }
        store.git.has_read_everything()?;
        store.keep(&change)?;

        let mut recording = recorder.finish();
        facts.sandboxes = std::mem::take(&mut recording.sandboxes);
        for (name, mut bytes) in [("policy", self.recorded_policy(policy_text, &sandboxed.suites)?), ("diff", patch()?)]
        {
            secrets.redact(&mut bytes);
            let sha256 = store.evidence.put(&bytes)?;
            recording
                .evidence
                .insert(0, Evidence { name: name.into(), suite: None, command: None, status: None, sha256 });
        }
        let mut report = Report {
            id: options.id.map_or_else(digest::new_id, |id| Ok(id.to_owned()))?,
            message: change.message.as_ref().map(|message| scrubbed(&secrets.redacted(message))),
            proposer: self.proposer().cloned(),
            commits,
            quick: request.quick || is_measurement,
            fixes: options.fixes.map(|earlier| earlier.id.clone()),
            impact: sandboxed.impact,
            ..report::assemble(
                store.repository(),
                change.clone(),
                files,
                &facts,
                judge(&facts),
                recording,
                began.elapsed(),
            )
        };
        report::redact(&mut report, &secrets);
        report.replay = options.replays.map(|first| report::compare(first, &report));
        let flaky =
            facts.suites.iter().flat_map(|suite| flaky_on_base(suite).into_iter().map(|test| (&*suite.name, test)));
        store.record_check(&mut report, &flaky.collect::<Vec<_>>(), decisions_seen)?;
        tracing::info!(%report.id, %report.verdict, report.ms, "check recorded");
        TempFolder::sweep(&store.dirs);
        Ok(Some(report))
    }

    fn compares(&self, policy: &Policy) -> bool {
        !self.request.quick && !policy.skips_comparison
    }

    fn proposer(&self) -> Option<&KeyName> {
        self.options.replays.map_or(&self.store.actor, |first| &first.proposer).as_ref()
    }

    /// The stages that run no code. Also returns the secrets that must not be shown, and the branch's commits.
    fn read(
        &self,
        subject: &Subject<'_>,
        policy: &Policy,
        earlier: &EarlierChecks,
        recorder: &Recorder,
    ) -> Result<(Facts, Secrets, Vec<String>), Error> {
        let (store, change) = (self.store, subject.change);
        let is_measurement = change.source_kind == SourceKind::Measurement && self.options.replays.is_none();
        let syntax = recorder.timed("syntax", || syntax::check(&store.git, policy, subject))?;
        let text = recorder.timed("reading", || reading::read(subject));
        let history = recorder.timed("reading", || history::search(&store.git, subject));
        let fixes = earlier.fixed.iter().map(|earlier| fixing::compare(store, earlier, subject));
        let fixes: Vec<FixFacts> = fixes.collect::<Result<_, _>>()?;
        let facts = Facts {
            mode: self.choice.mode.unwrap_or_default(),
            empty: subject.differences.is_empty(),
            excluded: change.excluded.clone(),
            skips_comparison: policy.skips_comparison,
            // A measurement cannot land, so it may show how a policy would fare once it is committed.
            policy_from_flag: self.request.config.is_some() && !is_measurement,
            packages_as_of: self.request.packages_as_of.clone(),
            dependency_policy: policy.dependencies.clone(),
            must_fix: self.request.must_fix.clone(),
            rejection: store.records()?.rejection(&store.repository(), change, self.proposer().map(|one| &*one.key))?,
            syntax,
            dependencies: text.dependencies,
            unsearched_history: history.unsearched,
            failed_earlier: earlier.fixed.iter().flat_map(Report::failing).collect(),
            reverts_change: fixes.iter().any(|fix| fix.reverts_change),
            static_findings: [text.findings, history.findings]
                .into_iter()
                .chain(fixes.into_iter().map(|fix| fix.findings))
                .flatten()
                .collect(),
            ..Facts::default()
        };
        Ok((facts, text.secrets, history.commits))
    }

    /// Runs the sandboxed stages. A machine error is recorded as a fact, not returned.
    fn run_in_sandboxes<'i>(
        &self,
        (subject, instrumentation, impact): (
            &Subject<'_>,
            &Instrumentation<'_>,
            &impl Fn() -> Option<&'i TracedImpact>,
        ),
        policy: &Policy,
        secrets: &Secrets,
        review_plan: &ReviewPlan<'_>,
        recorder: &Recorder,
        facts: &mut Facts,
    ) -> Result<Sandboxed, Error> {
        let (&Self { store, request, options, ref choice, progress }, mut done) = (self, Sandboxed::default());
        (facts.changed_files, facts.written_tests) =
            (instrumentation.files.clone(), instrumentation.written_tests.clone());
        let mut run = || {
            let base = &subject.change.base;
            let environment =
                recorder.timed("setup", || Environment::new(store, choice, base, &subject.base, progress))?;
            let mut runner = CommandRunner::new(store, base, environment, policy, secrets, progress, recorder)?
                .with_network(&subject.base)?;
            if let Some(backend) = &options.backend {
                runner = runner.with_backend(Arc::clone(backend));
            }
            let ignores_caches = options.replays.is_some() && options.is_base_pending.is_none();
            runner.reuses_results = !ignores_caches;
            (done.suites, facts.leak_risk) = (declarations::suites_to_run(&runner, subject)?, runner.leak_risk());
            if let Some(day) = &request.packages_as_of {
                done.suites.iter_mut().for_each(|suite| _ = suite.install_as_of(day));
            }
            options.fixer_transcript.map(|log| runner.cite_text("transcript-fixer", &scrubbed(log))).transpose()?;
            let (quick, must_fix) = (request.quick, &request.must_fix);
            let is_review = options.reviewer.is_some() || options.replays.is_some_and(|first| first.review.is_some());
            let context = CheckContext {
                runner: &runner,
                subject,
                instrumentation,
                choice,
                quick,
                must_fix,
                ignores_caches,
                is_base_pending: options.is_base_pending.unwrap_or(&|| false),
                is_review,
                compares: self.compares(policy),
            };
            let ended = pipeline::run(&context, &done.suites, review_plan, facts);
            let is_trusted = ended.is_ok() && plan::trusts_layers(facts);
            done.used_damaged_layer = !is_trusted && !progress.is_cancelled() && runner.layers.withdraw_damaged();
            ended
        };
        let (ended, impact) = (run(), impact().map(|traced| traced.impact.clone()));
        let name = |place: &Place| TestName {
            path: place.path.clone(),
            names: place.name.iter().filter_map(|name| name.rsplit('.').next()).map(Into::into).collect(),
            line: place.line,
        };
        facts.calling_tests = impact.iter().flat_map(|impact| &impact.tests).map(name).collect();
        match ended {
            _ if done.used_damaged_layer => {}
            Err(Error::Machine(proofbox_sandbox::Error { message, remedy, .. })) => {
                facts.infrastructure_errors.push(InfrastructureError {
                    kind: Kind::Sandbox,
                    message,
                    detail: None,
                    remedy,
                });
            }
            other => other?,
        }
        Ok(Sandboxed { impact, ..done })
    }

    fn recorded_policy(&self, text: Option<String>, suites: &[Suite]) -> Result<Vec<u8>, Error> {
        let suites = serde_json::to_value(suites).doing("record the policy")?;
        let (from_flag, choice) = (self.request.config.is_some(), self.choice.clone());
        let packages_as_of = self.request.packages_as_of.clone();
        Ok(serde_json::to_vec_pretty(&RecordedPolicy { version: 1, from_flag, text, suites, choice, packages_as_of })
            .doing("record the policy")?)
    }
}
