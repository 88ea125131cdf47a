//! The tools that a model can use in its box. None of them reaches the host.

use std::io;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use proofbox_boxes::{BoxCommand, BoxEntry, Drive, TempBox, WRITE_FILE};
use proofbox_report::text::replaced;
use proofbox_report::{Step, schema};
use proofbox_sandbox::{Caller, Input, MAX_TRIES, Outcome, Output, Stream};
use proofbox_store::{Error, Progress};
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::conversation::arguments;
use crate::models::protocol::{Tool, ToolResult};

const MAX_BYTES_OF_A_FILE: u64 = 1 << 20;
const MAX_BYTES_OF_A_COMMAND: usize = 100_000;
const LINES_OF_A_PAGE: usize = 200;

#[derive(Deserialize, ToSchema)]
struct Run {
    /// A script for `sh -c`, which starts at the repository's root.
    command: String,
    /// By default 120, and at most 900.
    timeout_seconds: Option<u32>,
}

#[derive(Deserialize, ToSchema)]
struct ReadFile {
    /// Relative to the repository's root.
    path: String,
    /// By default 1.
    from_line: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
struct WriteFile {
    path: String,
    content: String,
    /// A passage that the file has once. If it is given, `content` takes only its place.
    replace: Option<String>,
}

#[derive(Deserialize, ToSchema)]
struct Steps {
    steps: Vec<Step>,
    /// First close everything, and start the services anew.
    restart: Option<bool>,
    /// Also get a screenshot.
    picture: Option<bool>,
}

pub(crate) fn tool<T: ToSchema>(name: &'static str, description: &'static str) -> Tool {
    Tool { name, description, arguments: schema::<T>() }
}

/// The first two, `run` and `read_file`, are all that the lead model gets.
pub(crate) fn in_box() -> [Tool; 4] {
    [
        tool::<Run>("run", "Run a shell command in your sandbox, which has the project and its dependencies."),
        tool::<ReadFile>("read_file", "Read a text file, 200 lines at a time, or list a folder."),
        tool::<WriteFile>("write_file", "Write a file, or change one passage of it."),
        tool::<Steps>(
            "drive",
            "Use the program as a person would: over HTTP, in Chromium, in a terminal or on an X desktop. The first call \
             starts the project's services, and what you open stays open. For example: steps \
             [{\"go\": \"http://localhost:8000\"}, {\"click\": \"Pay\"}, {\"wait\": \"Thank you\"}].",
        ),
    ]
}

struct Listener<'a> {
    progress: &'a dyn Progress,
    input: &'a [u8],
    output: Output,
}

impl Caller for Listener<'_> {
    fn input(&mut self) -> Receiver<Input> {
        let (sender, receiver) = mpsc::channel();
        self.input.chunks(1 << 16).for_each(|piece| _ = sender.send(Input::Bytes(piece.into())));
        receiver
    }

    fn output(&mut self, _: Stream, bytes: &[u8]) -> io::Result<()> {
        self.output.push(bytes);
        Ok(())
    }

    fn has_left(&self) -> bool {
        self.progress.is_cancelled()
    }
}

/// Runs a command in the box, and returns its outcome and its output.
pub(crate) fn execute(
    temp_box: &TempBox<'_>,
    command: &BoxCommand,
    input: &str,
    progress: &dyn Progress,
) -> Result<(Outcome, String), Error> {
    let is_unfit =
        |word: &std::ffi::OsString| word.len() > MAX_BYTES_OF_A_COMMAND || word.as_encoded_bytes().contains(&0);
    if command.argv.iter().any(is_unfit) {
        return Err(Error::Input("the command is too long, or holds a NUL character; write it to a file".into()));
    }
    let once = || {
        let mut listener = Listener { progress, input: input.as_bytes(), output: Output::keeping(512 << 10) };
        let outcome = temp_box.boxes.start(&temp_box.name, command, progress)?.0.follow(&mut listener)?;
        Ok((outcome, String::from_utf8_lossy(&listener.output.finish()).into_owned()))
    };
    let is_lost = |tried: &Result<_, Error>| matches!(tried, Err(Error::Machine(error)) if error.is_loss);
    (1..MAX_TRIES).map(|_| once()).find(|tried| !is_lost(tried)).unwrap_or_else(once)
}

