//! `--mode kubernetes`, on the throwaway cluster of `scripts/rigs/with-cluster`. Each test has a namespace made from
//! `deploy/sandboxes.yaml`, and proofbox has only that Role.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::review::{MODEL, finding_odd_sums};
use crate::served::{Running, Served, bad, good, servers, slow};
use crate::support::*;

const GNU: &str = "localhost/proofbox-gnu:1";

struct Team {
    repo: Repo,
    namespace: &'static str,
}

impl Team {
    fn new(namespace: &'static str, settings: &str, more: &[(&str, &str)]) -> Self {
        let mut team = Self { repo: Repo::cart(more), namespace };
        team.kubectl(
            "apply -f -",
            &include_str!("../../../../deploy/sandboxes.yaml").replace("proofbox-sandboxes", namespace),
        );
        let admin = std::fs::read_to_string(team.administrator()).unwrap();
        let token = team.kubectl("create token proofbox --namespace proofbox", "");
        team.repo.write(
            "../kubeconfig",
            &admin.replace(admin.split("token: \"").nth(1).unwrap().split('"').next().unwrap(), &token),
        );
        team.repo.env.push(("KUBECONFIG", team.repo.folder.join("kubeconfig").display().to_string()));
        team.repo.configure(&format!("mode = 'kubernetes'\n[kubernetes]\nnamespace = '{namespace}'\nimage = '{GNU}'\ncpu_request = '50m'\n{settings}"));
        wait_until(|| team.kubectl("get serviceaccounts -o name", "").contains("default"));
        team
    }

    fn administrator(&self) -> String {
        std::env::var("KUBECONFIG").expect("these tests run under scripts/rigs/with-cluster")
    }

    #[track_caller]
    fn kubectl(&self, words: &str, input: &str) -> String {
        let mut kubectl = self.repo.command(servers().join("bin/kubectl"));
        kubectl.env("KUBECONFIG", self.administrator()).env("KUBECACHEDIR", self.repo.folder.join("kube"));
        run(kubectl.args(["--namespace", self.namespace]).args(words.split(' ')), input).ok()
    }

    fn becomes_empty(&self) {
        wait_until(|| {
            std::thread::sleep(std::time::Duration::from_millis(500));
            self.kubectl("get jobs,pods -o name", "").is_empty()
        });
    }

    /// The pod in which `sleep` runs with this argument, once one does.
    fn pod_that_sleeps(&self, seconds: &str) -> Value {
        wait_until(|| sleepers(seconds) > 0);
        let groups = self
            .repo
            .sh(&format!("cat $(grep -lsa '^sleep.{seconds}.$' /proc/[0-9]*/cmdline | sed s/cmdline/cgroup/)"));
        let pods: Value = serde_json::from_str(&self.kubectl("get pods -o json", "")).unwrap();
        let id = |pod: &Value| {
            Some(pod["status"]["containerStatuses"][0]["containerID"].as_str()?.rsplit('/').next()?.to_owned())
        };
        pods["items"]
            .as_array()
            .unwrap()
            .iter()
            .find(|pod| id(pod).is_some_and(|id| groups.contains(&id)))
            .unwrap()
            .clone()
    }
}

/// Ends the `sleep` in a pod, so that its test goes on.
fn wake(team: &Team, pod: &Value) {
    let name = pod["metadata"]["name"].as_str().unwrap();
    team.kubectl(&format!("exec -i {name} -- sh"), "kill $(grep -l ^sleep /proc/[0-9]*/cmdline | cut -d/ -f3)");
}

#[test]
fn twenty_checks_at_once_get_their_verdicts_while_a_pod_is_deleted() {
    let team = Team::new(
        "enforcing",
        "",
        &[(
            "proofbox.toml",
            "setup = 'cat /proc/sys/kernel/random/uuid'\ntest = 'python3 -m unittest'\n[limits]\ntime = '10m'\n",
        )],
    );
    let (served, key, seconds) =
        (Served::start(&team.repo, &["--workers", "20"]), team.repo.key("--scope check"), long_time());
    let proposal = |number: usize| match number {
        0 => (slow(&seconds), "pass"),
        7 | 14 => (bad(), "fail"),
        _ => (good(&number.to_string()), "pass"),
    };
    let checks: Vec<_> =
        (0..20).map(proposal).map(|(proposal, verdict)| (served.submit(&key, &proposal), verdict)).collect();
    let pod = team.pod_that_sleeps(&seconds);
    let (spec, name) = (&pod["spec"], pod["metadata"]["name"].as_str().unwrap());
    assert_eq!(
        (&spec["automountServiceAccountToken"], &spec["containers"][0]["resources"]["limits"]["cpu"]),
        (&json!(false), &json!("2"))
    );
    // When this returns the pod is gone, and the next may already be asleep.
    team.kubectl(&format!("delete pod {name}"), "");
    let again = team.pod_that_sleeps(&seconds);
    assert_ne!(again["metadata"]["name"], name);
    wake(&team, &again);

    let mut setups = std::collections::BTreeSet::new();
    for (path, verdict) in checks {
        let report = Report(served.get(&key, &format!("{path}?wait=true")).is(200)).is(verdict);
        let report = if verdict == "pass" {
            report.passes_quietly()
        } else {
            report.lists("regressed", &["test_cart.Cart.test_total"])
        };
        assert_eq!(
            [report.text("mode"), report.0["isolation"]["network"].as_str().unwrap()],
            ["kubernetes", "network-policy"]
        );
        setups.insert(served.get(&key, &format!("{path}/evidence/setup")).text);
    }
    assert_eq!(setups.len(), 1);
    team.becomes_empty();
}

