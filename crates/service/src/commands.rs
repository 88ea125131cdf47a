//! Runs a caller's commands and computations. A request cannot affect the host: it cannot name a mode, a network host,
//! a secret or any of this process's variables.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use proofbox_boxes::{BoxCommand, Boxes, RunRequest};
use proofbox_python::Program;
use proofbox_report::{Limit, LimitSettings, Traffic};
use proofbox_sandbox::boxes::BoxStore;
use proofbox_sandbox::{Caller, Input, Operator, Outcome, Output, Stream};
use proofbox_store::{Progress, Store};
use proofbox_workspace::Access;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::error::validate_text;
use crate::{AuthorizedRequest, Error, Fault, Scope};

const KEPT_AT_EACH_END: usize = 512 << 10;
const USUAL_SECONDS: u32 = 120;
const MAX_SECONDS: u32 = 1800;
const MAX_SECONDS_OF_PYTHON: u32 = 60;
/// Linux limits one argument to 128 KiB.
const MAX_BYTES_OF_A_WORD: usize = 100_000;

#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Execution {
    /// A script for `sh -c`.
    pub command: String,
    /// The script's `$1`, `$2` and so on. They need no quoting.
    pub args: Option<Vec<String>>,
    /// The working folder, relative to the repository's root.
    pub dir: Option<String>,
    pub env: Option<BTreeMap<String, String>>,
    pub stdin: Option<String>,
    /// By default 120.
    #[schema(minimum = 1, maximum = 1800)]
    pub timeout_seconds: Option<u32>,
    /// In a box: return at once and leave it running. Its output goes to the box's log.
    pub detach: Option<bool>,
    /// First start the databases and services that the tests need. By default true over MCP, and false over HTTP.
    pub services: Option<bool>,
    /// Outside a box: the commit to run on.
    pub base: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Executed {
    /// 124 after a time-out.
    pub status: i32,
    /// The first and the last 512 KiB, like `stderr`. Bytes that are not UTF-8 are replaced.
    pub stdout: String,
    pub stderr: String,
    /// The limit that ended it.
    pub limit: Option<Limit>,
    pub ms: u64,
    pub mode: String,
    /// What it reached or was denied.
    pub network: Vec<Traffic>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Computation {
    /// The value of its last expression is returned.
    pub code: String,
    /// Variables that it starts with.
    pub inputs: Option<BTreeMap<String, Value>>,
    /// Start with what earlier programs of this name defined, and keep what this one defines.
    pub state: Option<String>,
    /// Forget that state first.
    pub fresh: Option<bool>,
    /// By default 10.
    #[schema(minimum = 1, maximum = 60)]
    pub timeout_seconds: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Computed {
    pub value: Value,
    pub stdout: String,
    /// A traceback.
    pub error: Option<String>,
    pub limit: Option<Limit>,
    pub ms: u64,
}

struct Listener<'a> {
    caller: &'a AuthorizedRequest,
    input: Vec<u8>,
    out: Output,
    err: Output,
}

impl Caller for Listener<'_> {
    fn input(&mut self) -> Receiver<Input> {
        let (sender, receiver) = mpsc::channel();
        self.input.chunks(1 << 16).for_each(|piece| _ = sender.send(Input::Bytes(piece.into())));
        receiver
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        if matches!(stream, Stream::Out) { &mut self.out } else { &mut self.err }.push(bytes);
        Ok(())
    }

    fn has_left(&self) -> bool {
        self.caller.is_cancelled()
    }
}

impl<'a> Listener<'a> {
    fn new(caller: &'a AuthorizedRequest, input: Vec<u8>) -> Self {
        Self { caller, input, out: Output::keeping(KEPT_AT_EACH_END), err: Output::keeping(KEPT_AT_EACH_END) }
    }

    fn finish(self, outcome: &Outcome) -> Result<Executed, Error> {
        if self.has_left() {
            return Err(
                Fault::Stopping.because("the command was killed, because its caller left or proofbox is stopping")
            );
        }
        outcome
            .unsaved
            .iter()
            .for_each(|why| self.caller.warn(&format!("what the box writes is not being kept: {why}")));
        Ok(Executed {
            status: outcome.exit_status(),
            stdout: text(self.out),
            stderr: text(self.err),
            limit: outcome.limit,
            ms: milliseconds(outcome),
            mode: outcome.isolation.mode.clone(),
            network: outcome.seen.traffic.clone(),
            warnings: self.caller.take_warnings(),
        })
    }
}

fn text(output: Output) -> String {
    String::from_utf8_lossy(&output.finish()).into_owned()
}

fn milliseconds(outcome: &Outcome) -> u64 {
    outcome.time.as_millis().try_into().unwrap_or(u64::MAX)
}

fn time_limit(seconds: Option<u32>, max: u32) -> Result<Option<Duration>, Error> {
    match seconds {
        Some(seconds) if !(1..=max).contains(&seconds) => {
            Err(Fault::Input.because(format!("`timeout_seconds` must be from 1 to {max}")))
        }
        _ => Ok(seconds.map(|seconds| Duration::from_secs(seconds.into()))),
    }
}

pub(crate) fn validate_env(env: &BTreeMap<String, String>) -> Result<(), Error> {
    env.iter().try_for_each(|(name, value)| {
        if name.is_empty() || name.len() > 255 || name.contains(['=', '\0']) {
            return Err(Fault::Input.because(format!("{name:?} cannot name a variable")));
        }
        validate_text(&format!("the variable {name}"), value, MAX_BYTES_OF_A_WORD)
    })
}