pub(crate) fn ending(outcome: &Outcome) -> String {
    let denied = outcome.seen.traffic.iter().filter(|tried| tried.denied.is_some()).take(5);
    let status = outcome
        .limit
        .map_or(format!("Exit status {}.", outcome.status), |limit| format!("It hit the limit on {limit}."));
    denied.fold(status, |text, tried| format!("{text} {tried} is out of reach."))
}

fn script(words: &[&str], seconds: u32) -> BoxCommand {
    let argv = ["/bin/sh", "-c"].iter().chain(words).map(Into::into).collect();
    BoxCommand { argv, time: Some(Duration::from_secs(seconds.clamp(1, 900).into())), ..BoxCommand::default() }
}

pub(crate) fn text_of(temp_box: &TempBox<'_>, path: &str) -> Result<String, Error> {
    let wrong = || Error::Input(format!("{path} is no file of UTF-8 text"));
    match temp_box.boxes.look(&temp_box.name, Path::new(path), MAX_BYTES_OF_A_FILE)? {
        BoxEntry::File(bytes) => String::from_utf8(bytes).map_err(|_| wrong()),
        _ => Err(wrong()),
    }
}

fn read_file(temp_box: &TempBox<'_>, ReadFile { path, from_line }: ReadFile) -> Result<String, Error> {
    let text = match temp_box.boxes.look(&temp_box.name, Path::new(&path), MAX_BYTES_OF_A_FILE)? {
        BoxEntry::File(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        BoxEntry::Folder(names) => return Ok(names.join("\n")),
        BoxEntry::Link(to) => return Ok(format!("[a link to {}]", to.display())),
    };
    let skipped = from_line.unwrap_or(1).saturating_sub(1);
    let lines = text.lines().zip(1_usize..).skip(skipped).take(LINES_OF_A_PAGE);
    let rest = text.lines().count().saturating_sub(skipped.saturating_add(LINES_OF_A_PAGE));
    let more = (rest > 0).then(|| format!("[{rest} more lines]"));
    Ok(lines.map(|(line, number)| format!("{number}\t{line}\n")).chain(more).collect())
}

fn write_file(
    temp_box: &TempBox<'_>,
    WriteFile { path, content, replace }: WriteFile,
    progress: &dyn Progress,
) -> Result<String, Error> {
    let wrong = |why: &str| Error::Input(format!("cannot write {path}: {why}"));
    let text = match replace.filter(|old| !old.is_empty()) {
        Some(old) => replaced(&text_of(temp_box, &path)?, &old, &content).map_err(|why| wrong(&why))?,
        None => content,
    };
    let (outcome, said) = execute(temp_box, &script(&[WRITE_FILE, "sh", &path], 60), &text, progress)?;
    (outcome.status == 0).then(|| "It is written.".into()).ok_or_else(|| wrong(said.trim()))
}

pub(crate) fn call(
    temp_box: &TempBox<'_>,
    name: &str,
    given: &Value,
    progress: &dyn Progress,
) -> Result<ToolResult, Error> {
    match name {
        "run" => {
            let Run { command, timeout_seconds } = arguments(given)?;
            let (outcome, said) =
                execute(temp_box, &script(&[&command], timeout_seconds.unwrap_or(120)), "", progress)?;
            Ok(format!("{}\n{said}", ending(&outcome)).into())
        }
        "read_file" => read_file(temp_box, arguments(given)?).map(Into::into),
        "write_file" => write_file(temp_box, arguments(given)?, progress).map(Into::into),
        "drive" => {
            let Steps { steps, restart, picture } = arguments(given)?;
            let driven = temp_box.boxes.drive(
                &temp_box.name,
                Drive { steps, restart: restart == Some(true), save: None },
                progress,
            )?;
            Ok(ToolResult {
                text: driven.in_words(),
                is_error: !driven.passed,
                picture: driven.picture.filter(|_| picture == Some(true)),
            })
        }
        _ => Err(Error::Input(format!("there is no tool {name:?}"))),
    }
}
