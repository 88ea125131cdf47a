//! What a reviewer is told about a change.

use proofbox_judge::judge;
use proofbox_report::{Files, Finding, Impact, Mutation, Service, Tests};
use proofbox_store::Error;
use proofbox_syntax::harness::is_harness;
use proofbox_syntax::is_source;

use crate::impact;
use crate::review::session::{ReviewSession, locked};

const MAX_TEST_FILES: usize = 30;

/// The fields are not redacted yet.
pub struct ReviewContext {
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

impl ReviewSession<'_> {
    pub fn context(&self) -> Result<ReviewContext, Error> {
        let (runner, subject, judged) = (self.runner, self.subject, judge(self.facts));
        let suites = self.projects.iter().filter_map(|one| Some((one.suite.dir.clone(), one.suite.test.clone()?)));
        let test_files = subject.tree.paths().into_iter().filter(|path| is_harness(path) && is_source(path));
        Ok(ReviewContext {
            message: subject.change.message.clone(),
            diff: String::from_utf8_lossy(&runner.store.git.patch(&subject.change.base, &subject.change.tree)?).into(),
            findings: judged.findings,
            tests: judged.tests,
            impact: impact::of_change(runner.store, subject).ok().flatten().map(|traced| traced.impact),
            suites: suites.collect(),
            test_files: test_files.take(MAX_TEST_FILES).map(Into::into).collect(),
            services: runner.policy.services.clone(),
            unnoticed: locked(&self.found).mutations.iter().flat_map(|all| all.unnoticed.clone()).collect(),
        })
    }
}
