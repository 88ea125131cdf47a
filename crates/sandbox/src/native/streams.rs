//! Relays the caller's standard streams. A sandbox never holds the caller's terminal or files, only pipes and a
//! terminal of its own, so it can neither type into the one nor reopen the others.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::thread;

use proofbox_jail::{Jail, Terminal};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::FileType;
use rustix::termios::{self, OptionalActions, Termios};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};

pub(super) struct Streams {
    on_terminal: [bool; 3],
    inside: [OwnedFd; 3],
    /// Where to write the caller's input, unless the sandbox reads it directly or through its terminal.
    input: Option<OwnedFd>,
    outputs: [OwnedFd; 2],
}

#[derive(Default)]
pub(super) struct Relayed {
    pub too_much_output: bool,
    /// The signal that told proofbox to stop.
    pub signal: Option<i32>,
}

fn callers() -> [BorrowedFd<'static>; 3] {
    [rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()]
}

impl Streams {
    pub fn open() -> io::Result<Self> {
        let stdin = callers()[0];
        // Reading the terminal from the background would stop this process.
        let may_read =
            !stdin.is_terminal() || termios::tcgetpgrp(stdin).is_ok_and(|group| group == rustix::process::getpgrp());
        let mut on_terminal = callers().map(|stream| stream.is_terminal());
        on_terminal[0] &= on_terminal[1] && may_read;
        let is_pipe =
            rustix::fs::fstat(stdin).is_ok_and(|found| FileType::from_raw_mode(found.st_mode) == FileType::Fifo);
        let (reader, input) = if is_pipe {
            (stdin.try_clone_to_owned()?, None)
        } else {
            let (reader, writer) = io::pipe()?;
            (reader.into(), (may_read && !on_terminal[0]).then(|| writer.into()))
        };
        let ((out, inside_out), (err, inside_err)) = (io::pipe()?, io::pipe()?);
        // Two pipes to one destination would lose the order of the lines.
        let identity = |stream| rustix::fs::fstat(stream).ok().map(|found| (found.st_dev, found.st_ino));
        let inside_err =
            if identity(callers()[1]) == identity(callers()[2]) { inside_out.try_clone()? } else { inside_err };
        Ok(Self {
            on_terminal,
            inside: [reader, inside_out.into(), inside_err.into()],
            input,
            outputs: [out.into(), err.into()],
        })
    }

    fn screen(&self) -> Option<BorrowedFd<'static>> {
        (1..3).find(|number| self.on_terminal[*number]).map(|number| callers()[number])
    }

    pub fn terminal(&self) -> Option<Terminal> {
        let size = termios::tcgetwinsize(self.screen()?).ok();
        let (rows, columns) = size.map_or((24, 80), |size| (size.ws_row, size.ws_col));
        Some(Terminal { rows, columns, streams: self.on_terminal })
    }

    pub fn inside(&self) -> [BorrowedFd<'_>; 3] {
        self.inside.each_ref().map(AsFd::as_fd)
    }

    /// Returns when the jail has ended and its output has been passed on.
    pub fn relay(self, jail: &Jail, terminal: Option<OwnedFd>, most_output: u64) -> io::Result<Relayed> {
        let screen = self.screen();
        let Self { on_terminal, inside, mut input, outputs } = self;
        drop(inside);
        let mut outputs: Vec<_> = outputs.into_iter().zip(callers().into_iter().skip(1)).collect();
        let (resized, signal) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
        let mut raw_mode = None;
        if let Some((terminal, screen)) = terminal.as_ref().zip(screen) {
            outputs.push((terminal.try_clone()?, screen));
            signal_hook::flag::register(SIGWINCH, Arc::clone(&resized))?;
            if on_terminal[0] {
                for number in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
                    signal_hook::flag::register_usize(number, Arc::clone(&signal), number.unsigned_abs() as usize)?;
                }
                raw_mode = Some(RawMode::enter()?);
                input = Some(terminal.try_clone()?);
            }
        }
        if let Some(input) = input {
            // Never joined: it may wait for a key for ever.
            let from = File::from(callers()[0].try_clone_to_owned()?);
            thread::Builder::new().spawn(move || copy(from, input.into(), |_| ()))?;
        }
        let written = AtomicU64::new(0);
        let count = |length: u64| {
            if written.fetch_add(length, Relaxed) + length > most_output {
                jail.kill();
            }
        };
        thread::scope(|scope| {
            for (from, to) in outputs {
                let to = to.try_clone_to_owned()?;
                thread::Builder::new().spawn_scoped(scope, || copy(from.into(), to.into(), count))?;
            }
            while !poll(&mut [PollFd::new(jail, PollFlags::IN)], Some(&super::TICK)).is_ok_and(|ready| ready > 0) {
                if let Some((terminal, screen)) = terminal.as_ref().zip(screen).filter(|_| resized.swap(false, Relaxed))
                {
                    let _ = termios::tcgetwinsize(screen).and_then(|size| termios::tcsetwinsize(terminal, size));
                }
                if signal.load(Relaxed) != 0 {
                    jail.kill();
                }
            }
            Ok::<_, io::Error>(())
        })
        .inspect_err(|_| jail.kill())?;
        drop(raw_mode);
        let signal = i32::try_from(signal.load(Relaxed)).ok().filter(|number| *number != 0);
        Ok(Relayed { too_much_output: written.into_inner() > most_output, signal })
    }
}

/// Closing `from` when `to` is gone passes a broken pipe on to the writer.
fn copy(mut from: File, mut to: File, count: impl Fn(u64)) {
    let mut buffer = vec![0; 1 << 16];
    loop {
        let mut pending = match from.read(&mut buffer) {
            Ok(length @ 1..) => &buffer[..length],
            Err(cause) if retry(&cause, &from, PollFlags::IN) => continue,
            _ => return,
        };
        count(pending.len() as u64);
        while !pending.is_empty() {
            match to.write(pending) {
                Ok(length @ 1..) => pending = &pending[length..],
                Err(cause) if retry(&cause, &to, PollFlags::OUT) => {}
                _ => return,
            }
        }
    }
}

/// The caller's streams may be non-blocking, as Node leaves them.
fn retry(cause: &io::Error, file: &File, ready: PollFlags) -> bool {
    if cause.kind() == io::ErrorKind::WouldBlock {
        let _ = poll(&mut [PollFd::new(file, ready)], None);
    }
    matches!(cause.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}

/// While it lives, keys reach the sandbox's terminal unprocessed.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> io::Result<Self> {
        let before = termios::tcgetattr(callers()[0])?;
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(callers()[0], OptionalActions::Now, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(callers()[0], OptionalActions::Drain, &self.0);
    }
}
