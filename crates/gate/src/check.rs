//! One pass of a change through the gate.

use std::path::Path;
use std::time::Instant;

use proofbox_git::Tree;
use proofbox_model::{
    Change, Evidence, Files, Kind, Observations, Obstacle, POLICY_FILE, Policy, Report, Verdict, flaky_on_base, judge,
};
use proofbox_sandbox::{Context, TempFolder};
use serde::{Deserialize, Serialize};

use crate::bench::{Bench, Trail};
use crate::course::{self, Sequel};
use crate::lab::Examiner;
use crate::stages::{self, Subject};
use crate::token::Key;
use crate::{Choice, Error, Gate, Records, Request, digest, replay, report, scrubbed};

const MOST_PASSES: usize = 3;

#[derive(Debug)]
pub struct CheckRequest {
    pub change: Request,
    /// The name and the text of a policy to use in place of the base's.
    pub config: Option<(String, String)>,
    /// Tests that must have failed on the base, and must pass now.
    pub must_fix: Vec<String>,
    /// Only the tests that the change can reach. Such a check has no token.
    pub quick: bool,
    pub choice: Choice,
}

impl CheckRequest {
    pub fn of(change: Request) -> Self {
        Self { change, config: None, must_fix: Vec::new(), quick: false, choice: Choice::default() }
    }

    pub fn validate(&self) -> Result<(), Error> {
        if self.must_fix.iter().any(|name| name.trim().is_empty()) {
            return Err(Error::Input("the name of a test to fix is empty; name it as a report does".into()));
        }
        Ok(())
    }
}

pub trait Progress: Sync {
    /// What the check has turned to.
    fn step(&self, doing: &str);

    /// Something that the user should know, and that no report will say.
    fn warn(&self, message: &str);

    /// Asked now and then. If so, the sandboxes end and nothing is recorded.
    fn is_cancelled(&self) -> bool {
        false
    }
}

pub(crate) struct Inputs<'a> {
    pub request: &'a CheckRequest,
    pub replays: Option<&'a Report>,
    /// If it was given out before the check began.
    pub id: Option<&'a str>,
    /// The length of the audit log when the check was asked for, if that was before it began.
    pub decisions_seen: Option<i64>,
    pub examiner: Option<&'a dyn Examiner>,
    /// The check whose failures this change is to fix, and what the fixer said and did.
    pub fixes: Option<(&'a Report, Option<&'a str>)>,
    pub is_rehearsal: bool,
}

impl<'a> Inputs<'a> {
    pub fn of(request: &'a CheckRequest) -> Self {
        Self {
            request,
            replays: None,
            id: None,
            decisions_seen: None,
            examiner: None,
            fixes: None,
            is_rehearsal: false,
        }
    }
}

/// The evidence named `policy`: what was written, and the commands that came of it.
#[derive(Serialize, Deserialize)]
pub(crate) struct RecordedPolicy {
    version: u32,
    pub from_flag: bool,
    pub text: Option<String>,
    suites: serde_json::Value,
    #[serde(default, skip_serializing_if = "Choice::is_native")]
    pub choice: Choice,
}

/// The parsers recurse, and a change chooses their input.
pub fn on_deep_stack<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(proofbox_lang::syntax::STACK);
        thread
            .spawn_scoped(scope, work)
            .doing("start a thread")?
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

impl Gate {
    pub fn check(&self, request: &CheckRequest, progress: &dyn Progress) -> Result<Report, Error> {
        self.check_with(&Inputs::of(request), progress)
    }

    /// With an id that was given out before the check began. It can be recorded only once. `decisions_seen` is the
    /// [length of the audit log](Records::decision_count) at that time.
    pub fn check_as(
        &self,
        id: &str,
        decisions_seen: Option<i64>,
        request: &CheckRequest,
        progress: &dyn Progress,
    ) -> Result<Report, Error> {
        self.check_with(&Inputs { id: Some(id), decisions_seen, ..Inputs::of(request) }, progress)
    }

    /// A check in which the `examiner` has a turn too. With an `id`, it is as in [`Gate::check_as`].
    pub fn review(
        &self,
        id: Option<&str>,
        request: &CheckRequest,
        examiner: Option<&dyn Examiner>,
        progress: &dyn Progress,
    ) -> Result<Report, Error> {
        self.check_with(&Inputs { id, examiner, ..Inputs::of(request) }, progress)
    }

    /// A review that runs every test and owes nothing to earlier ones, but is recorded like a quick check: it cannot land.
    pub fn rehearse(
        &self,
        request: &CheckRequest,
        examiner: &dyn Examiner,
        progress: &dyn Progress,
    ) -> Result<Report, Error> {
        self.check_with(&Inputs { examiner: Some(examiner), is_rehearsal: true, ..Inputs::of(request) }, progress)
    }

