//! Keeps a copy of what goes into a command, and of what comes out.

use std::io;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, PoisonError};

use proofbox_sandbox::{Caller, Input, Output, Stream};

const MAX_INPUT_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Tee {
    /// `None` if the input was not captured completely.
    pub input: Arc<Mutex<Option<Vec<u8>>>>,
    pub outputs: [Output; 2],
}

pub(super) struct Teeing<'a> {
    pub caller: &'a mut dyn Caller,
    pub tee: Tee,
}

impl Caller for Teeing<'_> {
    fn input(&mut self) -> Receiver<Input> {
        let (given, (sender, receiver), kept) =
            (self.caller.input(), mpsc::sync_channel(0), Arc::clone(&self.tee.input));
        std::thread::spawn(move || {
            given.into_iter().try_for_each(|piece| {
                let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
                if let (Input::Bytes(bytes), Some(all)) = (&piece, kept.as_mut()) {
                    all.extend(bytes);
                    kept.take_if(|all| all.len() > MAX_INPUT_BYTES);
                }
                drop(kept);
                sender.send(piece)
            })
        });
        receiver
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        self.tee.outputs[usize::from(stream == Stream::Err)].push(bytes);
        self.caller.output(stream, bytes)
    }

    fn has_left(&self) -> bool {
        self.caller.has_left()
    }
}
