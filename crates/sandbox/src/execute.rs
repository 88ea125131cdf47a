//! Runs one command in a running sandbox, and handles its input, output, secrets and limits.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use proofbox_net::{Grant, Redactor, Seen};
use proofbox_report::{Isolation, Limit};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::{Deserialize, Serialize};

use crate::{Command, Context, Control, Error, Live, Process, Size, Stream};

pub(crate) const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
const TIME_TO_DIE: Duration = Duration::from_secs(5);
/// More than a pipe holds. After a command's end, output beyond this comes from processes that it left running.
const MAX_LEFT_IN_A_PIPE: usize = 2 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exec {
    pub command: Command,
    pub grants: Vec<Grant>,
    pub time: Duration,
    pub output: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub status: i32,
    pub limit: Option<Limit>,
    pub time: Duration,
    pub seen: Seen,
    pub isolation: Isolation,
    /// The whole sandbox ended, and with it every other command.
    pub ended_all: bool,
    /// Why the box's files could not be copied back the last time.
    pub unsaved: Option<String>,
}

impl Outcome {
    /// The status that `proofbox run` exits with.
    pub fn exit_status(&self) -> i32 {
        match self.limit {
            Some(Limit::Time) => 124,
            // The command may have finished before the last of its output was counted.
            Some(Limit::Output) => 137,
            _ => self.status,
        }
    }
}

pub enum Input {
    Bytes(Vec<u8>),
    Resize(Size),
}

/// The party that waits for a command, supplies its input and receives its output.
pub trait Caller {
    /// The input ends when its sender is dropped.
    fn input(&mut self) -> Receiver<Input> {
        mpsc::channel().1
    }

    /// An error closes that stream, as a broken pipe would.
    fn output(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()>;

    /// Polled regularly. If it returns true, the command is killed.
    fn has_left(&self) -> bool {
        false
    }

    fn is_overdue(&self, _taken: Duration) -> bool {
        false
    }
}

/// An output of a command, redacted.
pub(crate) struct Source {
    stream: Stream,
    file: File,
    redactor: Redactor,
}

impl Source {
    /// `None` at the end of the stream.
    pub fn read(&mut self) -> Option<Vec<u8>> {
        let mut buffer = [0; 1 << 16];
        match self.file.read(&mut buffer) {
            Ok(length @ 1..) => Some(self.redactor.push(&buffer[..length])),
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => Some(Vec::new()),
            _ => None,
        }
    }

    fn is_ready(&self) -> bool {
        poll(&mut [PollFd::new(&self.file, PollFlags::IN)], Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
    }
}

pub(crate) fn redactor(grants: &[Grant]) -> Redactor {
    Redactor::new(grants.iter().map(|grant| grant.value.as_str()))
}

pub(crate) fn placeholders(grants: &[Grant]) -> impl Iterator<Item = (std::ffi::OsString, std::ffi::OsString)> {
    grants.iter().map(|grant| (grant.secret.name.clone().into(), grant.placeholder.clone().into()))
}

pub fn execute(live: &dyn Live, exec: &Exec, caller: &mut dyn Caller) -> Result<Outcome, Error> {
    Ok(Started::new(live, exec)?.follow(caller)?.0)
}

impl Exec {
    /// Only starts the command. The caller must enforce its limits and redact its output.
    pub fn spawn(&self, live: &dyn Live) -> Result<Process, Error> {
        Ok(Started::new(live, self)?.process)
    }
}

pub(crate) struct Started<'a> {
    live: &'a dyn Live,
    exec: &'a Exec,
    process: Process,
    began: Instant,
    mark: proofbox_net::Mark,
}

impl<'a> Started<'a> {
    pub fn new(live: &'a dyn Live, exec: &'a Exec) -> Result<Self, Error> {
        let mut command = exec.command.clone();
        command.env.extend(placeholders(&exec.grants));
        let mark = live.egress().inspect(|egress| egress.grant(&exec.grants)).map(|egress| egress.mark());
        Ok(Self { live, exec, began: Instant::now(), mark: mark.unwrap_or_default(), process: live.spawn(&command)? })
    }