    /// The review in which a reproduction stands against the change that was checked, if there is one.
    pub fn disproof_of(&self, report: &Report) -> Result<Option<Report>, Error> {
        Records::open(&self.dirs)?.disproof(&report.repository, &report.change(), None)
    }

    /// A check of an attempt to fix what failed in an `earlier` one. `log` is what the fixer said and did.
    pub fn check_fix(
        &self,
        request: &CheckRequest,
        earlier: &Report,
        log: &str,
        progress: &dyn Progress,
    ) -> Result<Report, Error> {
        self.check_with(&Inputs { fixes: Some((earlier, Some(log))), ..Inputs::of(request) }, progress)
    }

    pub(crate) fn check_with(&self, inputs: &Inputs<'_>, progress: &dyn Progress) -> Result<Report, Error> {
        let decisions_seen = inputs.decisions_seen.map_or_else(|| Records::open(&self.dirs)?.decision_count(), Ok)?;
        for _ in 0..MOST_PASSES {
            if let Some(report) = on_deep_stack(|| self.check_here(inputs, decisions_seen, progress))? {
                return Ok(report);
            }
            progress.warn("a cached layer was damaged; it is made anew, and the check starts again");
        }
        let remedy = format!("find out what else writes to {}", self.dirs.cache.display());
        Err(proofbox_sandbox::Error::new("the cached layers are damaged as soon as they are made", remedy).into())
    }

