//! Restricted Python, for small computations. The interpreter, Monty, has no way to files, processes or the network.
//! A fault in it could still end or subvert its process, so that is a worker in a sandbox which holds nothing.

mod state;
mod values;
mod worker;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use proofbox_report::units::MIB;
use proofbox_report::{LimitSettings, SandboxMode};
use proofbox_sandbox::{
    Caller, Command, Context, Dirs, Error, Exec, Input, Limits, Operator, Outcome, Stream, execute, open_bare,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use state::{Kept, State};

const WORKER: &str = "/proofbox/proofbox-python";

/// Call this first in `main`. It does not return if [`run`] started this process.
pub fn enter_if_worker() {
    if std::env::args_os().next().is_some_and(|name| name == WORKER) {
        worker::main();
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// For tracebacks.
    pub name: String,
    pub code: String,
    /// Variables that the code starts with, each as JSON text, or else as plain text.
    pub inputs: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Computed {
    pub outcome: Outcome,
    /// That of the last expression, as JSON and as Python shows it.
    pub value: Option<(Value, String)>,
    /// A traceback.
    pub error: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Question {
    program: Program,
    state: Option<State>,
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Value { json: Value, shown: String, state: Option<State> },
    Raised(String),
}

/// Far below those of a project's sandbox, wherever `settings` are silent.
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
struct Asker<'a> {
    question: Vec<u8>,
    print: &'a mut dyn FnMut(&[u8]) -> io::Result<()>,
    has_left: &'a dyn Fn() -> bool,
    answer: Vec<u8>,
}

impl Caller for Asker<'_> {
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
    let kept = state.map(|name| Kept::lock(dirs, name)).transpose()?;
    let question = Question { program, state: kept.as_ref().map(Kept::read).transpose()? };
    let mut asker = Asker {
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

/// Whether there was a state of this name.
pub fn forget(dirs: &Dirs, state: &str) -> Result<bool, Error> {
    Kept::lock(dirs, state)?.remove()
}