/// It says whether the API server, which is the rig's own, takes a connection.
const REACH: &str = "python3 -c 'import socket; print(socket.socket().connect_ex((\"10.99.0.1\", 6443)) == 0)'";

#[test]
fn an_open_network_gives_review_unless_the_pod_can_close_its_own() {
    let Team { repo, .. } = &Team::new("open", "", &[]);
    repo.edit("cart.py", "// 2", ">> 1");
    let report = repo.check_with(&[]).is("review").finds("isolation", &["does not enforce NetworkPolicy"]);
    repo.write("../token", &report.0["token"].to_string());
    assert_eq!(repo.proofbox(&["verify", "../token", "--json"]).json()["claims"]["isolation"]["network"], "open");
    let said = repo.inside(&[], REACH);
    assert!(said.out == "True\n" && said.err.contains("could reach the network"), "{said:?}");

    let policy = "service = [{ name = 'web', run = 'exec python3 -m http.server 8000', ready = 8000 }]
        probe = [{ name = 'page', steps = [{ http = 'http://localhost:8000/cart.py', contains = 'half' }, { http = 'http://localhost:8000/' }, { terminal = 'tty' }, { wait = '/dev/pts' }] }]";
    let settings = "seccomp_profile = 'open.json'\nruntime = 'other'\n";
    let team = Team::new("closing", settings, &[("proofbox.toml", &format!("{CART_POLICY}{policy}"))]);
    team.repo.edit("cart.py", "// 2", ">> 1").write("index.html", "Till");
    let report = team
        .repo
        .check()
        .is("pass")
        .ran("cart.py", 6, &["test_cart.Cart.test_half"])
        .has_evidence("index.html", "opened");
    assert_eq!([&report.0["isolation"]["network"], &report.0["isolation"]["runtime"]], ["namespace", "other"]);
    let script =
        format!("{REACH}; cat; printf '%s\\n' \"it's\n\"; ls /var/run/secrets || touch /bin/x || id -u; exit 7");
    let said = run(team.repo.command(binary()).args(["run", "--", "sh", "-c", &script]), "piped\n");
    assert_eq!((said.status, &*said.out), (7, "False\npiped\nit's\n\n65534\n"), "{said:?}");
}

#[test]
fn a_command_keeps_its_input_when_it_joins_its_outputs_and_so_calls_are_compared() {
    let Team { repo, .. } = &Team::new("calls", "seccomp_profile = 'open.json'\n", &[WITH_CALLS]);
    repo.edit("cart.py", "cents // 2", "int(cents / 2)").check().is("review").finds("difference", &["half(-1)"]);
}

#[test]
fn split_suites_and_reviews_spread_over_pods() {
    let slow =
        "import time, unittest\nclass Slow(unittest.TestCase):\n    def test_it(self):\n        time.sleep(0.3)\n";
    let policy = format!("{CART_POLICY}split = true\n");
    let mut team =
        Team::new("enforcing-review", "", &[("proofbox.toml", &policy), ("test_a.py", slow), ("test_b.py", slow)]);
    team.repo.with_scripts(finding_odd_sums());
    team.repo.edit("cart.py", "// 2", ">> 1").check().is("pass");
    let report = team.repo.rounding_up().review(&MODEL).is("fail").lists("regressed", &["test_odd.Case.test_it"]);
    assert!(team.repo.log(&report, "change-tests").contains("part 2 of"));
    team.becomes_empty();
}

