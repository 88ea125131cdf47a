//! Learns about a cluster and an image by running test pods. The result is cached for a few minutes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cluster::Cluster;
use super::job::{PodError, text};
use super::manifest::{Access, JobSpec, labels};
use super::pod::Pod;
use crate::container::Shell;
use crate::kubernetes::job::with_tries;
use crate::live::Env;
use crate::{Command, Context, Dirs, Error};

const CACHE_TTL: Duration = Duration::from_secs(600);
const LISTEN: &str = r#"
if command -v perl; then exec perl -MIO::Socket::IP -e '$s = IO::Socket::IP->new(LocalHost => $ARGV[0], LocalPort => 7420, Listen => 9); 1 while $s->accept' "$0"
elif command -v python3; then exec python3 -c 'import socket as s, sys, time; l = s.create_server((sys.argv[1], 7420), family=s.AF_INET6 if ":" in sys.argv[1] else s.AF_INET); time.sleep(9999)' "$0"
elif command -v node; then exec node -e 'net.createServer().listen(7420)'
else while nc -l -p 7420 </dev/null; do :; done
fi >/dev/null 2>&1"#;
/// Succeeds if the address `$1` takes a connection within a few seconds.
const CONNECT: &str = r#"
if command -v perl; then perl -MIO::Socket::IP -e 'exit !IO::Socket::IP->new(PeerHost => $ARGV[0], PeerPort => 7420, Timeout => 3)' "$1"
elif command -v python3; then python3 -c 'import socket, sys; socket.create_connection((sys.argv[1], 7420), 3)' "$1"
elif command -v node; then node -e 'setTimeout(() => process.exit(1), 3000); net.connect(7420, process.argv[1], () => process.exit(0))' "$1"
else nc -w 3 "$1" 7420 </dev/null
fi >/dev/null 2>&1"#;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Survey {
    pub image_id: String,
    /// The image's own variables.
    pub env: BTreeMap<String, String>,
    /// Why NetworkPolicies do not isolate closed pods, if they do not.
    pub leak: Option<String>,
}

/// What the namespace's own NetworkPolicies do to closed pods.
#[derive(Debug, PartialEq)]
pub(super) struct NamespacePolicies {
    pub closes: bool,
    /// The name of a policy that allows them egress. Policies are additive, so no other can forbid that.
    pub opens: Option<String>,
}

fn selects_closed_pods(selector: &Value) -> bool {
    let own = labels(Access::Closed);
    let holds = |rule: &Value| {
        let value = &own[text(&rule["key"])];
        let is_listed = rule["values"].as_array().is_some_and(|values| values.contains(value));
        match text(&rule["operator"]) {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "DoesNotExist" => value.is_null(),
            // The cluster adds labels with the Job's name and id.
            _ => !value.is_null() || ["job-name", "controller-uid"].iter().any(|key| text(&rule["key"]).ends_with(key)),
        }
    };
    selector["matchLabels"].as_object().into_iter().flatten().all(|(key, value)| own[key] == *value)
        && selector["matchExpressions"].as_array().into_iter().flatten().all(holds)
}

impl NamespacePolicies {
    pub fn of(policies: &[Value]) -> Self {
        let rules = |policy: &Value, way: &str| {
            policy["spec"]["policyTypes"].as_array().is_some_and(|all| all.contains(&way.into()))
        };
        let own = || policies.iter().filter(|policy| selects_closed_pods(&policy["spec"]["podSelector"]));
        let opening = own().find(|policy| rules(policy, "Egress") && !policy["spec"]["egress"][0].is_null());
        Self {
            closes: ["Ingress", "Egress"].iter().all(|way| own().any(|policy| rules(policy, way))),
            opens: opening.map(|policy| text(&policy["metadata"]["name"]).into()),
        }
    }
}

fn reaches(shell: &Arc<Shell>, address: &str) -> Result<bool, Error> {
    let script = format!("set -- {address}; {CONNECT} && echo yes; exit 0");
    shell.script(&script, |_| Ok(()), |out| io::read_to_string(out.take(10))).map(|said| said == "yes\n")
}

