//! Where the output of a box's commands goes: to a client, or to the log.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::wire::{self, Note, Reply};
use crate::execute::Source;
use crate::{Caller, Input, Stream, locked};

const MAX_LOG_BYTES: u64 = 8 << 20;

pub(super) struct Log(Mutex<PathBuf>);

impl Log {
    pub fn new(folder: &Path) -> Self {
        Self(Mutex::new(folder.join(wire::LOG)))
    }

    pub fn write(&self, bytes: &[u8]) {
        let file = locked(&self.0);
        if file.metadata().is_ok_and(|found| found.len() > MAX_LOG_BYTES) {
            let _ = fs::read(&*file).and_then(|old| fs::write(&*file, &old[old.len() / 2..]));
        }
        let _ = File::options().append(true).create(true).open(&*file).and_then(|mut log| log.write_all(bytes));
    }

    /// Copies an output into the log. A server that a command left running would get SIGPIPE if nobody read it.
    pub fn drain(&self, mut source: Source) {
        while let Some(bytes) = source.read() {
            self.write(&bytes);
        }
    }
}

pub(super) struct Detached<'a> {
    log: &'a Log,
    /// The client waits for a moment, so that it learns of a command that cannot start.
    client: Cell<Option<&'a UnixStream>>,
}

impl<'a> Detached<'a> {
    pub fn new(log: &'a Log, client: &'a UnixStream) -> Self {
        Self { log, client: Cell::new(Some(client)) }
    }
}

impl Caller for Detached<'_> {
    fn output(&mut self, _: Stream, bytes: &[u8]) -> io::Result<()> {
        self.log.write(bytes);
        Ok(())
    }

    fn is_overdue(&self, taken: Duration) -> bool {
        if taken > Duration::from_millis(200) {
            self.client.take().map(|client| wire::send(client, &Reply::Ended(Box::default())));
        }
        false
    }
}

pub(super) struct Remote<'a> {
    client: &'a UnixStream,
    kill: Arc<AtomicBool>,
}

impl<'a> Remote<'a> {
    pub fn new(client: &'a UnixStream) -> Self {
        Self { client, kill: Arc::default() }
    }
}

impl Caller for Remote<'_> {
    fn input(&mut self) -> Receiver<Input> {
        let ((sender, receiver), kill) = (mpsc::sync_channel(4), Arc::clone(&self.kill));
        let listen = move |client: UnixStream| {
            let mut sender = Some(sender);
            while let Ok((kind, bytes)) = wire::receive_frame(&client) {
                let input = match (kind, serde_json::from_slice(if kind == wire::MESSAGE { &bytes } else { &[] })) {
                    (wire::DATA, _) => Input::Bytes(bytes),
                    (_, Ok(Note::Resize(size))) => Input::Resize(size),
                    _ => {
                        sender = None;
                        continue;
                    }
                };
                sender.as_ref().map(|sender| sender.send(input));
            }
            kill.store(true, Relaxed);
        };
        let _ = self.client.try_clone().and_then(|client| thread::Builder::new().spawn(move || listen(client)));
        receiver
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        wire::send_frame(self.client, if stream == Stream::Out { wire::DATA } else { wire::ERRORS }, bytes)
    }

    /// Also polls the socket, because the reading thread may be blocked on input that the command does not read.
    fn has_left(&self) -> bool {
        let mut client = [PollFd::new(self.client, PollFlags::empty())];
        self.kill.load(Relaxed) || poll(&mut client, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
    }
}
