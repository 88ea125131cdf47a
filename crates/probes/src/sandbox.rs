//! A running sandbox, and the operations that probes perform on it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use proofbox_report::text::tail;
use proofbox_report::units::show_duration;
use proofbox_sandbox::{Caller, Control, Exec, Input, Live, Output, Size, Stream, execute};

use crate::locked;

const POLL_INTERVAL: Duration = Duration::from_millis(40);
const MAX_LOG_BYTES: usize = 2 << 20;
/// Bytes kept at each end of a command's output.
const MAX_OUTPUT_BYTES: usize = 40 << 20;

/// Why a step failed.
#[derive(Clone, Debug)]
pub struct StepError {
    pub why: String,
    /// What to install, if a program is missing.
    pub missing: Option<String>,
}

impl<T: Into<String>> From<T> for StepError {
    fn from(why: T) -> Self {
        Self { why: why.into(), missing: None }
    }
}

impl StepError {
    /// A shell exits with 127 when it does not find a command.
    pub(crate) fn exit(status: i32, why: String) -> Self {
        Self { why, missing: (status == 127).then(|| "install what the command needs, or correct it".into()) }
    }
}

pub(crate) fn lost(cause: impl std::fmt::Display) -> StepError {
    format!("the sandbox does not answer: {cause}").into()
}

#[derive(Clone)]
pub struct ProbeSandbox {
    pub live: Arc<dyn Live>,
    /// The base settings of every command.
    pub template: Exec,
    /// Once this flag is set, all waiting stops.
    pub over: Arc<AtomicBool>,
    /// Overwrites secrets.
    pub redact: Arc<dyn Fn(&str) -> String + Send + Sync>,
    /// Whether there are secrets that a screenshot could show.
    pub has_secrets: bool,
}

pub struct Ran {
    pub status: i32,
    pub limit: Option<proofbox_report::Limit>,
    pub out: Vec<u8>,
    pub err: Vec<u8>,
}

struct Collector<'a> {
    over: &'a AtomicBool,
    input: Vec<u8>,
    streams: [Output; 2],
}

impl Caller for Collector<'_> {
    fn input(&mut self) -> Receiver<Input> {
        let (sender, receiver) = mpsc::channel();
        std::mem::take(&mut self.input).chunks(1 << 16).for_each(|piece| _ = sender.send(Input::Bytes(piece.into())));
        receiver
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        self.streams[usize::from(stream == Stream::Err)].push(bytes);
        Ok(())
    }

    fn has_left(&self) -> bool {
        self.over.load(Ordering::SeqCst)
    }
}

/// The most recent output of a process.
#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Vec<u8>>>);

impl Log {
    pub fn push(&self, bytes: &[u8]) {
        let mut kept = locked(&self.0);
        kept.extend(bytes);
        if kept.len() > 2 * MAX_LOG_BYTES {
            let cut = kept.len() - MAX_LOG_BYTES;
            kept.splice(..cut, *b"[proofbox left out the start]\n");
        }
    }

    pub fn len(&self) -> usize {
        locked(&self.0).len()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&locked(&self.0)).into_owned()
    }
}

/// A background process. Dropping it kills the process.
pub(crate) struct Running {
    control: Arc<dyn Control>,
    status: Arc<OnceLock<i32>>,
    pub log: Log,
}

impl Running {
    pub fn status(&self) -> Option<i32> {
        self.status.get().copied()
    }

    /// The end of the process's log, after a short wait for its last output.
    pub fn log_tail(&self) -> String {
        std::thread::sleep(POLL_INTERVAL);
        tail(&self.log.text(), 15)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.control.kill();
        let began = Instant::now();
        while self.status().is_none() && began.elapsed() < Duration::from_secs(2) {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

/// Passes what is read from `file` to the callback, on a thread that ends with the file.
pub(crate) fn pump(mut file: File, mut take: impl FnMut(&[u8]) + Send + 'static) {
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = file.read(&mut buffer) {
            take(&buffer[..length]);
        }
    });
}

/// Writes on a separate thread, because a process that does not read would block the writer forever.
pub(crate) fn feeder(mut file: File) -> mpsc::Sender<Vec<u8>> {
    let (sender, receiver) = mpsc::channel::<Vec<u8>>();
    std::thread::spawn(move || receiver.iter().try_for_each(|bytes| io::Write::write_all(&mut file, &bytes)));
    sender
}

impl ProbeSandbox {
    /// Nothing is redacted, because whoever works in a box can read all that is in it anyway.
    pub fn of_box(live: &Arc<dyn Live>, template: Exec, over: Arc<AtomicBool>) -> Self {
        Self { live: Arc::clone(live), template, over, redact: Arc::new(str::to_owned), has_secrets: false }
    }

