//! Replays the reproductions of earlier checks, and stores as a patch those that count against the change.

use proofbox_judge::judge_reproduction;
use proofbox_report::{Bearing, Files, POLICY_FILE, Report, with_probe};
use proofbox_store::{Error, PROVEN_TESTS};

use crate::review::reproduction::{Reproduction, stored_reproduction, with_files};
use crate::review::session::{ReviewSession, locked};

impl ReviewSession<'_> {
    /// Replays a report's reproductions, so that a second review, even by another model, cannot clear a proven fault.
    pub(super) fn replay_recorded(&self, report: &Report) -> Result<(), Error> {
        for suspicion in report.suspicions().filter(|one| one.outcome >= Bearing::Held) {
            let Some(reproduction) = stored_reproduction(self.runner.store, report, suspicion)? else { continue };
            let is_known = |(_, known): &(usize, Reproduction)| {
                (&known.files, &known.steps) == (&reproduction.files, &reproduction.steps)
            };
            if !locked(&self.reproductions).iter().any(is_known) {
                let number = self.suspect(&suspicion.title, suspicion.path.as_deref(), suspicion.line);
                locked(&self.found).suspicions[number - 1].has_counted = suspicion.outcome.counts();
                self.replay(number, reproduction, &suspicion.tests)?;
            }
        }
        Ok(())
    }

    pub(super) fn keep_proven_tests(&self) -> Result<(), Error> {
        let (git, found, reproductions) = (&self.runner.store.git, locked(&self.found), locked(&self.reproductions));
        let mut tree = git.tree(&self.subject.change.tree)?;
        for (suspicion_facts, number) in found.suspicions.iter().zip(1..) {
            let own = reproductions.iter().filter(|(of, _)| *of == number).map(|(_, reproduction)| reproduction);
            for (reproduction, replayed) in
                own.zip(&suspicion_facts.replays).filter(|(_, one)| judge_reproduction(one).bearing.counts())
            {
                let policy = tree.text(POLICY_FILE).unwrap_or_default();
                let policy = with_probe(&policy, &replayed.evidence, &reproduction.steps).ok();
                let policy =
                    policy.as_deref().filter(|_| !reproduction.steps.is_empty()).map(|text| (POLICY_FILE, text));
                tree = with_files(git, &tree, &Vec::from_iter(reproduction.listed().into_iter().chain(policy)))?;
            }
        }
        match &git.patch(&self.subject.change.tree, &tree.oid)?[..] {
            [] => Ok(()),
            patch => self.runner.cite_text(PROVEN_TESTS, &String::from_utf8_lossy(patch)),
        }
    }
}
