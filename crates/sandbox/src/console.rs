//! Connects this process's standard streams to a sandboxed command.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{self, OptionalActions, Termios};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};

use crate::{Caller, Context, Error, Input, Size, Stream};

/// With `spare_stdout`, all output goes to standard error.
pub(crate) fn standard_streams(spare_stdout: bool) -> [BorrowedFd<'static>; 3] {
    [stdin(), if spare_stdout { stderr() } else { stdout() }, stderr()]
}

/// Reading the terminal from the background would stop this process.
pub(crate) fn may_read_input() -> bool {
    let stdin = stdin();
    !stdin.is_terminal() || termios::tcgetpgrp(stdin).is_ok_and(|group| group == rustix::process::getpgrp())
}

pub(crate) fn size_of(screen: BorrowedFd<'_>) -> Size {
    termios::tcgetwinsize(screen)
        .map_or(Size { rows: 24, columns: 80 }, |size| Size { rows: size.ws_row, columns: size.ws_col })
}

/// Until dropped, records terminating signals instead of dying of them. Also records terminal resizes.
pub(crate) struct Signals {
    stop: Arc<AtomicUsize>,
    resized: Arc<AtomicBool>,
    over: Arc<AtomicBool>,
}

impl Signals {
    pub fn watch(catch_stops: bool) -> io::Result<Self> {
        let signals = Self { stop: Arc::default(), resized: Arc::default(), over: Arc::default() };
        signal_hook::flag::register(SIGWINCH, Arc::clone(&signals.resized))?;
        for number in [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|_| catch_stops) {
            signal_hook::flag::register_conditional_default(number, Arc::clone(&signals.over))?;
            signal_hook::flag::register_usize(number, Arc::clone(&signals.stop), number.unsigned_abs() as usize)?;
        }
        Ok(signals)
    }

    pub fn stop(&self) -> Option<i32> {
        i32::try_from(self.stop.load(Relaxed)).ok().filter(|number| *number != 0)
    }

    pub fn take_resize(&self) -> bool {
        self.resized.swap(false, Relaxed)
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.over.store(true, Relaxed);
    }
}

/// Until dropped, passes keys to the sandbox's terminal unprocessed.
pub(crate) struct RawMode(Termios);

impl RawMode {
    pub fn enter() -> io::Result<Self> {
        let before = termios::tcgetattr(stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(stdin(), OptionalActions::Drain, &self.0);
    }
}

/// Blocking reads and writes on a stream of the caller's that may be non-blocking, as Node leaves its streams.
pub(crate) struct BlockingStream(pub File);

impl BlockingStream {
    pub fn of(stream: impl AsFd) -> io::Result<Self> {
        Ok(Self(stream.as_fd().try_clone_to_owned()?.into()))
    }

    fn retrying(
        &mut self,
        ready: PollFlags,
        mut attempt: impl FnMut(&mut File) -> io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            match attempt(&mut self.0) {
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                    _ = poll(&mut [PollFd::new(&self.0, ready)], None)
                }
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                done => return done,
            }
        }
    }
}

impl Read for BlockingStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retrying(PollFlags::IN, |file| file.read(buffer))
    }
}

impl Write for BlockingStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retrying(PollFlags::OUT, |file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Console {
    terminal: Option<Size>,
    outputs: [BlockingStream; 2],
    signals: Signals,
    resizes: Option<SyncSender<Input>>,
    _raw_mode: Option<RawMode>,
}

impl Console {
    /// The size of the terminal, if a command is to have one.
    pub fn terminal(spare_stdout: bool) -> Option<Size> {
        let [stdin, screen, _] = standard_streams(spare_stdout);
        (stdin.is_terminal() && screen.is_terminal() && may_read_input()).then(|| size_of(screen))
    }

    /// With `spare_stdout`, all output goes to standard error.
    pub fn open(spare_stdout: bool) -> Result<Self, Error> {
        let ([_, screen, stderr], terminal) = (standard_streams(spare_stdout), Self::terminal(spare_stdout));
        let open = || {
            let (outputs, signals) =
                ([BlockingStream::of(screen)?, BlockingStream::of(stderr)?], Signals::watch(true)?);
            let raw_mode = terminal.map(|_| RawMode::enter()).transpose()?;
            Ok::<_, io::Error>(Self { terminal, outputs, signals, resizes: None, _raw_mode: raw_mode })
        };
        open().doing("connect the standard streams")
    }

    /// The signal that told this process to stop.
    pub fn signal(&self) -> Option<i32> {
        self.signals.stop()
    }
}

impl Caller for Console {
    fn input(&mut self) -> Receiver<Input> {
        let (sender, receiver) = mpsc::sync_channel(4);
        self.resizes = self.terminal.map(|_| sender.clone());
        let over = Arc::clone(&self.signals.over);
        if let Some(mut stdin) = BlockingStream::of(stdin()).ok().filter(|_| may_read_input()) {
            let mut buffer = vec![0; 1 << 16];
            // Polls before reading, so that keys typed after the command's end are left for the next reader.
            let _ = thread::Builder::new().spawn(move || {
                while !over.load(Relaxed) {
                    if poll(&mut [PollFd::new(&stdin.0, PollFlags::IN)], Some(&crate::execute::TICK))
                        .is_ok_and(|ready| ready > 0)
                    {
                        let Ok(length @ 1..) = stdin.read(&mut buffer) else { return };
                        let Ok(()) = sender.send(Input::Bytes(buffer[..length].to_vec())) else { return };
                    }
                }
            });
        }
        receiver
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        self.outputs[usize::from(stream == Stream::Err)].write_all(bytes)
    }

    fn has_left(&self) -> bool {
        if let Some(resizes) = self.resizes.as_ref().filter(|_| self.signals.take_resize()) {
            let _ = resizes.try_send(Input::Resize(size_of(self.outputs[0].0.as_fd())));
        }
        self.signal().is_some()
    }
}
