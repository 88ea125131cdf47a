//! What a reviewer can do: look at the change, use boxes, and name suspicions.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use proofbox_boxes::{BoxSettings, Boxes, TempBox};
use proofbox_ecosystems::Suite;
use proofbox_judge::{Facts, InfrastructureError, ReviewFacts, SuiteFacts, SuspicionFacts};
use proofbox_report::text::one_line;
use proofbox_report::{Files, Kind};
use proofbox_store::{Error, Progress, scrubbed};
use proofbox_workspace::{Access, BuiltTree, CommandRunner};

use crate::context::CheckContext;
use crate::review::reproduction::Reproduction;
use crate::subject::Subject;

/// A suite, built on the base and on the change.
pub(crate) struct BuiltSuite<'a> {
    pub suite: &'a Suite,
    pub sides: &'a [BuiltTree<'a>; 2],
    pub facts: Option<&'a SuiteFacts>,
}

pub struct ReviewSession<'a> {
    pub(super) check: CheckContext<'a>,
    pub(super) runner: &'a CommandRunner<'a>,
    pub(super) subject: &'a Subject<'a>,
    pub(super) projects: Vec<BuiltSuite<'a>>,
    /// What the other stages observed.
    pub(super) facts: &'a Facts,
    pub(super) found: Mutex<ReviewFacts>,
    /// The box from which the reviewers' boxes are forked.
    seed: Mutex<Option<TempBox<'a>>>,
    /// Each reproduction with its suspicion's number. The lock also serialises replays.
    pub(super) reproductions: Mutex<Vec<(usize, Reproduction)>>,
}

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> ReviewSession<'a> {
    pub(crate) fn new(check: CheckContext<'a>, projects: Vec<BuiltSuite<'a>>, facts: &'a Facts) -> Self {
        let (found, seed, reproductions) = Default::default();
        Self { check, runner: check.runner, subject: check.subject, projects, facts, found, seed, reproductions }
    }

    pub fn progress(&self) -> &dyn Progress {
        self.runner.progress
    }

    /// A new box in which the change is set up and built.
    pub fn temp_box(&self) -> Result<TempBox<'a>, Error> {
        let mut seed = locked(&self.seed);
        if let Some(seed) = &*seed {
            return seed.fork();
        }
        let settings = BoxSettings {
            choice: self.check.choice.clone(),
            access: Access::default(),
            limits: self.runner.policy.limits,
            idle: Duration::from_secs(1800),
            env: Default::default(),
        };
        let built = self.projects.iter().flat_map(|project| project.sides[1].drafts.iter().rev());
        let built: Vec<_> = built.map(|draft| &**draft).collect();
        let point = (self.subject.change.base.clone(), self.subject.change.tree.clone());
        seed.insert(Boxes::of(self.runner.store).temporary_with(point, &built, &settings, self.runner.progress)?).fork()
    }

    /// Redacts the change's secrets, and anything else that looks like a credential.
    pub fn redacted(&self, text: &str) -> String {
        scrubbed(&self.runner.secrets.redacted(text))
    }

    /// Adds a suspicion, and returns its number. A path or line that the change's tree lacks is dropped.
    pub fn suspect(&self, title: &str, path: Option<&str>, line: Option<u32>) -> usize {
        let file =
            path.map(|path| path.trim_start_matches("./")).and_then(|path| Some((path, self.subject.tree.text(path)?)));
        let line =
            line.filter(|line| file.iter().any(|(_, text)| (1..=text.lines().count()).contains(&(*line as usize))));
        let (title, mut found) = (one_line(&self.redacted(title)), locked(&self.found));
        found.suspicions.push(SuspicionFacts {
            title,
            path: file.map(|(path, _)| path.into()),
            line,
            ..SuspicionFacts::default()
        });
        found.suspicions.len()
    }

    /// Records that a budget ran out for a suspicion's investigator, or else for the lead model.
    pub fn cut_short(&self, suspicion: Option<usize>, why: String) {
        let mut found = locked(&self.found);
        match suspicion.and_then(|number| found.suspicions.get_mut(number.checked_sub(1)?)) {
            Some(lead) => lead.cut_short = Some(why),
            None => found.cut_short = Some(why),
        }
    }

    /// Records that a model could not be used.
    pub fn report_model_error(&self, message: &str, remedy: String) {
        let error = InfrastructureError { kind: Kind::Model, message: self.redacted(message), detail: None, remedy };
        locked(&self.found).error.get_or_insert(error);
    }

    pub fn keep_transcript(&self, name: &str, model: &str, tokens: u64, transcript: &str) -> Result<(), Error> {
        let mut found = locked(&self.found);
        found.tokens = found.tokens.saturating_add(tokens);
        if found.models.iter().all(|known| known != model) {
            found.models.push(model.into());
        }
        self.runner.cite_text(&format!("transcript-{name}"), &scrubbed(transcript))
    }
}
