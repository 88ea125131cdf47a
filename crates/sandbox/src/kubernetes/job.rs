//! One Job: making it, waiting until its pod runs, keeping it alive, and removing it.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::cluster::{Cluster, Refusal, request};
use super::manifest::{Access, JobSpec, LEASE, PASSING_PODS, policy_for};
use crate::{Error, MAX_TRIES};

const DEFAULT_START_TIMEOUT: Duration = Duration::from_secs(600);
/// A quota's count lags behind the pods that have gone.
const QUOTA_LAG: Duration = Duration::from_secs(6);
const UNPULLED: [&str; 4] = ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
const UNSTARTED: [&str; 4] = ["CreateContainerError", "CreateContainerConfigError", "RunContainerError", "StartError"];

pub(super) struct Job {
    pub cluster: Cluster,
    name: String,
    /// The Job has its own NetworkPolicy, which is deleted with it.
    owns_policy: bool,
    /// The pod's state when it began to run.
    pub pod: Value,
    renewal: JoinHandle<()>,
}

pub(super) enum PodError {
    /// The cluster removed the pod, so a retry may succeed.
    Lost(Error),
    Quota(Error),
    Final(Error),
}

impl From<Error> for PodError {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn state(pod: &Value) -> &Value {
    &pod["status"]["containerStatuses"][0]["state"]
}

pub(super) fn lost(how: &str) -> Error {
    let remedy = "that is the cluster's doing, and not the change's; try again";
    Error { is_loss: true, ..Error::new(format!("a sandbox's pod {how}"), remedy) }
}

/// How the pod ended or was removed, if it did.
pub(super) fn end_reason(pod: &Value) -> Option<String> {
    let status = &pod["status"];
    if !status["reason"].is_null() {
        Some(format!("was stopped: {} {}", text(&status["reason"]), text(&status["message"])).trim_end().into())
    } else if !pod["metadata"]["deletionTimestamp"].is_null() {
        Some("was deleted".into())
    } else {
        let has_ended =
            state(pod)["terminated"].is_object() || ["Failed", "Succeeded"].contains(&text(&status["phase"]));
        has_ended.then(|| "has ended".into())
    }
}

fn pod_error(refusal: Refusal, what: &str) -> PodError {
    if refusal.is_quota() {
        PodError::Quota(refusal.into_error(what))
    } else {
        PodError::Final(refusal.into_error(what))
    }
}

impl Job {
    fn create(cluster: &Cluster, job_spec: &JobSpec<'_>) -> Result<Self, PodError> {
        let name = format!(
            "proofbox-{:.16}",
            crate::digest(&std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0))
        );
        let began = Instant::now();
        let made = cluster
            .ask("POST", "jobs", Some(&job_spec.job(&name)))
            .map_err(|refusal| pod_error(refusal, "take a Job"))?;
        let (client, path) = (cluster.client.clone(), cluster.path(&format!("jobs/{name}")));
        let renewal = cluster.tasks.spawn(async move {
            loop {
                tokio::time::sleep(LEASE / 4).await;
                let patch = json!({"spec": {"activeDeadlineSeconds": (began.elapsed() + LEASE).as_secs()}});
                if let Ok(request) = request("PATCH", &path, Some(&patch)) {
                    let _ = tokio::time::timeout(LEASE / 4, client.request_text(request)).await;
                }
            }
        });
        let owns_policy = job_spec.access == Access::Closed && job_spec.needs_policy;
        let job = Self { cluster: cluster.clone(), name, owns_policy, pod: Value::Null, renewal };
        if job_spec.access == Access::Probe {
            // Checks the permission to patch early. Without it, every pod would seem lost at its first deadline.
            cluster
                .ask("PATCH", &format!("jobs/{}", job.name), Some(&json!({})))
                .inspect_err(|_| job.remove())
                .map_err(|refusal| pod_error(refusal, "move a Job's deadline"))?;
        }
        if owns_policy {
            cluster
                .ask("POST", "networkpolicies", Some(&policy_for(&made)))
                .inspect_err(|_| job.remove())
                .map_err(|refusal| pod_error(refusal, "take a NetworkPolicy"))?;
        }
        Ok(job)
    }

    /// Returns once the Job's pod runs. If the quota is full, waits while other proofbox pods may still free some of
    /// it.
    pub fn start(cluster: &Cluster, job_spec: &JobSpec<'_>, is_unwanted: &dyn Fn() -> bool) -> Result<Self, PodError> {
        let deadline = Instant::now() + job_spec.settings.patience.unwrap_or(DEFAULT_START_TIMEOUT);
        let mut others_seen = Instant::now();
        loop {
            let running = |job: Self| {
                Ok(Self { pod: job.running(job_spec, deadline, is_unwanted).inspect_err(|_| job.remove())?, ..job })
            };
            match Self::create(cluster, job_spec).and_then(running) {
                Err(PodError::Quota(error)) => {
                    if cluster
                        .list(&format!("pods?limit=1&labelSelector={PASSING_PODS}"))
                        .is_ok_and(|pods| !pods.is_empty())
                    {
                        others_seen = Instant::now();
                    }
                    if others_seen.elapsed() > QUOTA_LAG || Instant::now() > deadline || is_unwanted() {
                        return Err(error.into());
                    }
                    std::thread::sleep(Duration::from_secs(1));
                }
                done => return done,
            }
        }
    }

