//! A Job's running pod, as a container that takes commands.

use std::ffi::OsStr;
use std::fs::File;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proofbox_report::Limit;

use super::cluster::{Cluster, Refusal};
use super::exec::{self, Health, Running};
use super::job::{Job, PodError, end_reason, lost, state, text};
use super::manifest::{JobSpec, OUTER, OWN, STARTED, UID};
use crate::container::{Contained, Execution};
use crate::live::{Env, pipes};
use crate::{Command, Context, Error, locked};

/// Reads the command from the first line of input. In the request, its length would be limited and it would reach audit
/// logs.
const READ_COMMAND: &str = "n='\n'; IFS= read -r line && eval \"$line\"";
const ENTER: &str = "nsenter --target 1 --user --net --preserve-credentials";
/// The kubelet takes a moment to say why a container has ended.
const TIME_TO_REPORT: Duration = Duration::from_secs(4);

#[derive(Clone)]
enum Ending {
    Hit(Limit),
    Lost(Error),
}

pub(super) struct Pod {
    job: Job,
    health: Arc<Health>,
    /// The first process, and its input.
    held_stdin: Mutex<Option<(Running, File)>>,
    has_own_network: AtomicBool,
    ending: Mutex<Option<Ending>>,
}

fn null() -> Result<File, Error> {
    File::options().read(true).write(true).open("/dev/null").doing("open /dev/null")
}

/// Quotes a word for a one-line shell command, in which `$n` is a newline.
fn quoted(word: &OsStr) -> Vec<u8> {
    let inner = word.as_encoded_bytes().iter().flat_map(|byte| match byte {
        b'\'' => br"'\''",
        b'\n' => &br#"'"$n"'"#[..],
        other => std::slice::from_ref(other),
    });
    b" '".iter().chain(inner).chain(b"'").copied().collect()
}

impl Pod {
    pub fn start(cluster: &Cluster, job_spec: &JobSpec<'_>, is_unwanted: &dyn Fn() -> bool) -> Result<Self, PodError> {
        let (health, held_stdin, has_own_network, ending) = Default::default();
        let pod =
            Self { job: Job::start(cluster, job_spec, is_unwanted)?, health, held_stdin, has_own_network, ending };
        pod.attach(job_spec.closes_itself)
            .map_err(|error| pod.loss().map_or(PodError::Final(error), PodError::Lost))?;
        Ok(pod)
    }

    /// Attaches to the pod. No repository code is in it yet, so its answer about its network can be trusted.
    fn attach(&self, closes_itself: bool) -> Result<(), Error> {
        let ([inside, ..], input, _) = pipes().doing("make a pipe")?;
        let first = self.connect("attach?container=sandbox", (Vec::new(), false), [inside.into(), null()?, null()?])?;
        *locked(&self.held_stdin) = Some((first, input));
        if closes_itself {
            let script = format!(
                "until [ -e {STARTED} ]; do sleep 0.05; done; inner=$({ENTER} readlink /proc/self/ns/net) && read -r outer <{OUTER} && [ \"$inner\" != \"$outer\" ]\n"
            );
            self.has_own_network.store(self.quietly(script.into())? == 0, Ordering::SeqCst);
        }
        Ok(())
    }

    pub fn has_own_network(&self) -> bool {
        self.has_own_network.load(Ordering::SeqCst)
    }

    pub fn address(&self) -> &str {
        text(&self.job.pod["status"]["podIP"])
    }

    pub fn image_id(&self) -> &str {
        text(&self.job.pod["status"]["containerStatuses"][0]["imageID"])
    }

    fn connect(&self, how: &str, first: (Vec<u8>, bool), streams: [File; 3]) -> Result<Running, Error> {
        let rest = format!("pods/{}/{how}", self.job.pod_name());
        exec::start(&self.job.cluster, &rest, first, streams, &self.health)?.map_err(|refusal| {
            if !matches!(refusal.status, 401 | 403) {
                locked(&self.health.broken).get_or_insert(refusal.words.clone());
            }
            refusal.into_error("run a command in a pod")
        })
    }

    fn shell(&self, script: &str, first: (Vec<u8>, bool), streams: [File; 3]) -> Result<Running, Error> {
        let words =
            ["/bin/sh", "-c", script].map(|word| format!("&command={}", utf8_percent_encode(word, NON_ALPHANUMERIC)));
        self.connect(&format!("exec?container=sandbox{}", words.concat()), first, streams)
    }

    /// Runs the first line of `input` in a shell, which may read the rest, and returns its status.
    fn quietly(&self, input: Vec<u8>) -> Result<i32, Error> {
        Ok(self.shell(READ_COMMAND, (input, false), [null()?, null()?, null()?])?.wait())
    }

