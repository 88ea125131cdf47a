//! Where a reviewer works, once the gate's own stages have found nothing that fails. The reviewer may look, use boxes
//! and hand in reproductions. Only what this module then sees for itself reaches the judge.

mod dossier;
mod fault;
mod mutate;
mod recorded;
mod reproduce;

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use dossier::Dossier;
use proofbox_git::Tree;
use proofbox_lang::Suite;
use proofbox_model::text::one_line;
use proofbox_model::{
    Entry, Files, InquiryObservation, Kind, Lead, Mode, Observations, Obstacle, Report, SuiteObservation,
};
pub use recorded::{PROVEN_TESTS, Reproduction};

use crate::bench::Bench;
use crate::side::Side;
use crate::stages::Subject;
use crate::{Access, BoxSettings, Choice, Error, Progress, Workroom, scrubbed};

pub trait Examiner: Sync {
    /// Zero for no mutations.
    fn time_for_mutations(&self) -> Duration;

    fn examine(&self, lab: &Lab<'_>) -> Result<(), Error>;
}

/// A suite, built on the base and on the change.
pub(crate) struct Project<'a> {
    pub suite: &'a Suite,
    pub sides: &'a [Side<'a>; 2],
    pub seen: Option<&'a SuiteObservation>,
}

pub struct Lab<'a> {
    bench: &'a Bench<'a>,
    subject: &'a Subject<'a>,
    projects: Vec<Project<'a>>,
    seen: &'a Observations,
    choice: &'a Choice,
    found: Mutex<InquiryObservation>,
    /// What every other box is forked from.
    seed: Mutex<Option<Workroom<'a>>>,
    /// With the number of their suspicion. The lock also has replays take turns.
    handed_in: Mutex<Vec<(usize, Reproduction)>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The tree with these files written.
fn with_files<'a>(store: &'a proofbox_git::Store, tree: &Tree<'a>, files: &[(&str, &str)]) -> Result<Tree<'a>, Error> {
    let blobs = store.write_blobs(&files.iter().map(|(_, text)| text.as_bytes()).collect::<Vec<_>>())?;
    let edit = |((path, _), oid): (&(&str, &str), _)| {
        let mode = tree.get(path.as_ref()).map(|entry| entry.mode).filter(|mode| mode.is_file());
        (PathBuf::from(path), Some(Entry { mode: mode.unwrap_or(Mode::File), oid }))
    };
    let oid = store.edited(&tree.oid, &files.iter().zip(blobs).map(edit).collect::<Vec<_>>())?;
    Ok(tree.changed(&oid, &store.differences(&tree.oid, &oid)?))
}

impl<'a> Lab<'a> {
    pub(crate) fn new(
        bench: &'a Bench<'a>,
        subject: &'a Subject<'a>,
        projects: Vec<Project<'a>>,
        seen: &'a Observations,
        choice: &'a Choice,
    ) -> Self {
        let (found, seed, handed_in) = Default::default();
        Self { bench, subject, projects, seen, choice, found, seed, handed_in }
    }

    /// Replays the reproductions of `earlier` checks first. What was found stands even if the rest ends in an error.
    pub(crate) fn work(
        self,
        earlier: &[&Report],
        examiner: Option<&dyn Examiner>,
    ) -> (InquiryObservation, Result<(), Error>) {
        let done = (|| {
            earlier.iter().try_for_each(|report| self.replay_recorded(report))?;
            let Some(examiner) = examiner else { return Ok(()) };
            let mutations = self.mutate(examiner.time_for_mutations())?;
            locked(&self.found).mutations = mutations;
            examiner.examine(&self)
        })();
        let kept = self.keep_proven_tests();
        (std::mem::take(&mut *locked(&self.found)), done.and(kept))
    }

    pub fn progress(&self) -> &dyn Progress {
        self.bench.progress
    }

    /// A box of its own, in which the change is set up and built.
    pub fn workroom(&self) -> Result<Workroom<'a>, Error> {
        let mut seed = locked(&self.seed);
        if let Some(seed) = &*seed {
            return seed.fork();
        }
        let settings = BoxSettings {
            choice: self.choice.clone(),
            access: Access::default(),
            limits: self.bench.policy.limits,
            idle: Duration::from_secs(1800),
            env: Default::default(),
        };
        let built = self.projects.iter().flat_map(|project| project.sides[1].drafts.iter().rev());
        let built: Vec<_> = built.map(|draft| &**draft).collect();
        let point = (self.subject.change.base.clone(), self.subject.change.tree.clone());
        seed.insert(self.bench.gate.workroom_with(point, &built, &settings, self.bench.progress)?).fork()
    }

    /// The same text, less the change's secrets and whatever else looks like a credential.
    pub fn redacted(&self, text: &str) -> String {
        scrubbed(&self.bench.secrets.redacted(text))
    }

    /// Returns the suspicion's number. A place that the change's tree does not have is left out.
    pub fn suspect(&self, title: &str, path: Option<&str>, line: Option<u32>) -> usize {
        let file =
            path.map(|path| path.trim_start_matches("./")).and_then(|path| Some((path, self.subject.tree.text(path)?)));
        let line =
            line.filter(|line| file.iter().any(|(_, text)| (1..=text.lines().count()).contains(&(*line as usize))));
        let (title, mut found) = (one_line(&self.redacted(title)), locked(&self.found));
        found.leads.push(Lead { title, path: file.map(|(path, _)| path.into()), line, ..Lead::default() });
        found.leads.len()
    }

    /// Says that a budget ran out: on a suspicion, or else for the lead model.
    pub fn cut_short(&self, suspicion: Option<usize>, why: String) {
        let mut found = locked(&self.found);
        match suspicion.and_then(|number| found.leads.get_mut(number.checked_sub(1)?)) {
            Some(lead) => lead.cut_short = Some(why),
            None => found.cut_short = Some(why),
        }
    }

    /// Says that a model could not do its part.
    pub fn hinder(&self, message: &str, remedy: String) {
        let obstacle = Obstacle { kind: Kind::Model, message: self.redacted(message), detail: None, remedy };
        locked(&self.found).obstacle.get_or_insert(obstacle);
    }

    pub fn keep_transcript(&self, name: &str, model: &str, tokens: u64, transcript: &str) -> Result<(), Error> {
        let mut found = locked(&self.found);
        found.tokens = found.tokens.saturating_add(tokens);
        if found.models.iter().all(|known| known != model) {
            found.models.push(model.into());
        }
        self.bench.cite_text(&format!("transcript-{name}"), &scrubbed(transcript))
    }
}