    /// Also returns the outputs that the command's background processes still hold open.
    pub fn follow(self, caller: &mut dyn Caller) -> Result<(Outcome, Vec<Source>), Error> {
        let Self { live, exec, process: Process { input, outputs, control }, began, mark } = self;
        let redactor = redactor(&exec.grants);
        let mut sources: Vec<Source> =
            outputs.into_iter().map(|(stream, file)| Source { stream, file, redactor: redactor.clone() }).collect();
        let start = |given: Receiver<Input>| {
            let ((ended, alive), waited, fed) = (io::pipe()?, Arc::clone(&control), Arc::clone(&control));
            // This thread is never joined, because it may wait for input forever.
            thread::Builder::new().spawn(move || feed(&given, input, &*fed))?;
            let waiter = thread::Builder::new().spawn(move || (waited.wait(), drop(alive)).0)?;
            Ok::<_, io::Error>((ended, waiter))
        };
        let (ended, waiter) = start(caller.input()).inspect_err(|_| control.kill()).doing("follow the command")?;

        let (mut printed, mut limit, mut killed) = (0, None, None::<Instant>);
        let pass_on = |source: &mut Source, caller: &mut dyn Caller, printed: &mut u64| {
            let piece = source.read();
            let goes_on = piece.is_some();
            let bytes = piece.unwrap_or_else(|| source.redactor.finish());
            *printed += bytes.len() as u64;
            (bytes.is_empty() || caller.output(source.stream, &bytes).is_ok()) && goes_on
        };
        loop {
            let mut waiting = vec![PollFd::new(&ended, PollFlags::IN)];
            waiting.extend(sources.iter().map(|source| PollFd::new(&source.file, PollFlags::IN)));
            let _ = poll(&mut waiting, Some(&TICK));
            if !waiting[0].revents().is_empty() {
                break;
            }
            sources.retain_mut(|source| !source.is_ready() || pass_on(source, caller, &mut printed));
            if killed.take_if(|at| at.elapsed() > TIME_TO_DIE).is_some() {
                // The command may have stopped the process that was to kill it.
                live.end();
            } else if killed.is_none() {
                let late = began.elapsed() > exec.time || caller.is_overdue(began.elapsed());
                limit = (printed > exec.output).then_some(Limit::Output).or(late.then_some(Limit::Time));
                killed = (limit.is_some() || caller.has_left()).then(|| (control.kill(), Instant::now()).1);
            }
        }
        let status = waiter.join().unwrap_or(137);
        sources.retain_mut(|source| {
            let (max, mut open) = (printed + MAX_LEFT_IN_A_PIPE as u64, true);
            while open && printed < max && source.is_ready() {
                open = pass_on(source, caller, &mut printed);
            }
            open && caller.output(source.stream, &source.redactor.finish()).is_ok()
        });
        // The limit is queried first, because that query may be what detects a lost sandbox.
        let (own_limit, whole) = (control.limit(), if status == 0 { None } else { live.ended() });
        if let Some(loss) = whole.and_then(|_| live.loss()) {
            return Err(loss);
        }
        let outcome = Outcome {
            status,
            limit: limit.or(whole.flatten()).or(own_limit).or((printed > exec.output).then_some(Limit::Output)),
            time: began.elapsed(),
            seen: live.egress().map(|egress| egress.since(mark, status != 0)).unwrap_or_default(),
            isolation: live.isolation(),
            ended_all: whole.is_some(),
            unsaved: None,
        };
        Ok((outcome, sources))
    }
}

fn feed(given: &Receiver<Input>, mut input: File, control: &dyn Control) {
    for piece in given {
        match piece {
            Input::Bytes(bytes) if input.write_all(&bytes).is_err() => return,
            Input::Bytes(_) => {}
            Input::Resize(size) => control.resize(size),
        }
    }
}
