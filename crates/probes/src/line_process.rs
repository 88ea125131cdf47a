//! A process in a sandbox that is written to, and read line by line.

use std::io::{BufRead, BufReader, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use crate::sandbox::{ProbeSandbox, Running, StepError, feeder};

/// A longer line comes in pieces.
const MAX_LINE_BYTES: u64 = 2 << 20;
const MAX_UNREAD_LINES: usize = 64;
/// Lines are read in bursts, because waking a reader for each can cost the process more than making them.
const READ_INTERVAL: Duration = Duration::from_micros(600);

/// Dropping it kills the process.
pub struct LineProcess {
    input: Sender<Vec<u8>>,
    lines: Receiver<String>,
    _running: Running,
}

impl LineProcess {
    /// Both output streams are read.
    pub fn start(sandbox: &ProbeSandbox, script: &str) -> Result<Self, StepError> {
        let (running, input, output) = sandbox.spawn(&format!("exec 2>&1\n{script}"), &[], None)?;
        let (sender, lines) = mpsc::sync_channel(MAX_UNREAD_LINES);
        std::thread::spawn(move || {
            let (mut output, mut line) = (BufReader::with_capacity(1 << 16, output), Vec::new());
            while output.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|length| length > 0)
                && sender.send(String::from_utf8_lossy(&line).into_owned()).is_ok()
            {
                line.clear();
                if output.buffer().is_empty() {
                    std::thread::sleep(READ_INTERVAL);
                }
            }
        });
        Ok(Self { input: feeder(input), lines, _running: running })
    }

    pub fn send(&self, text: String) {
        let _ = self.input.send(text.into());
    }

    /// With its line end.
    pub fn next_line(&self, time: Duration) -> Result<String, RecvTimeoutError> {
        self.lines.recv_timeout(time)
    }
}
