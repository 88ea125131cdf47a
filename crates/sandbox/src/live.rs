//! A running sandbox that takes commands, whichever back end made it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use proofbox_ecosystems::toolchains::all;
use proofbox_net::Egress;
use proofbox_report::{Isolation, Limit};
use serde::{Deserialize, Serialize};

use crate::Error;

pub(crate) type Env = BTreeMap<OsString, OsString>;

/// Dropping it ends every process inside.
pub trait Live: Send + Sync {
    fn spawn(&self, command: &Command) -> Result<Process, Error>;

    /// Connects to a port on the sandbox's loopback.
    fn connect(&self, port: u16) -> Result<Connection, Error>;

    /// Whether something accepts connections on that port.
    fn listens(&self, port: u16) -> bool {
        self.connect(port).is_ok()
    }

    /// Saves the sandbox's writes to the folder that keeps them.
    fn save(&self) -> Result<(), Error>;

    /// Whether a process may be running.
    fn is_busy(&self) -> bool;

    /// `None` while the sandbox runs; then the limit that ended it, if any.
    fn ended(&self) -> Option<Option<Limit>>;

    /// Why the sandbox was lost, if its commands were not at fault. Its results are then invalid.
    fn loss(&self) -> Option<Error> {
        None
    }

    /// Ends every process inside now, whoever else still holds the sandbox.
    fn end(&self);

    /// What was opened in the watched folders, if the back end can tell. It can be taken once.
    fn take_opened(&self) -> Option<BTreeSet<PathBuf>> {
        None
    }

    fn egress(&self) -> Option<&Egress>;

    fn isolation(&self) -> Isolation;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Command {
    pub argv: Vec<OsString>,
    pub cwd: PathBuf,
    /// Added to the back end's own variables.
    pub env: Vec<(OsString, OsString)>,
    /// Folders put in front of `PATH`.
    pub path: Vec<String>,
    /// If given, all three streams are a terminal.
    pub terminal: Option<Size>,
}

impl Command {
    /// The whole environment, given the back end's own.
    pub(crate) fn environment(&self, mut env: Env) -> Env {
        if let Some(path) = env.get_mut(OsStr::new("PATH")) {
            let first: String = self.path.iter().map(|folder| format!("{folder}:")).collect();
            *path = [first.as_ref(), path.as_os_str()].into_iter().collect();
        }
        for (name, value) in &self.env {
            // Test reporters attach through these variables, and must not replace the image's or the operator's values.
            let attaches = value.to_str().is_some_and(|value| value.contains("/proofbox/"));
            let variable = all(|toolchain| toolchain.reporter_variables).find(|variable| name == variable.name);
            let joined = match variable.zip(env.get(name).filter(|theirs| attaches && !theirs.is_empty())) {
                Some((variable, theirs)) => {
                    let values = if variable.goes_first { [&**value, theirs] } else { [&**theirs, value] };
                    values.join(OsStr::new(variable.separator))
                }
                None => value.clone(),
            };
            env.insert(name.clone(), joined);
        }
        env
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Size {
    pub rows: u16,
    pub columns: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

type Outputs = Vec<(Stream, File)>;

pub struct Process {
    pub input: File,
    pub outputs: Outputs,
    pub control: Arc<dyn Control>,
}

pub trait Control: Send + Sync {
    /// The status as a shell reports it. All of the command's own output is readable by then.
    fn wait(&self) -> i32;

    /// Kills the command and all that it started.
    fn kill(&self);

    fn resize(&self, size: Size);

    /// The limit that the command hit, if the sandbox survived that.
    fn limit(&self) -> Option<Limit> {
        None
    }
}

pub struct Connection {
    pub from: File,
    pub to: File,
}

/// The streams of a command without a terminal: the three that it gets, and the ends that are kept.
pub(crate) fn pipes() -> io::Result<([OwnedFd; 3], File, Outputs)> {
    let [(in_read, in_write), (out_read, out_write), (err_read, err_write)] = [io::pipe()?, io::pipe()?, io::pipe()?];
    let file = |end: io::PipeReader| File::from(OwnedFd::from(end));
    let outputs = vec![(Stream::Out, file(out_read)), (Stream::Err, file(err_read))];
    Ok(([in_read.into(), out_write.into(), err_write.into()], OwnedFd::from(in_write).into(), outputs))
}

pub(crate) fn set_size(terminal: impl AsFd, size: Size) {
    let size = rustix::termios::Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 };
    let _ = rustix::termios::tcsetwinsize(terminal, size);
}

/// Saves repeatedly, using about a tenth of the time, until the sender is dropped. On back ends that work on a copy,
/// this bounds what is lost if proofbox is killed.
pub fn keep_saving(live: &dyn Live, over: &Receiver<()>) {
    let mut pause = Duration::from_secs(1);
    while over.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let began = Instant::now();
        let _ = live.save();
        pause = (began.elapsed() * 10).max(Duration::from_secs(1));
    }
}