    fn look(&self) -> Option<Ending> {
        let pod = match self.job.cluster.ask("GET", &format!("pods/{}", self.job.pod_name()), None) {
            Ok(pod) => pod,
            Err(Refusal { status: 404, .. }) => return Some(Ending::Lost(lost("was deleted"))),
            Err(refusal) => return Some(Ending::Lost(refusal.into_error("say how a pod is"))),
        };
        let said = text(&pod["status"]["message"]);
        let is_unready = |condition: &serde_json::Value| condition["type"] == "Ready" && condition["status"] != "True";
        if state(&pod)["terminated"]["reason"] == "OOMKilled" {
            Some(Ending::Hit(Limit::Memory))
        } else if ["exceeds the total limit", "exceeded its local ephemeral storage limit"]
            .iter()
            .any(|words| said.contains(words))
        {
            Some(Ending::Hit(Limit::Disk))
        } else if let Some(how) = end_reason(&pod) {
            Some(Ending::Lost(lost(&how)))
        } else {
            let is_cut_off = pod["status"]["conditions"].as_array().into_iter().flatten().any(is_unready);
            is_cut_off.then(|| Ending::Lost(lost("is on a node that does not answer")))
        }
    }

    fn has_broken(&self) -> Option<String> {
        let first_has_ended = locked(&self.held_stdin).as_ref().is_some_and(|(first, ..)| first.has_ended());
        locked(&self.health.broken).clone().or(first_has_ended.then(|| "its first process ended".into()))
    }

    /// Why the pod ended, if it did. Once a stream has broken, the pod counts as lost, whatever the cluster reports.
    fn ending(&self) -> Option<Ending> {
        let (mut ending, began) = (locked(&self.ending), Instant::now());
        while ending.is_none() && !self.health.is_over.load(Ordering::SeqCst) {
            *ending = self.look();
            match self.has_broken().filter(|_| ending.is_none()) {
                Some(why) if began.elapsed() > TIME_TO_REPORT => {
                    *ending = Some(Ending::Lost(lost(&format!("was cut off: {why}"))))
                }
                Some(_) => std::thread::sleep(Duration::from_millis(250)),
                None => break,
            }
        }
        ending.clone()
    }
}

impl Contained for Pod {
    fn owner(&self) -> u32 {
        UID
    }

    /// The variables are set only after entering the pod's own network, where `LD_PRELOAD` and the like can do no harm.
    fn exec(&self, command: &Command, env: Env, streams: [File; 3]) -> Result<Box<dyn Execution>, Error> {
        static TERMINALS: AtomicU64 = AtomicU64::new(0);
        let variables = env
            .into_iter()
            .map(|(name, value)| [name, "=".into(), value].iter().map(|part| part.as_os_str()).collect());
        let shell = ["/bin/sh", "-c", r#"cd "$1" || exit 125; shift; exec "$@""#, "proofbox"].map(Into::into);
        let words = variables.chain(shell).chain([command.cwd.clone().into()]).chain(command.argv.iter().cloned());
        let words: Vec<u8> = words.flat_map(|word: std::ffi::OsString| quoted(&word)).collect();
        // Kubernetes names its API server in every pod's environment, which would make programs try to reach it.
        let line = |enter: &str| {
            [format!("unset KUBERNETES_SERVICE_HOST; exec {enter} env --").as_bytes(), &words, b"\n"].concat()
        };
        let enter = if self.has_own_network() { ENTER } else { "" };
        if command.terminal.is_none() {
            return Ok(Box::new(self.shell(READ_COMMAND, (line(enter), false), streams)?));
        }
        // A terminal would echo the line, so it goes into a file. Other commands can alter that, so it is read inside.
        let file = format!("{OWN}/terminal-{}", TERMINALS.fetch_add(1, Ordering::Relaxed));
        self.quietly([format!("exec {enter} /bin/sh -c 'cat >{file}'\n").into(), line("")].concat())?;
        Ok(Box::new(self.shell(
            &format!("exec {enter} /bin/sh -c \"n='\n'; . {file}\""),
            (Vec::new(), true),
            streams,
        )?))
    }

    /// containerd does.
    fn ends_input_with_output(&self) -> bool {
        true
    }

    /// This is polled often, so it queries the cluster only after a stream has broken.
    fn ended(&self) -> Option<Option<Limit>> {
        let is_over = self.health.is_over.load(Ordering::SeqCst);
        match (is_over || self.has_broken().is_some()).then(|| self.ending())? {
            Some(Ending::Hit(limit)) => Some(Some(limit)),
            _ => Some(None),
        }
    }

    fn loss(&self) -> Option<Error> {
        if let Ending::Lost(error) = self.ending()? { Some(error) } else { None }
    }

    fn end(&self) {
        // Records the cause first, because after the removal a lost pod looks like a removed one.
        if self.has_broken().is_some() {
            self.ending();
        }
        if !self.health.is_over.swap(true, Ordering::SeqCst) {
            self.job.remove();
            locked(&self.held_stdin).take();
        }
    }
}

impl Drop for Pod {
    fn drop(&mut self) {
        self.end();
    }
}