    fn warning(&self, name: &str) -> Result<Option<String>, Error> {
        let events = self.cluster.list(&format!("events?fieldSelector=type%3DWarning,involvedObject.name%3D{name}"));
        Ok(events
            .map_err(|refusal| refusal.into_error("list events"))?
            .last()
            .map(|event| text(&event["message"]).into()))
    }

    fn running(
        &self,
        job_spec: &JobSpec<'_>,
        deadline: Instant,
        is_unwanted: &dyn Fn() -> bool,
    ) -> Result<Value, PodError> {
        let reason =
            |pod: &Value| [text(&state(pod)["waiting"]["reason"]), text(&state(pod)["terminated"]["reason"])].concat();
        let is_enough = |pod: &Value| {
            state(pod)["running"].is_object()
                || end_reason(pod).is_some()
                || [UNPULLED, UNSTARTED].concat().contains(&&*reason(pod))
        };
        let (mut was_there, mut stuck) = (false, 0);
        loop {
            let pod =
                self.cluster.watch_pod(&self.name, is_enough).map_err(|refusal| refusal.into_error("list pods"))?;
            let why = match pod {
                None if was_there => return Err(PodError::Lost(lost("was deleted"))),
                None => match self.warning(&self.name)? {
                    Some(words) if words.contains("deadline") => return Err(PodError::Lost(lost("was never made"))),
                    Some(words) if !words.contains("try again") => {
                        return Err(pod_error(Refusal { status: 403, words }, "make a pod"));
                    }
                    _ => "the cluster makes no pod for its Job".into(),
                },
                Some(pod) => {
                    let (reason, said) = (
                        reason(&pod),
                        [&state(&pod)["waiting"], &state(&pod)["terminated"]].map(|one| text(&one["message"])).concat(),
                    );
                    if UNPULLED.contains(&&*reason) {
                        let remedy =
                            "correct its name, or name a `pull_secret` under [kubernetes] in proofbox's config.toml";
                        return Err(Error::new(
                            format!("the cluster cannot pull the image {}: {said}", job_spec.image),
                            remedy,
                        )
                        .into());
                    } else if UNSTARTED.contains(&&*reason) {
                        let remedy =
                            "use an image that has /bin/sh, and a runtime and seccomp profile that the nodes have";
                        return Err(Error::new(format!("a pod cannot start: {said}"), remedy).into());
                    } else if let Some(how) = end_reason(&pod) {
                        return Err(PodError::Lost(lost(&how)));
                    } else if state(&pod)["running"].is_object() {
                        return Ok(pod);
                    }
                    was_there = true;
                    let warning = self.warning(text(&pod["metadata"]["name"]))?;
                    stuck += u32::from(warning.as_ref().is_some_and(|words| words.contains("pod sandbox")));
                    warning.unwrap_or_else(|| "it is still pending".into())
                }
            };
            // A node that cannot create the pod retries forever.
            if Instant::now() > deadline || stuck > 15 || is_unwanted() {
                let remedy = "give the cluster room, or change the sizes or the `patience` under [kubernetes] in proofbox's config.toml";
                return Err(Error::new(format!("a pod did not start in time: {why}"), remedy).into());
            }
        }
    }

    pub fn pod_name(&self) -> &str {
        text(&self.pod["metadata"]["name"])
    }

    /// If deleting fails, the deadline removes the Job and its pod. A Job that owns a NetworkPolicy must outlive its
    /// pod, so it is left to end by itself.
    pub fn remove(&self) {
        self.renewal.abort();
        let has_pod = !self.pod_name().is_empty();
        if !(self.owns_policy && has_pod) {
            let _ = self.cluster.ask("DELETE", &format!("jobs/{}?propagationPolicy=Background", self.name), None);
        }
        if has_pod {
            let _ = self.cluster.ask("DELETE", &format!("pods/{}", self.pod_name()), None);
        }
    }
}

pub(crate) fn with_tries<T>(mut work: impl FnMut() -> Result<T, PodError>) -> Result<T, Error> {
    let mut tries = 0;
    loop {
        tries += 1;
        return match work() {
            Ok(done) => Ok(done),
            Err(PodError::Lost(_)) if tries < MAX_TRIES => continue,
            Err(PodError::Lost(error)) => Err(error.after_last_retry()),
            Err(PodError::Final(error) | PodError::Quota(error)) => Err(error),
        };
    }
}
