//! The worker inside the sandbox: reads a request, prints what the program prints, and answers on standard error.

use std::io::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use monty::{Dump, MontyRepl, Session, SessionRef};
use monty_types::{CompileOptions, MontyException, MontyObject, PrintWriter, ResourceTracker};

use crate::state::State;
use crate::wire::{Answer, Question};
use crate::{Program, values};

/// Large, so that the interpreter's own recursion limit is reached first. Only the used part takes memory.
const STACK: usize = 256 << 20;

pub(crate) fn main() -> ! {
    let work =
        || serde_json::from_reader(io::stdin().lock()).map(|question| answer(question).unwrap_or_else(Answer::Raised));
    let answered =
        std::thread::Builder::new().stack_size(STACK).spawn(work).ok().and_then(|thread| thread.join().ok()?.ok());
    let _ = io::stdout().flush();
    let written =
        answered.is_some_and(|answer| serde_json::to_writer(io::BufWriter::new(io::stderr()), &answer).is_ok());
    std::process::exit(i32::from(!written))
}

fn feed(interpreter: &mut MontyRepl, program: &Program, print: PrintWriter<'_>) -> Result<MontyObject, MontyException> {
    let inputs = program.inputs.iter().map(|(name, value)| (name.clone(), values::to_python(value))).collect();
    interpreter.feed_run(&program.code, inputs, print)
}

fn restore(state: Option<&State>, name: &str) -> Result<MontyRepl, String> {
    let loaded = state.and_then(|state| Dump::load(&STANDARD.decode(state.memory.as_ref()?).ok()?).ok());
    if let Some(Session::Idle(interpreter)) = loaded.map(|dump| dump.state) {
        return Ok(*interpreter);
    }
    let mut interpreter = MontyRepl::new(name, ResourceTracker::default(), CompileOptions::default());
    for earlier in state.iter().flat_map(|state| &state.programs) {
        feed(&mut interpreter, earlier, PrintWriter::Disabled)
            .map_err(|raised| format!("the state cannot be made again:\n{raised}"))?;
    }
    Ok(interpreter)
}

fn answer(Question { program, mut state }: Question) -> Result<Answer, String> {
    let mut interpreter = restore(state.as_ref(), &program.name)?;
    let value = feed(&mut interpreter, &program, PrintWriter::Stdout).map_err(|raised| raised.to_string())?;
    if let Some(state) = &mut state {
        state.memory =
            monty::dump(&program.name, None, SessionRef::Idle(&interpreter)).ok().map(|bytes| STANDARD.encode(bytes));
        state.programs.push(program);
    }
    Ok(Answer::Value { json: values::to_json(&value, 0), shown: value.py_repr(), state })
}
