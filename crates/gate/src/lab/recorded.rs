//! Reproductions as evidence: how they are stored, replayed in later checks, and handed on as a patch.

use std::collections::BTreeMap;

use proofbox_model::{Files, Oid, POLICY_FILE, Report, Step, Suspicion, weigh};
use serde::{Deserialize, Serialize};

use super::{Lab, locked, with_files};
use crate::boxes::with_probe;
use crate::{Error, Gate};

/// The evidence that adds, to the change, every reproduction that stands against it.
pub const PROVEN_TESTS: &str = "proven-tests.patch";
const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reproduction {
    version: u32,
    /// New files and their texts: tests, or what the steps need.
    pub(super) files: BTreeMap<String, String>,
    /// If there are any, it is a probe.
    pub(super) steps: Vec<Step>,
}

impl Reproduction {
    pub fn new(files: BTreeMap<String, String>, steps: Vec<Step>) -> Self {
        Self { version: VERSION, files, steps }
    }

    pub(super) fn listed(&self) -> Vec<(&str, &str)> {
        self.files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect()
    }
}

impl Gate {
    /// The text of a report's evidence, if it has one of that name.
    pub fn evidence_named(&self, report: &Report, name: &str) -> Result<Option<Vec<u8>>, Error> {
        report.evidence.iter().find(|one| one.name == name).map(|one| self.evidence.get(&one.sha256)).transpose()
    }

    fn reproduction(&self, report: &Report, suspicion: &Suspicion) -> Result<Option<Reproduction>, Error> {
        let Some(name) = &suspicion.reproduction else { return Ok(None) };
        let stored = self.evidence_named(report, name)?.and_then(|json| serde_json::from_slice(&json).ok());
        let unread = || Error::Input(format!("cannot read {name} of check {}; upgrade proofbox", report.id));
        stored.filter(|stored: &Reproduction| stored.version <= VERSION).ok_or_else(unread).map(Some)
    }

    /// The checked tree, with the files of each reproduction that stands against it.
    pub fn tree_with_proven_tests(&self, report: &Report) -> Result<Oid, Error> {
        let mut tree = self.store.tree(&report.tree)?;
        for suspicion in report.suspicions().filter(|one| one.outcome.counts()) {
            if let Some(reproduction) = self.reproduction(report, suspicion)? {
                tree = with_files(&self.store, &tree, &reproduction.listed())?;
            }
        }
        Ok(tree.oid)
    }
}

impl Lab<'_> {
    /// Asking again, or asking another model, thus clears nothing.
    pub(super) fn replay_recorded(&self, report: &Report) -> Result<(), Error> {
        for suspicion in report.suspicions().filter(|one| one.outcome >= proofbox_model::Bearing::Held) {
            let Some(reproduction) = self.bench.gate.reproduction(report, suspicion)? else { continue };
            let is_known = |(_, known): &(usize, Reproduction)| {
                (&known.files, &known.steps) == (&reproduction.files, &reproduction.steps)
            };
            if !locked(&self.handed_in).iter().any(is_known) {
                let number = self.suspect(&suspicion.title, suspicion.path.as_deref(), suspicion.line);
                locked(&self.found).leads[number - 1].has_counted = suspicion.outcome.counts();
                self.replay(number, reproduction, &suspicion.tests)?;
            }
        }
        Ok(())
    }

    pub(super) fn keep_proven_tests(&self) -> Result<(), Error> {
        let (store, found, handed_in) = (self.bench.store, locked(&self.found), locked(&self.handed_in));
        let mut tree = store.tree(&self.subject.change.tree)?;
        for (lead, number) in found.leads.iter().zip(1..) {
            let own = handed_in.iter().filter(|(of, _)| *of == number).map(|(_, reproduction)| reproduction);
            for (reproduction, replayed) in own.zip(&lead.replays).filter(|(_, one)| weigh(one).bearing.counts()) {
                let policy = tree.text(POLICY_FILE).unwrap_or_default();
                let policy = with_probe(&policy, &replayed.evidence, &reproduction.steps).ok();
                let policy =
                    policy.as_deref().filter(|_| !reproduction.steps.is_empty()).map(|text| (POLICY_FILE, text));
                tree = with_files(store, &tree, &Vec::from_iter(reproduction.listed().into_iter().chain(policy)))?;
            }
        }
        match &store.patch(&self.subject.change.tree, &tree.oid)?[..] {
            [] => Ok(()),
            patch => self.bench.cite_text(PROVEN_TESTS, &String::from_utf8_lossy(patch)),
        }
    }
}