/// Tests whether a closed pod can reach a listening pod. A failure proves isolation only if an open pod then succeeds,
/// and a closed pod fails again after that.
fn probe(cluster: &Cluster, closed: &JobSpec<'_>) -> Result<Survey, PodError> {
    let start = |access| Pod::start(cluster, &JobSpec { access, ..*closed }, &|| false);
    let target = start(Access::Probe)?;
    let (address, image_id, target) = (target.address().to_owned(), target.image_id().to_owned(), Shell::new(target));
    let unless_lost = |shell: &Shell, error| shell.container.loss().map_or(PodError::Final(error), PodError::Lost);
    let listen = || {
        let script = "for tool in cat env find grep rm stat tar xargs; do command -v $tool >/dev/null || { echo no $tool >&2; exit 1; }; done; cat /proc/1/environ";
        let env = target.script(script, |_| Ok(()), |out| io::read_to_string(out.take(1 << 20)))?;
        let argv = ["/bin/sh", "-c", LISTEN, &address].map(Into::into).into();
        let listener = target.start(&Command { argv, cwd: "/".into(), ..Command::default() }, Env::new())?;
        for _ in 0..40 {
            if reaches(&target, &address)? {
                break;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok((env, listener))
    };
    let (env, _listener) = listen().map_err(|error| unless_lost(&target, error))?;
    let from = |access| {
        let shell = Shell::new(start(access)?);
        reaches(&shell, &address).map_err(|error| unless_lost(&shell, error))
    };
    let unenforced = "the cluster does not enforce NetworkPolicy: a closed pod reached another";
    let leak = if from(Access::Closed)? {
        Some(unenforced)
    } else if !from(Access::Probe)? {
        Some("it cannot be told whether the cluster enforces NetworkPolicy: not even an open pod reached another")
    } else {
        from(Access::Closed)?.then_some(unenforced)
    };
    target.container.loss().map_or(Ok(()), |error| Err(PodError::Lost(error)))?;
    let is_own = |(name, _): &(&str, &str)| !name.starts_with("KUBERNETES_") && !["HOSTNAME", "HOME"].contains(name);
    let env = env.split('\0').filter_map(|pair| pair.split_once('=')).filter(is_own);
    Ok(Survey {
        image_id,
        env: env.map(|(name, value)| (name.into(), value.into())).collect(),
        leak: leak.map(Into::into),
    })
}

impl Survey {
    /// Also returns the cache file. Checks that start together wait for one of them to run the test.
    pub fn of(dirs: &Dirs, cluster: &Cluster, closed: &JobSpec<'_>) -> Result<(Self, PathBuf), Error> {
        let JobSpec { settings, image, runtime, needs_policy, .. } = closed;
        let name = crate::digest(&(&cluster.address, &cluster.namespace, settings, image, runtime, needs_policy));
        let file = Dirs::make(dirs.cache.join("clusters-1"))?.join(name);
        let lock = File::create(file.with_extension("lock")).doing("create a lock")?;
        let (failure, asked) = (file.with_extension("failed"), SystemTime::now());
        lock.lock().doing("take a lock")?;
        if failure.metadata().and_then(|found| found.modified()).is_ok_and(|when| when > asked)
            && let Some(error) = fs::read(&failure).ok().and_then(|json| serde_json::from_slice(&json).ok())
        {
            return Err(error);
        }
        let age = file.metadata().and_then(|found| found.modified()).ok().and_then(|made| made.elapsed().ok());
        let known = fs::read(&file).ok().filter(|_| age.is_some_and(|age| age < CACHE_TTL));
        if let Some(known) = known.and_then(|json| serde_json::from_slice(&json).ok()) {
            return Ok((known, file));
        }
        let found = with_tries(|| probe(cluster, closed))
            .inspect_err(|error| _ = fs::write(&failure, serde_json::json!(error).to_string()))?;
        fs::write(&file, serde_json::json!(found).to_string()).doing("keep what is known of the cluster")?;
        Ok((found, file))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::NamespacePolicies;

    fn namespace_policies(selector: Value, egress: Value) -> (bool, bool) {
        let spec = json!({"podSelector": selector, "policyTypes": ["Ingress", "Egress"], "egress": egress});
        let found = NamespacePolicies::of(&[json!({"metadata": {"name": "own"}, "spec": spec})]);
        (found.closes, found.opens.is_some())
    }

    #[test]
    fn a_policy_counts_if_it_selects_closed_pods() {
        let rule = |operator| json!({"matchExpressions": [{"key": "proofbox/network", "operator": operator, "values": ["setup"]}]});
        assert_eq!(
            [json!({}), rule("NotIn"), rule("In")].map(|one| namespace_policies(one, Value::Null).0),
            [true, true, false]
        );
        let labelled = |network| json!({"matchLabels": {"proofbox/network": network}});
        assert_eq!(
            [json!({}), labelled("closed"), labelled("setup")].map(|one| namespace_policies(one, json!([{}])).1),
            [true, true, false]
        );
    }
}
