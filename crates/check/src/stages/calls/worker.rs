//! Runs a harness's worker in a sandbox, and starts it again when a call ends it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use proofbox_calls::{Catalog, End, Input, Location, Outcome, RunOptions, Worker};
use proofbox_ecosystems::calls::{BEGIN, CallHarness, REPLY, WORKER, WorkerSource};
use proofbox_ecosystems::mounts::WORK;
use proofbox_probes::{LineProcess, ProbeSandbox};
use proofbox_store::digest;
use proofbox_syntax::pattern;

use crate::stages::tests::results_cache::replace_file;

const BUILD_TIME: Duration = Duration::from_secs(300);
const MAX_BUILDS: usize = 4;
const LOADING_TIME: Duration = Duration::from_secs(90);
/// A worker that can interrupt its calls does so sooner.
const CALL_TIME: Duration = Duration::from_millis(700);
const PATIENT_CALL_TIME: Duration = Duration::from_secs(4);
/// The rest of a batch is left out once its calls have taken this long.
const MAX_BATCH_MICROS: u64 = 700_000;
const MAX_KEPT_BYTES: usize = 32 << 20;
const MAX_OUTPUT_BYTES: usize = 16 << 10;
/// A call that takes more memory than this fails, and leaves the sandbox alive.
const MAX_DATA_KIB: u32 = 1_000_000;

pub(super) struct SandboxWorker<'a> {
    sandbox: &'a ProbeSandbox,
    harness: &'a dyn CallHarness,
    pub catalog: &'a Catalog,
    process: Option<LineProcess>,
    hash_seed: u32,
    /// It could not be built, or does not start.
    pub is_broken: bool,
    /// What building and loading printed.
    pub log: String,
}

/// What came instead of a reply, and whether the call had begun.
type Silence = (RecvTimeoutError, bool);

/// The reply, and what the call printed before it.
fn reply(process: &LineProcess, before_call: Duration, in_call: Duration) -> Result<(String, String), Silence> {
    let (mut output, mut has_begun, mut deadline) = (String::new(), false, Instant::now() + before_call);
    loop {
        let left = deadline.checked_duration_since(Instant::now()).ok_or((RecvTimeoutError::Timeout, has_begun))?;
        let line = process.next_line(left).map_err(|cause| (cause, has_begun))?;
        if let Some(reply) = line.strip_prefix(REPLY) {
            // The worker ends the call's last line itself.
            output.pop();
            return Ok((reply.into(), output));
        } else if line.starts_with(BEGIN) && !has_begun {
            (output, has_begun, deadline) = (String::new(), true, Instant::now() + in_call);
        } else if output.len() < MAX_OUTPUT_BYTES {
            output += &line;
        }
    }
}

impl<'a> SandboxWorker<'a> {
    pub fn new(sandbox: &'a ProbeSandbox, harness: &'a dyn CallHarness, catalog: &'a Catalog) -> Self {
        Self { sandbox, harness, catalog, process: None, hash_seed: 0, is_broken: false, log: String::new() }
    }

    /// Builds again without the optional lines that have errors, such as the call of a function that this side lacks.
    pub fn build(&mut self, source: &WorkerSource) {
        let mut lines: Vec<&str> = source.text.lines().collect();
        self.is_broken = true;
        for _ in 0..MAX_BUILDS {
            let script = format!("exec 2>&1\n{}", source.build);
            let Ok(ran) = self.sandbox.run(&script, &[], lines.join("\n").into(), BUILD_TIME) else { return };
            let output = String::from_utf8_lossy(&ran.out);
            self.log += &output;
            self.is_broken = ran.status != 0;
            let named = pattern!(r"proofbox_calls\.\w+:(\d+)")
                .captures_iter(&output)
                .filter_map(|found| found[1].parse::<usize>().ok()?.checked_sub(1));
            let faulty: Vec<usize> =
                named.filter(|place| lines.get(*place).is_some_and(|line| line.ends_with("// optional"))).collect();
            if !self.is_broken || faulty.is_empty() {
                return;
            }
            faulty.into_iter().for_each(|place| lines[place] = "");
        }
    }