#[test]
fn faults_of_the_cluster_are_named_and_a_kill_leaves_nothing() {
    let team = Team::new("faults", "", &[]);
    let (repo, seconds) = (team.repo.edit("cart.py", "// 2", ">> 1"), long_time());
    team.kubectl("delete networkpolicy closed", "");
    repo.check_with(&[])
        .is("inconclusive")
        .finds("sandbox", &["cannot create resource \"networkpolicies\"", "deploy/sandboxes.yaml"]);
    team.kubectl("create rolebinding more --clusterrole admin --serviceaccount proofbox:proofbox", "");
    repo.check_with(&["--image", "localhost/none:1"])
        .is("inconclusive")
        .finds("sandbox", &["cannot pull the image localhost/none:1"]);
    repo.check_with(&["--runtime", "none"]).is("inconclusive").finds("sandbox", &["RuntimeClass \"none\" not found"]);
    repo.inside(&["--memory", "64MiB"], "python3 -c 'x = b\"x\" * 200_000_000'").refused(137, "--memory");

    let running =
        Running(repo.command(binary()).args(["run", "sleep", &seconds]).stdin(Stdio::null()).spawn().unwrap());
    let job = team.pod_that_sleeps(&seconds)["metadata"]["labels"]["job-name"].clone();
    assert!(team.kubectl("get networkpolicies -o name", "").contains(job.as_str().unwrap()));
    drop(running);
    team.becomes_empty();
    wait_until(|| !team.kubectl("get networkpolicies -o name", "").contains("proofbox-"));
    assert_eq!(sleepers(&seconds), 0);

    team.kubectl("create quota none --hard pods=0", "");
    repo.check_with(&[]).is("inconclusive").finds("sandbox", &["exceeded quota: none", "raise the namespace's quota"]);
    team.becomes_empty();
}

/// `deploy/server.yaml`, which the rig has applied. The binary is not in an image here, so it lies on the volume.
#[test]
fn the_deployed_server_works_with_its_own_account_and_outlives_its_pod() {
    let team = Team::new("enforcing-deployed", "", &[]);
    let (repo, volume) = (&team.repo, team.repo.folder.join("volume"));
    let kubectl = |words: &str, input: &str| team.kubectl(&format!("--namespace proofbox {words}"), input);
    let program = binary();
    repo.sh(&format!(
        "mkdir -p ../volume/bin && cp {0} $(ldd {0} | grep -o '/.*libgcc_s[^ ]*') ../volume/bin && git bundle create -q ../volume/project HEAD main",
        program.display()
    ));
    let on_the_node = json!([{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}]);
    let stored = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "state"}, "spec": {
        "capacity": {"storage": "50Gi"}, "accessModes": ["ReadWriteOnce"], "local": {"path": volume},
        "nodeAffinity": {"required": {"nodeSelectorTerms": on_the_node}}}});
    kubectl("create -f -", &stored.to_string());
    let settings = format!(
        "mode = 'kubernetes'\n[kubernetes]\nnamespace = '{}'\nimage = '{GNU}'\ncpu_request = '50m'\n",
        team.namespace
    );
    let data = json!({"data": {"repository": "/state/project", "config.toml": settings}});
    kubectl("patch configmap proofbox --patch-file /dev/stdin", &data.to_string());
    // The rig has no kube-proxy, so the API server has only its own address.
    let env = [
        ("PATH", "/state/bin:/usr/bin:/bin"),
        ("LD_LIBRARY_PATH", "/state/bin"),
        ("KUBERNETES_SERVICE_HOST", "10.99.0.1"),
        ("KUBERNETES_SERVICE_PORT", "6443"),
    ];
    let container = json!({"name": "proofbox", "image": GNU, "resources": {"requests": {"cpu": "50m"}},
        "env": env.map(|(name, value)| json!({"name": name, "value": value}))});
    let patch = json!({"spec": {"replicas": 1, "template": {"spec": {"containers": [container]}}}});
    kubectl("patch statefulset proofbox --patch-file /dev/stdin", &patch.to_string());

    let ready = || {
        kubectl("wait --for=create pod/proofbox-0 --timeout=200s", "");
        kubectl("wait --for=condition=Ready pod/proofbox-0 --timeout=200s", "");
        format!("http://{}:7420/v1/checks", kubectl("get pod proofbox-0 -o jsonpath={.status.podIP}", ""))
    };
    let (url, key) = (ready(), kubectl("exec proofbox-0 -- proofbox key create --scope check", ""));
    let ask = |url: &str, more: &[&str]| {
        let mut curl = repo.command("curl");
        curl.args(["-sS", "--noproxy", "*", "-H", &format!("Authorization: Bearer {key}"), url]).args(more);
        Report(run(&mut curl, "").json())
    };
    let report = ask(&format!("{url}?wait=true"), &["--json", &good("a").to_string()]).passes_quietly();
    assert_eq!(report.0["isolation"]["network"], "network-policy");
    kubectl("delete pod proofbox-0", "");
    assert_eq!(ask(&format!("{}/{}", ready(), report.text("id")), &[]).0["token"], report.0["token"]);
    kubectl("scale statefulset proofbox --replicas 0", "");
}
