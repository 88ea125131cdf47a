//! The objects that make up one sandbox. They fit the restricted Pod Security Standard.

use std::time::Duration;

use proofbox_report::units::{GIB, MIB};
use serde_json::{Value, json};

use crate::Limits;
use crate::job::LAYERS;
use crate::operator::KubernetesSettings;

/// The user `nobody`, who exists in nearly every image and owns nothing in it.
pub(super) const UID: u32 = 65_534;
/// How far ahead a Job's deadline is set. proofbox keeps extending it, so the cluster ends abandoned Jobs.
pub(super) const LEASE: Duration = Duration::from_secs(30);
pub(super) const OWN: &str = "/proofbox";
/// The first process makes this file once it has its network.
pub(super) const STARTED: &str = "/proofbox/started";
/// A file that names the pod's original network namespace. Commands cannot read that from their own, because a runtime
/// may start them in the first process's namespace.
pub(super) const OUTER: &str = "/proofbox/outer-network";
/// Selects the pods that will end by themselves. Probe pods do not: the listener waits for the pod that connects.
pub(super) const PASSING_PODS: &str = "app.kubernetes.io%2Fmanaged-by%3Dproofbox,proofbox%2Fnetwork%21%3Dprobe";

/// Waits until its input, held by proofbox, closes. Meanwhile it reaps orphans, and survives any `kill` from inside.
const WAIT: &str = "while :; do cat >/dev/null && exit; done";
const UNSHARE: &str = "unshare --user --net --map-current-user --keep-caps /bin/sh -c";
const LOOPBACK_UP: &str = r#"{ ip link set lo up || perl -e "socket(S, 2, 2, 0) && ioctl(S, 0x8914, \$r = pack(q(a16 s x22), q(lo), 1)) or exit 1"; } 2>/dev/null"#;

/// The label by which NetworkPolicies select a pod.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Closed,
    Setup,
    Probe,
}

pub(super) struct JobSpec<'a> {
    pub settings: &'a KubernetesSettings,
    pub image: &'a str,
    pub runtime: Option<&'a str>,
    pub access: Access,
    /// The pod tries to create its own network namespace.
    pub closes_itself: bool,
    /// The namespace has no existing NetworkPolicy for closed pods.
    pub needs_policy: bool,
    pub limits: Limits,
}

pub(super) fn labels(access: Access) -> Value {
    let network = match access {
        Access::Closed => "closed",
        Access::Setup => "setup",
        Access::Probe => "probe",
    };
    json!({"app.kubernetes.io/name": "proofbox-sandbox", "app.kubernetes.io/managed-by": "proofbox", "proofbox/network": network})
}

impl JobSpec<'_> {
    pub fn job(&self, name: &str) -> Value {
        let Self { settings, image, runtime, access, closes_itself, limits, .. } = self;
        let wait = format!(": >{STARTED}; {WAIT}");
        let close = format!(
            "readlink /proc/self/ns/net >{OUTER} && command -v nsenter && {UNSHARE} '{LOOPBACK_UP}' && exec {UNSHARE} '{LOOPBACK_UP}; {wait}'; "
        );
        let script = if *closes_itself { close + &wait } else { wait };
        let max = settings.memory_limit.unwrap_or(4 * GIB);
        let memory = if limits.is_memory_chosen { limits.memory.min(max) } else { max };
        let cpu = settings.cpu_request.as_deref().unwrap_or("250m");
        let resources = json!({
            "requests": {"cpu": cpu, "memory": memory.min(settings.memory_request.unwrap_or(256 * MIB)), "ephemeral-storage": limits.disk.min(64 * MIB)},
            "limits": {"cpu": settings.cpu_limit.as_deref().unwrap_or("2"), "memory": memory, "ephemeral-storage": limits.disk},
        });
        let folders = [("layers", LAYERS), ("own", OWN), ("tmp", "/tmp"), ("var-tmp", "/var/tmp"), ("shm", "/dev/shm")];
        let volume = |(name, _)| json!({"name": name, "emptyDir": if name == "shm" { json!({"medium": "Memory"}) } else { json!({}) }});
        let seccomp = settings
            .seccomp_profile
            .as_ref()
            .map_or(json!({"type": "RuntimeDefault"}), |file| json!({"type": "Localhost", "localhostProfile": file}));
        let container = json!({
            "name": "sandbox",
            "image": image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["/bin/sh", "-c", script],
            "workingDir": "/",
            "stdin": true,
            "stdinOnce": true,
            "resources": resources,
            "volumeMounts": folders.map(|(name, path)| json!({"name": name, "mountPath": path})),
            "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
        });
        let pod = json!({
            "containers": [container],
            "volumes": folders.map(volume),
            "securityContext": {"runAsNonRoot": true, "runAsUser": UID, "runAsGroup": UID, "seccompProfile": seccomp},
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "hostname": "proofbox",
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "runtimeClassName": runtime,
            "imagePullSecrets": settings.pull_secret.iter().map(|name| json!({"name": name})).collect::<Value>(),
            "nodeSelector": settings.node_selector,
            "tolerations": settings.tolerate.iter().map(|key| json!({"key": key, "operator": "Exists"})).collect::<Value>(),
        });
        let mut labels = labels(*access);
        // A mesh's proxy would be a way out, and would keep the Job from ending.
        labels["sidecar.istio.io/inject"] = "false".into();
        let template =
            json!({"metadata": {"labels": labels, "annotations": {"linkerd.io/inject": "disabled"}}, "spec": pod});
        json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": name, "labels": labels},
            "spec": {"backoffLimit": 0, "activeDeadlineSeconds": LEASE.as_secs(), "ttlSecondsAfterFinished": 3, "template": template},
        })
    }
}

/// A NetworkPolicy that denies all traffic of a Job's pod, and is deleted with the Job.
pub(super) fn policy_for(job: &Value) -> Value {
    let name = &job["metadata"]["name"];
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job["metadata"]["uid"]});
    json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {"name": name, "ownerReferences": [owner]},
        "spec": {"podSelector": {"matchLabels": {"job-name": name}}, "policyTypes": ["Ingress", "Egress"]},
    })
}