    /// `None` if it ran on a damaged layer.
    fn check_here(
        &self,
        &Inputs { request, replays, id, examiner, fixes, is_rehearsal, .. }: &Inputs<'_>,
        decisions_seen: i64,
        progress: &dyn Progress,
    ) -> Result<Option<Report>, Error> {
        let began = Instant::now();
        request.validate()?;
        let choice = self.settled(&request.choice)?;
        let mut change = self.store.resolve(&request.change)?;
        let (patch, subject) = (self.store.begin_patch(&change.base, &change.tree)?, self.subject(&change)?);
        let (policy, text) = read_policy(&subject.base, request.config.as_ref())?;
        let (records, repository) = (Records::open(&self.dirs)?, self.repository());
        let proposer = replays.map_or(&self.actor, |first| &first.proposer).clone();

        let disproof = records.disproof(&repository, &change, None)?.filter(|_| !is_rehearsal);
        let repeated = replays.filter(|first| first.review.is_some());
        let fixed = fixes.map(|(earlier, _)| records.lineage(earlier)).transpose()?.unwrap_or_default();
        let disproofs = fixed.iter().map(|report| records.disproof(&repository, &report.change(), None));
        let disproofs: Vec<Report> = disproofs.filter_map(Result::transpose).collect::<Result<_, _>>()?;
        let earlier = disproofs.iter().chain(&fixed).chain(repeated);
        let earlier = earlier.chain(disproof.as_ref().filter(|_| examiner.is_some() || repeated.is_some())).collect();
        let sequel = Sequel { examiner, earlier, choice: &choice };

        let trail = Trail::default();
        let mut seen = Observations {
            mode: choice.mode.unwrap_or_default(),
            empty: subject.differences.is_empty(),
            excluded: change.excluded.clone(),
            policy_from_flag: request.config.is_some(),
            dependency_policy: policy.dependencies.clone(),
            must_fix: request.must_fix.clone(),
            disproved_by: disproof.as_ref().filter(|_| !sequel.is_due()).map(|review| review.id.clone()),
            rejection: records.rejection(&repository, &change, proposer.as_ref().map(|one| one.key.as_str()))?,
            ..Observations::default()
        };
        seen.syntax = trail.timed("syntax", || stages::syntax::check(&self.store, &policy, &subject))?;
        let secrets = trail.timed("reading", || stages::reading::observe(&subject, &mut seen));
        let commits = trail.timed("reading", || stages::history::observe(&self.store, &subject, &mut seen));
        fixed.iter().try_for_each(|earlier| stages::fixing::observe(self, earlier, &subject, &mut seen))?;
        let (mut suites, mut impact, mut is_damaged) = (Vec::new(), None, false);
        if seen.syntax.iter().all(|error| !error.certain)
            && !seen.dependencies.iter().any(|edit| policy.dependencies.denies(edit))
        {
            let known_flaky = records.flaky(&repository)?;
            let observed = std::thread::scope(|scope| {
                let tracing = scope.spawn(|| self.impact_of(&subject));
                let observed = (|| {
                    let environment =
                        trail.timed("setup", || self.environment(&choice, &change.base, &subject.base, progress))?;
                    let bench = Bench::new(self, &change.base, environment, &policy, &secrets, progress, &trail)?
                        .with_network(&subject.base)?;
                    (suites, seen.leak_risk) =
                        (bench.suites(&subject.base)?, bench.network.leak_risk(Some("the change")));
                    let (afresh, quick, must_fix) = (replays.is_some(), request.quick, &request.must_fix);
                    let bench = Bench { known_flaky, afresh, quick, must_fix, is_reviewed: sequel.is_due(), ..bench };
                    fixes
                        .and_then(|(_, log)| log)
                        .map(|log| bench.cite_text("transcript-fixer", &scrubbed(log)))
                        .transpose()?;
                    let done = course::observe(&bench, &subject, &suites, &sequel, &mut seen);
                    let is_plain = done.is_ok() && course::vouches_for_layers(&bench, &seen);
                    is_damaged = !is_plain && !progress.is_cancelled() && bench.layers.withdraw_damaged();
                    done
                })();
                // The impact is a guide, and its absence changes no verdict.
                impact = tracing.join().ok().and_then(Result::ok).flatten();
                observed
            });
            match observed {
                _ if is_damaged => return Ok(None),
                Err(Error::Machine(error)) => seen.obstacles.push(Obstacle {
                    kind: Kind::Sandbox,
                    message: error.message,
                    detail: None,
                    remedy: error.remedy,
                }),
                other => other?,
            }
        }

        if progress.is_cancelled() {
            return Err(Error::Cancelled);
        }
        self.store.has_read_everything()?;
        seen.open_network = trail.marks().isolation.as_ref().and_then(|kept| kept.leak.clone());
        seen.denied = trail.marks().denied.iter().cloned().collect();
        self.store.keep(&change.base, &change.tree)?;
        let policy = RecordedPolicy {
            version: 1,
            from_flag: seen.policy_from_flag,
            text,
            choice,
            suites: serde_json::to_value(&suites).doing("record the policy")?,
        };
        let inputs = [("policy", serde_json::to_vec_pretty(&policy).doing("record the policy")?), ("diff", patch()?)];
        for (name, mut bytes) in inputs {
            secrets.redact(&mut bytes);
            trail.marks().evidence.insert(
                0,
                Evidence { name: name.into(), command: None, status: None, sha256: self.evidence.put(&bytes)? },
            );
        }
        let files = self.store.changed_files(&subject.base.oid, &subject.tree.oid)?;
        change.message = change.message.take().map(|message| scrubbed(&secrets.redacted(&message)));
        let mut report = Report {
            id: id.map_or_else(digest::new_id, |id| Ok(id.to_owned()))?,
            proposer,
            commits,
            quick: request.quick || is_rehearsal,
            fixes: fixes.map(|(earlier, _)| earlier.id.clone()),
            impact,
            ..report::assemble(repository, change, files, &seen, judge(&seen), &trail, began.elapsed())
        };
        report::redact(&mut report, &secrets);
        report.replay = replays.map(|first| replay::compare(first, &report));
        if matches!(report.verdict, Verdict::Pass | Verdict::Review) && !report.quick {
            report.token = Some(Key::load(&self.dirs)?.sign(&report));
        }
        let flaky: Vec<(&str, String)> = seen
            .suites
            .iter()
            .flat_map(|suite| flaky_on_base(suite).into_iter().map(|test| (suite.name.as_str(), test)))
            .collect();
        self.store_report(&mut report, &flaky, decisions_seen)?;
        TempFolder::sweep(&self.dirs);
        Ok(Some(report))
    }

    pub(crate) fn subject<'a>(&'a self, change: &'a Change) -> Result<Subject<'a>, Error> {
        let store = &self.store;
        let base = store.tree(&store.tree_of(&change.base)?)?;
        let differences = store.differences(&base.oid, &change.tree)?;
        let (base_oid, tree) = (base.oid.clone(), base.changed(&change.tree, &differences));
        let (base, tree) = (store.flatten(base)?, store.flatten(tree)?);
        let plain = base.oid == base_oid && tree.oid == change.tree;
        let differences = if plain { differences } else { store.differences(&base.oid, &tree.oid)? };
        Ok(Subject { change, base, tree, differences })
    }
}

/// The policy and its text.
pub(crate) fn read_policy(
    base: &Tree<'_>,
    config: Option<&(String, String)>,
) -> Result<(Policy, Option<String>), Error> {
    match config.cloned().or_else(|| Some((format!("{POLICY_FILE} on the base"), base.text(POLICY_FILE)?))) {
        Some((name, text)) => Ok((Policy::parse(&name, &text)?, Some(text))),
        None if base.reaches(Path::new(POLICY_FILE)) => {
            Err(Error::Input(format!("{POLICY_FILE} on the base is no plain file; commit one in its place")))
        }
        None => Ok((Policy::default(), None)),
    }
}
