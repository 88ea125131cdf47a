//! What a reviewer is told about a change.

use proofbox_lang::{code, harness};
use proofbox_model::{Files, Finding, Impact, Mutation, Service, Tests, judge};

use super::{Lab, locked};
use crate::Error;

const MOST_TEST_FILES: usize = 30;

/// None of it is redacted yet.
pub struct Dossier {
    pub message: Option<String>,
    pub diff: String,
    pub findings: Vec<Finding>,
    pub tests: Tests,
    pub impact: Option<Impact>,
    /// Each suite's folder and test command.
    pub suites: Vec<(String, String)>,
    pub test_files: Vec<String>,
    pub services: Vec<Service>,
    pub unnoticed: Vec<Mutation>,
}

impl Lab<'_> {
    pub fn dossier(&self) -> Result<Dossier, Error> {
        let (bench, subject, judged) = (self.bench, self.subject, judge(self.seen));
        let suites = self.projects.iter().filter_map(|one| Some((one.suite.dir.clone(), one.suite.test.clone()?)));
        let test_files =
            subject.tree.paths().into_iter().filter(|path| harness::is_harness(path) && code::is_source(path));
        Ok(Dossier {
            message: subject.change.message.clone(),
            diff: String::from_utf8_lossy(&bench.store.patch(&subject.change.base, &subject.change.tree)?).into(),
            findings: judged.findings,
            tests: judged.tests,
            impact: bench.gate.impact_of(subject).ok().flatten(),
            suites: suites.collect(),
            test_files: test_files.take(MOST_TEST_FILES).map(Into::into).collect(),
            services: bench.policy.services.clone(),
            unnoticed: locked(&self.found).mutations.iter().flat_map(|all| all.unnoticed.clone()).collect(),
        })
    }
}
