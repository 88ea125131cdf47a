//! Restricted Python, for small computations. The interpreter, Monty, has no access to files, processes or the network.
//! A bug in it could still crash or subvert its process, so it runs as a worker in an empty sandbox.

mod program;
mod state;
mod values;
mod wire;
mod worker;

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use proofbox_report::units::MIB;
use proofbox_report::{LimitSettings, SandboxMode};
use proofbox_sandbox::{
    Caller, Command, Context, Dirs, Error, Exec, Input, Limits, Operator, Outcome, Stream, execute, open_bare,
};
use serde_json::Value;
use state::StateFile;

use crate::wire::{Answer, Question};

pub use program::Program;

const WORKER: &str = "/proofbox/proofbox-python";

/// Call this first in `main`. It does not return if [`run`] started this process.
pub fn enter_if_worker() {
    if std::env::args_os().next().is_some_and(|name| name == WORKER) {
        worker::main();
    }
}

#[derive(Debug)]
pub struct Computed {
    pub outcome: Outcome,
    /// The value of the last expression, as JSON and as its Python `repr`.
    pub value: Option<(Value, String)>,
    /// A traceback.
    pub error: Option<String>,
}

/// For whatever `settings` leave unset, the limits are far below those of a project's sandbox.
pub fn limits(settings: &LimitSettings) -> Limits {
    let LimitSettings { time, memory, output, .. } = *settings;
    let own = LimitSettings {
        time: time.or(Some(Duration::from_secs(10))),
        memory: memory.or(Some(256 * MIB)),
        output: output.or(Some(64 * MIB)),
        ..*settings
    };
    Limits { processes: 8, ..Limits::new(&own) }
}

/// Passes printed text on, and keeps the answer, which comes on standard error.
struct WorkerCaller<'a> {
    question: Vec<u8>,
    print: &'a mut dyn FnMut(&[u8]) -> io::Result<()>,
    has_left: &'a dyn Fn() -> bool,
    answer: Vec<u8>,
}

impl Caller for WorkerCaller<'_> {
    fn input(&mut self) -> Receiver<Input> {
        let (sender, receiver) = mpsc::channel();
        let _ = sender.send(Input::Bytes(std::mem::take(&mut self.question)));
        receiver
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        match stream {
            Stream::Out => (self.print)(bytes),
            Stream::Err => self.answer.write_all(bytes),
        }
    }

    fn has_left(&self) -> bool {
        (self.has_left)()
    }
}

/// With the name of a `state`, the program sees what earlier ones of that name defined, and if it succeeds, later
/// ones see what it defined.
pub fn run(
    dirs: &Dirs,
    operator: &Operator,
    program: Program,
    state: Option<&str>,
    limits: Limits,
    print: &mut dyn FnMut(&[u8]) -> io::Result<()>,
    has_left: &dyn Fn() -> bool,
) -> Result<Computed, Error> {
    let kept = state.map(|name| StateFile::lock(dirs, name)).transpose()?;
    let question = Question { program, state: kept.as_ref().map(StateFile::read).transpose()? };
    let mut asker = WorkerCaller {
        question: serde_json::to_vec(&question).doing("write the program")?,
        print,
        has_left,
        answer: Vec::new(),
    };
    let command = Command { argv: vec![WORKER.into()], cwd: "/".into(), ..Command::default() };
    let exec = Exec { command, grants: Vec::new(), time: limits.time, output: limits.output };
    let mut outcome = execute(&*open_bare(WORKER, limits, operator.landlock)?, &exec, &mut asker)?;
    outcome.isolation.mode = SandboxMode::Python.to_string();

    let (value, error) = match serde_json::from_slice(&asker.answer) {
        _ if outcome.limit.is_some() => (None, None),
        Ok(Answer::Value { json, shown, state }) => {
            kept.zip(state).map(|(kept, state)| kept.write(&state)).transpose()?;
            (Some((json, shown)), None)
        }
        Ok(Answer::Raised(traceback)) => (None, Some(traceback)),
        Err(_) if [126, 127].contains(&outcome.status) => {
            let said = String::from_utf8_lossy(&asker.answer);
            return Err(Error::new(
                format!("cannot start the interpreter: {}", said.trim()),
                "install proofbox so that it needs only the system's libraries",
            ));
        }
        Err(_) => (
            None,
            Some("the interpreter crashed; the program may nest too deeply, or ask for too much memory at once".into()),
        ),
    };
    outcome.status = if outcome.limit.is_some() { 137 } else { i32::from(error.is_some()) };
    Ok(Computed { outcome, value, error })
}

/// Removes a state, and returns whether it existed.
pub fn forget(dirs: &Dirs, state: &str) -> Result<bool, Error> {
    StateFile::lock(dirs, state)?.remove()
}