impl Execution {
    fn in_sandbox(&self) -> Result<BoxCommand, Error> {
        let (args, env) = (self.args.clone().unwrap_or_default(), self.env.clone().unwrap_or_default());
        let dir = self.dir.as_deref().unwrap_or_default();
        validate_text("`command`", &self.command, MAX_BYTES_OF_A_WORD)?;
        args.iter().try_for_each(|word| validate_text("one of `args`", word, MAX_BYTES_OF_A_WORD))?;
        validate_text("`dir`", dir, 1024)?;
        validate_env(&env)?;
        if !Path::new(dir).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(Fault::Input.because("`dir` must be relative to the repository's root, without `..`"));
        }
        let detach = self.detach.unwrap_or(false);
        let words = ["/bin/sh", "-c", &self.command, "sh"].map(String::from).into_iter().chain(args);
        Ok(BoxCommand {
            argv: words.map(OsString::from).collect(),
            dir: PathBuf::from(dir),
            env: env.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            time: time_limit(self.timeout_seconds.or((!detach).then_some(USUAL_SECONDS)), MAX_SECONDS)?,
            detach,
            ..BoxCommand::default()
        })
    }
}

impl AuthorizedRequest {
    /// Runs a command in a new sandbox with the project's dependencies. Its writes are discarded.
    pub fn run(&self, repository: Option<&str>, execution: Execution) -> Result<Executed, Error> {
        let (store, command) = (self.store(&[Scope::Exec], repository)?, execution.in_sandbox()?);
        if command.detach {
            return Err(Fault::Input.because("only a command in a box can be detached; make a box first"));
        }
        let (start, _permit) = (self.start(&store, execution.base.as_deref())?, self.metered_permit()?);
        let request = RunRequest {
            command: command.argv,
            dir: command.dir,
            env: execution.env.into_iter().flatten().map(|(name, value)| (name, Some(value))).collect(),
            choice: self.service.settings.choice.clone(),
            access: Access::default(),
            limits: LimitSettings { time: command.time, ..LimitSettings::default() },
            record: false,
            keep: Vec::new(),
            propose: false,
        };
        let mut listener = Listener::new(self, execution.stdin.unwrap_or_default().into());
        let mut prepared = Boxes::of(&store).prepare_run(&start, request, self)?;
        if execution.services == Some(true) {
            prepared.start_needs(self);
        }
        self.step("running the command");
        let outcome = prepared.run(&mut listener, None)?.outcome;
        listener.finish(&outcome)
    }

    pub fn exec(&self, repository: Option<&str>, name: &str, mut execution: Execution) -> Result<Executed, Error> {
        let store = self.store(&[Scope::Exec], repository)?;
        if execution.base.is_some() {
            return Err(Fault::Input.because("a box has its own base; leave `base` out"));
        } else if execution.detach == Some(true) && execution.stdin.is_some() {
            return Err(Fault::Input.because("a detached command has no input; leave `stdin` out"));
        }
        let input = execution.stdin.take().unwrap_or_default();
        self.exec_with(&store, name, &execution, input.into())
    }

    pub(crate) fn exec_with(
        &self,
        store: &Store,
        name: &str,
        execution: &Execution,
        input: Vec<u8>,
    ) -> Result<Executed, Error> {
        let (command, mode) = (execution.in_sandbox()?, Boxes::of(store).info(name)?.mode.to_string());
        let _permit = self.metered_permit()?;
        self.add_box_contributor(store, name)?;
        if execution.services == Some(true) {
            Boxes::of(store).start_needs(name, self)?;
        }
        let (accepted, _) = Boxes::of(store).start(name, &command, self)?;
        if command.detach {
            return Ok(Executed {
                status: accepted.detached()?,
                mode,
                warnings: self.take_warnings(),
                ..Executed::default()
            });
        }
        self.step("running the command");
        let mut listener = Listener::new(self, input);
        let outcome = accepted.follow(&mut listener)?;
        outcome
            .ended_all
            .then(|| self.warn("the box has stopped; its files are kept, and the next command starts it again"));
        listener.finish(&outcome)
    }

    pub fn compute(&self, computation: Computation) -> Result<Computed, Error> {
        self.needs(&[Scope::Exec])?;
        self.repository(self.repositories().next().map(|any| any.path.as_str()))?;
        let (Computation { code, inputs, state, fresh, timeout_seconds }, dirs) = (computation, &self.service.dirs);
        let time = time_limit(timeout_seconds, MAX_SECONDS_OF_PYTHON)?;
        if let Some(name) = state.as_ref().filter(|name| name.len() > 48 || !BoxStore::is_name(name)) {
            let why = format!("{name:?} cannot name a state; use up to 48 small letters, digits, `-`, `_` and `.`");
            return Err(Fault::Input.because(why));
        }
        // Each key has its own states.
        let state = state.map(|name| self.key_id().map_or(name.clone(), |key| format!("{key}.{name}")));
        let _permit = self.metered_permit()?;
        state.as_ref().filter(|_| fresh == Some(true)).map(|state| proofbox_python::forget(dirs, state)).transpose()?;
        let inputs = inputs.into_iter().flatten().map(|(name, value)| (name, value.to_string())).collect();
        let (program, mut printed) =
            (Program { name: "<string>".into(), code, inputs }, Output::keeping(KEPT_AT_EACH_END));
        let limits = proofbox_python::limits(&LimitSettings { time, ..LimitSettings::default() });
        let mut print = |bytes: &[u8]| {
            printed.push(bytes);
            Ok(())
        };
        let computed =
            proofbox_python::run(dirs, &Operator::load(dirs)?, program, state.as_deref(), limits, &mut print, &|| {
                self.is_cancelled()
            })?;
        Ok(Computed {
            value: computed.value.map(|(value, _)| value).unwrap_or_default(),
            stdout: text(printed),
            error: computed.error,
            limit: computed.outcome.limit,
            ms: milliseconds(&computed.outcome),
        })
    }
}