    /// Runs `work`, and sets `over` once `is_overdue` returns true for the elapsed time.
    pub fn watched<T>(
        over: &AtomicBool,
        is_overdue: &(dyn Fn(Duration) -> bool + Sync),
        work: impl FnOnce() -> T,
    ) -> T {
        let ((working, done), began) = (mpsc::channel::<()>(), Instant::now());
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while done.recv_timeout(POLL_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                    over.fetch_or(is_overdue(began.elapsed()), Ordering::SeqCst);
                }
            });
            let _working = working;
            work()
        })
    }

    /// The same sandbox, working in a subfolder and with more variables.
    pub fn within(&self, dir: &str, env: &BTreeMap<String, String>) -> Self {
        let mut sandbox = self.clone();
        sandbox.template.command.cwd = sandbox.template.command.cwd.join(dir).components().collect();
        // Tools in that subfolder come first on `PATH`.
        sandbox
            .template
            .command
            .path
            .sort_by_key(|folder| !std::path::Path::new(folder).starts_with(&sandbox.template.command.cwd));
        sandbox
            .template
            .command
            .env
            .extend(env.iter().map(|(name, value)| (name.into(), value.replace('\0', "").into())));
        sandbox
    }

    fn exec(&self, script: &str, args: &[&str]) -> Exec {
        let mut exec = self.template.clone();
        // The script enters the folder, so that a change which deletes it fails like any other command.
        let folder = std::mem::replace(&mut exec.command.cwd, "/".into());
        let start =
            ["/bin/sh", "-c", r#"cd "$0" && exec /bin/sh -c "$@""#].map(Into::into).into_iter().chain([folder.into()]);
        exec.command.argv =
            start.chain([script, "sh"].iter().chain(args).map(|word| word.replace('\0', "").into())).collect();
        exec
    }

    /// `args` are the script's `$1` and so on.
    pub fn run(&self, script: &str, args: &[&str], input: Vec<u8>, time: Duration) -> Result<Ran, StepError> {
        let mut collector =
            Collector { over: &self.over, input, streams: [MAX_OUTPUT_BYTES, 1 << 20].map(Output::keeping) };
        let outcome = execute(&*self.live, &Exec { time, ..self.exec(script, args) }, &mut collector).map_err(lost)?;
        let [out, err] = collector.streams.map(Output::finish);
        Ok(Ran { status: outcome.exit_status(), limit: outcome.limit, out, err })
    }

    /// Runs a helper script, and returns its output if it succeeds.
    pub(crate) fn tool(&self, script: &str, args: &[&str], input: Vec<u8>) -> Result<Vec<u8>, StepError> {
        let ran = self.run(script, args, input, Duration::from_secs(120))?;
        let failed = || {
            format!(
                "`{}` failed: {}",
                script.split(' ').next().unwrap_or_default(),
                tail(&String::from_utf8_lossy(&ran.err), 5)
            )
        };
        if ran.status == 0 { Ok(ran.out) } else { Err(failed().into()) }
    }

    /// The first of these programs that the sandbox has.
    pub(crate) fn find(&self, programs: &[&str], package: &str) -> Result<String, StepError> {
        let found = self.tool(r#"for program; do command -v "$program" && break; done; true"#, programs, Vec::new())?;
        let path = String::from_utf8_lossy(&found).trim().to_owned();
        let remedy =
            format!("install it, on Debian with `apt install {package}`; in docker mode, the image must have it");
        if path.is_empty() {
            Err(StepError { why: format!("{} is not installed", programs[0]), missing: Some(remedy) })
        } else {
            Ok(path)
        }
    }

    /// Also returns the process's input and standard output. Its standard error goes to its log.
    pub(crate) fn spawn(
        &self,
        script: &str,
        args: &[&str],
        terminal: Option<Size>,
    ) -> Result<(Running, File, File), StepError> {
        let mut exec = self.exec(script, args);
        exec.command.terminal = terminal;
        let process = exec.spawn(&*self.live).map_err(lost)?;
        let running = Running { control: process.control, status: Arc::default(), log: Log::default() };
        let (control, status) = (Arc::clone(&running.control), Arc::clone(&running.status));
        std::thread::spawn(move || status.set(control.wait()));
        let mut outputs = process.outputs.into_iter().map(|(_, file)| file);
        let out = outputs.next().ok_or_else(|| lost("a command has no output"))?;
        for (errors, log) in outputs.map(|file| (file, running.log.clone())) {
            pump(errors, move |bytes| log.push(bytes));
        }
        Ok((running, process.input, out))
    }

    /// Both output streams go to the log. The input stays open, because some servers exit when it closes.
    pub(crate) fn start(&self, script: &str) -> Result<(Running, File), StepError> {
        let (running, input, out) = self.spawn(&format!("exec 2>&1\n{script}"), &[], None)?;
        let log = running.log.clone();
        pump(out, move |bytes| log.push(bytes));
        Ok((running, input))
    }

    pub fn is_over(&self) -> bool {
        self.over.load(Ordering::SeqCst) || self.live.ended().is_some()
    }

    /// Polls until `look` returns `Ok(Ok(_))`. `Ok(Err(_))` says why it must try again, and `Err(_)` is a final
    /// failure.
    pub(crate) fn until<T>(
        &self,
        time: Duration,
        mut look: impl FnMut() -> Result<Result<T, String>, StepError>,
    ) -> Result<T, StepError> {
        let began = Instant::now();
        loop {
            match look()? {
                Ok(found) => return Ok(found),
                Err(why) if began.elapsed() > time || self.is_over() => {
                    return Err(format!("after {}, {why}", show_duration(time)).into());
                }
                Err(_) => std::thread::sleep(POLL_INTERVAL.max(began.elapsed() / 20).min(POLL_INTERVAL * 6)),
            }
        }
    }

    pub(crate) fn pause(&self, time: Duration) {
        let began = Instant::now();
        while began.elapsed() < time && !self.is_over() {
            std::thread::sleep(POLL_INTERVAL.min(time.saturating_sub(began.elapsed())));
        }
    }
}
