//! Collects a check's evidence, timings, isolation and traffic for its report.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use proofbox_judge::{CommandRun, SandboxFacts};
use proofbox_report::{Evidence, Isolation, Traffic};

const MAX_ARTIFACT_BYTES: usize = 8 << 20;
const MAX_ARTIFACT_BYTES_OF_A_CHECK: usize = 96 << 20;
const MAX_ARTIFACTS: usize = 1000;

#[derive(Default)]
pub struct Recorder(Mutex<Recording>);

#[derive(Default)]
pub struct Recording {
    /// By the name of the stage.
    pub times: BTreeMap<&'static str, Duration>,
    pub evidence: Vec<Evidence>,
    pub sandboxes: SandboxFacts,
    artifact_bytes: usize,
}

impl Recorder {
    fn lock(&self) -> MutexGuard<'_, Recording> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn finish(self) -> Recording {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn timed<T>(&self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let done = work();
        self.add_time(name, began.elapsed());
        done
    }

    pub fn add_time(&self, name: &'static str, took: Duration) {
        tracing::debug!(name, ?took, "stage ended");
        *self.lock().times.entry(name).or_default() += took;
    }

    /// Lists a command's log in the report.
    pub fn cite(&self, name: &str, run: &CommandRun) {
        let (evidence, first) = (&mut self.lock().evidence, name);
        let numbered = (1..).map(|number| if number == 1 { name.to_owned() } else { format!("{name}-{number}") });
        let name = numbered
            .take(evidence.len() + 1)
            .find(|name| evidence.iter().all(|known| known.name != *name))
            .unwrap_or_default();
        let traffic = |sha256: &String| Evidence {
            name: format!("{name}.har"),
            suite: run.suite.clone(),
            command: None,
            status: None,
            sha256: sha256.clone(),
        };
        evidence.extend(run.har.iter().map(traffic));
        let artifact = |(own, sha256): &(String, String)| Evidence { name: format!("{name}-{own}"), ..traffic(sha256) };
        // Skip the artifacts of a repeated command with the same status, which would be redundant.
        let is_alike = evidence.iter().any(|known| {
            known.name.starts_with(first)
                && known.command.as_ref() == Some(&run.command)
                && known.status == Some(run.status)
        });
        evidence.extend(run.artifacts.iter().filter(|_| name == first || !is_alike).map(artifact));
        evidence.push(Evidence {
            name,
            suite: run.suite.clone(),
            command: Some(run.command.clone()),
            status: Some(run.status),
            sha256: run.log.clone(),
        });
    }

    pub fn add_evidence(&self, name: &str, command: Option<String>, sha256: String) {
        self.lock().evidence.push(Evidence { name: name.into(), suite: None, command, status: None, sha256 });
    }

    /// For the traffic of a setup that ran in an earlier check.
    pub fn add_traffic(&self, traffic: &[Traffic]) {
        self.lock().sandboxes.traffic.extend(traffic.iter().cloned());
    }

    /// The weakest isolation of the sandboxes so far.
    pub fn isolation(&self) -> Option<Isolation> {
        self.lock().sandboxes.isolation.clone()
    }

    pub fn add_sandbox(&self, isolation: &Isolation, traffic: &[Traffic], is_test: bool) {
        let sandboxes = &mut self.lock().sandboxes;
        // Keep the weakest isolation. A setup sandbox's counts only if there is no other.
        let weakness = |kept: &Isolation| (kept.leak.is_some(), kept.network.is_some());
        sandboxes.isolation = sandboxes.isolation.take().into_iter().chain([isolation.clone()]).max_by_key(weakness);
        sandboxes.traffic.extend(traffic.iter().cloned());
        sandboxes.denied.extend(traffic.iter().filter(|line| is_test && line.denied.is_some()).cloned());
    }

    /// False if there is no room for an artifact of this size.
    pub(crate) fn reserve_artifact(&self, bytes: usize) -> bool {
        let mut recording = self.lock();
        let has_room = bytes <= MAX_ARTIFACT_BYTES
            && recording.artifact_bytes + bytes <= MAX_ARTIFACT_BYTES_OF_A_CHECK
            && recording.evidence.len() <= MAX_ARTIFACTS;
        recording.artifact_bytes += if has_room { bytes } else { 0 };
        has_room
    }

    pub(crate) fn add_dropped_artifact(&self, name: String) {
        self.lock().sandboxes.dropped_artifacts.insert(name);
    }
}
