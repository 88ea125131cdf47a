//! Relays the caller's standard streams. A sandbox gets only pipes and its own terminal, so it can neither inject input
//! into the caller's terminal nor reopen the caller's files.

use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use proofbox_jail::{Jail, Terminal};
use proofbox_net::Redactor;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::FileType;

use crate::Size;
use crate::console::{BlockingStream, RawMode, Signals, may_read_input, size_of, standard_streams};
use crate::execute::TICK;
use crate::live::set_size;

pub(super) struct Streams {
    callers: [BorrowedFd<'static>; 3],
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

impl Streams {
    pub fn open(spare_stdout: bool) -> io::Result<Self> {
        let callers = standard_streams(spare_stdout);
        let stdin = callers[0];
        let may_read = may_read_input();
        let mut on_terminal = callers.map(|stream| stream.is_terminal());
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
            if identity(callers[1]) == identity(callers[2]) { inside_out.try_clone()? } else { inside_err };
        Ok(Self {
            callers,
            on_terminal,
            inside: [reader, inside_out.into(), inside_err.into()],
            input,
            outputs: [out.into(), err.into()],
        })
    }

    fn screen(&self) -> Option<BorrowedFd<'static>> {
        (1..3).find(|number| self.on_terminal[*number]).map(|number| self.callers[number])
    }

    pub fn terminal(&self) -> Option<Terminal> {
        let Size { rows, columns } = size_of(self.screen()?);
        Some(Terminal { rows, columns, streams: self.on_terminal })
    }

    pub fn inside(&self) -> [BorrowedFd<'_>; 3] {
        self.inside.each_ref().map(AsFd::as_fd)
    }

    /// Returns when the jail has ended and its output has been passed on.
    pub fn relay(
        self,
        jail: &Jail,
        terminal: Option<OwnedFd>,
        max_output: u64,
        redactor: &Redactor,
    ) -> io::Result<Relayed> {
        let screen = self.screen();
        let Self { callers, on_terminal, inside, mut input, outputs } = self;
        drop(inside);
        let mut outputs: Vec<_> = outputs.into_iter().zip(callers.into_iter().skip(1)).collect();
        let (mut signals, mut raw_mode) = (None, None);
        if let Some((terminal, screen)) = terminal.as_ref().zip(screen) {
            outputs.push((terminal.try_clone()?, screen));
            signals = Some(Signals::watch(on_terminal[0])?);
            if on_terminal[0] {
                raw_mode = Some(RawMode::enter()?);
                input = Some(terminal.try_clone()?);
            }
        }
        if let Some(input) = input {
            // This thread is never joined, because it may wait for input forever.
            let from = BlockingStream::of(callers[0])?;
            thread::Builder::new()
                .spawn(move || copy(from, BlockingStream(input.into()), Redactor::default(), |_| ()))?;
        }
        let written = AtomicU64::new(0);
        let count = |length: u64| {
            if written.fetch_add(length, Relaxed) + length > max_output {
                jail.kill();
            }
        };
        let signal = || signals.as_ref().and_then(Signals::stop);
        thread::scope(|scope| {
            let mut has_ended = false;
            while !has_ended {
                let mut waiting = vec![PollFd::new(jail, PollFlags::IN)];
                waiting.extend(outputs.iter().map(|(from, _)| PollFd::new(from, PollFlags::IN)));
                let _ = poll(&mut waiting, Some(&TICK));
                let events: Vec<PollFlags> = waiting.iter().map(PollFd::revents).collect();
                has_ended = !events[0].is_empty();
                // A stream's thread starts only once the stream may have data.
                for ((from, to), event) in std::mem::take(&mut outputs).into_iter().zip(&events[1..]) {
                    if event.is_empty() && !has_ended {
                        outputs.push((from, to));
                    } else if *event != PollFlags::HUP || terminal.is_some() {
                        let to = BlockingStream::of(to)?;
                        thread::Builder::new()
                            .spawn_scoped(scope, || copy(BlockingStream(from.into()), to, redactor.clone(), count))?;
                    }
                }
                if let Some((terminal, screen)) = terminal.as_ref().zip(screen)
                    && signals.as_ref().is_some_and(Signals::take_resize)
                {
                    set_size(terminal, size_of(screen));
                }
                if signal().is_some() {
                    jail.kill();
                }
            }
            Ok::<_, io::Error>(())
        })
        .inspect_err(|_| jail.kill())?;
        drop(raw_mode);
        Ok(Relayed { too_much_output: written.into_inner() > max_output, signal: signal() })
    }
}

/// Closing `from` when `to` is gone passes a broken pipe on to the writer.
fn copy(mut from: BlockingStream, mut to: BlockingStream, mut redactor: Redactor, count: impl Fn(u64)) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        count(length as u64);
        if to.write_all(&redactor.push(&buffer[..length])).is_err() {
            return;
        }
    }
    let _ = to.write_all(&redactor.finish());
}