    /// Like [`Self::build`], but takes the program from `kept` if an earlier check built it from the same source.
    pub fn build_once(&mut self, source: &WorkerSource, kept: &Path) {
        let key = digest::short(&(&source.text, &source.build));
        let restore = |bytes: &[u8]| {
            self.sandbox.run(&format!("cat >{WORKER} && chmod +x {WORKER}"), &[], bytes.into(), BUILD_TIME).ok()
        };
        let known = fs::read(kept).unwrap_or_default();
        if known.strip_prefix(key.as_bytes()).and_then(restore).is_some_and(|ran| ran.status == 0) {
            return;
        }
        self.build(source);
        let built =
            (!self.is_broken).then(|| self.sandbox.run(&format!("cat {WORKER}"), &[], Vec::new(), BUILD_TIME).ok());
        if let Some(ran) = built.flatten().filter(|ran| ran.status == 0 && ran.out.len() < MAX_KEPT_BYTES) {
            replace_file(kept, &[key.as_bytes(), &ran.out].concat());
        }
    }

    /// Starts the process. Returns the locations of the functions that it loaded, if it finds those.
    pub fn start(&mut self) -> Option<BTreeMap<u32, Option<Location>>> {
        let script = format!(
            "ulimit -d {MAX_DATA_KIB} 2>/dev/null; mkdir -p /tmp/proofbox\n\
             PROOFBOX_WORK={WORK} PROOFBOX_OUT=/tmp/proofbox PYTHONHASHSEED={} NODE_ENV=test exec {}",
            self.hash_seed,
            self.harness.command()
        );
        self.process = (!self.is_broken && !self.sandbox.is_over())
            .then(|| LineProcess::start(self.sandbox, &script).ok())
            .flatten();
        self.is_broken = self.process.is_none();
        let (process, request) = (self.process.as_ref()?, self.harness.loading_request(self.catalog)?);
        process.send(request + "\n");
        let loaded = reply(process, LOADING_TIME, LOADING_TIME).ok();
        tracing::debug!(has_loaded = loaded.is_some(), "a worker started");
        self.is_broken = loaded.is_none();
        self.log.extend(loaded.as_ref().map(|(_, output)| output.as_str()));
        serde_json::from_str(&loaded?.0).ok()
    }

    fn outcome(&mut self, options: RunOptions) -> Outcome {
        let time = if options.is_patient { PATIENT_CALL_TIME } else { CALL_TIME };
        let Some(process) = &self.process else { return Outcome::default() };
        match reply(process, time, time) {
            Ok((reply, output)) => {
                let mut outcome = Outcome { output, ..serde_json::from_str(&reply).unwrap_or_default() };
                self.harness.interpret(self.catalog, &mut outcome);
                outcome
            }
            Err((cause, has_begun)) => {
                self.process = None;
                let (end, taken) =
                    if cause == RecvTimeoutError::Timeout { (End::Hung, time) } else { (End::Crashed, time / 5) };
                Outcome {
                    end: if has_begun { end } else { End::Unfit },
                    micros: taken.as_micros() as u64,
                    ..Outcome::default()
                }
            }
        }
    }
}

impl Worker for SandboxWorker<'_> {
    fn run(&mut self, inputs: &[Input], options: RunOptions) -> Vec<Outcome> {
        let (mut outcomes, mut is_sent, mut micros) = (Vec::new(), false, 0);
        while outcomes.len() < inputs.len() && !self.is_broken {
            if micros > MAX_BATCH_MICROS {
                self.process = None;
                break;
            } else if self.process.is_none() {
                self.start();
                is_sent = false;
            }
            if let Some(process) = self.process.as_ref().filter(|_| !std::mem::replace(&mut is_sent, true)) {
                process.send(
                    inputs[outcomes.len()..]
                        .iter()
                        .map(|input| self.harness.request(self.catalog, input, options) + "\n")
                        .collect(),
                );
            }
            let outcome = self.outcome(options);
            micros += outcome.micros;
            outcomes.push(outcome);
        }
        tracing::debug!(inputs = inputs.len(), micros, "calls ended");
        outcomes.resize_with(inputs.len(), Outcome::default);
        outcomes
    }

    fn restart(&mut self, hash_seed: u32) {
        (self.process, self.hash_seed) = (None, hash_seed);
    }
}
