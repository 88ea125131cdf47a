//! Commands in a container: the user's, which can be killed, and proofbox's own scripts.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use proofbox_report::{Limit, text};

use crate::live::{Env, pipes};
use crate::{Command, Context, Control, Error, Process, Size, locked};

/// No engine can kill a single command, so this variable marks all processes that a command started.
const MARK: &str = "PROOFBOX_COMMAND";
static STARTED: AtomicU64 = AtomicU64::new(0);

/// A running container. Dropping it ends it.
pub(crate) trait Contained: Send + Sync {
    /// The user that commands run as.
    fn owner(&self) -> u32;

    /// `env` is all that the command gets beside the image's own variables. `streams` are its input, output and errors.
    fn exec(&self, command: &Command, env: Env, streams: [File; 3]) -> Result<Box<dyn Execution>, Error>;

    /// Whether the engine ends a command's input as soon as its output or its errors are closed, as by `exec 2>&1`.
    fn ends_input_with_output(&self) -> bool {
        false
    }

    /// This method and the next two are as in [`crate::Live`].
    fn ended(&self) -> Option<Option<Limit>>;

    fn loss(&self) -> Option<Error> {
        None
    }

    fn end(&self);
}

pub(crate) trait Execution: Send + Sync {
    /// Returns the exit status, after all output has been passed on.
    fn wait(&self) -> i32;

    fn has_ended(&self) -> bool;

    fn resize(&self, size: Size);
}

pub(crate) struct Shell {
    pub container: Box<dyn Contained>,
    /// How often the limits on memory and on processes are known to have been hit.
    hits: Mutex<[u64; 2]>,
}

struct Running {
    shell: Arc<Shell>,
    execution: Box<dyn Execution>,
    number: u64,
    status: OnceLock<i32>,
}

impl Shell {
    pub fn new(container: impl Contained + 'static) -> Arc<Self> {
        Arc::new(Self { container: Box::new(container), hits: Mutex::default() })
    }

    pub fn start(self: &Arc<Self>, command: &Command, env: Env) -> Result<Process, Error> {
        let (number, mut env) = (STARTED.fetch_add(1, Relaxed), command.environment(env));
        env.insert(MARK.into(), format!("{number}.").into());
        let (inside, input, outputs) = pipes().doing("make a pipe")?;
        let execution = self.container.exec(command, env, inside.map(File::from))?;
        command.terminal.inspect(|size| execution.resize(*size));
        let running = Running { shell: Arc::clone(self), execution, number, status: OnceLock::new() };
        Ok(Process { input, outputs, control: Arc::new(running) })
    }

    /// Runs a script of proofbox's own, with the image's own `PATH`.
    pub fn script<T>(
        self: &Arc<Self>,
        script: &str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
        read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> Result<T, Error> {
        let command =
            Command { argv: ["/bin/sh", "-c", script].map(Into::into).into(), cwd: "/".into(), ..Command::default() };
        let Process { input, mut outputs, control } = self.start(&command, Env::new())?;
        let (complaints, answer) = (outputs.pop().map(|(_, file)| file), outputs.pop().map(|(_, file)| file));
        let (written, done, said) = std::thread::scope(|scope| {
            let writing = scope.spawn(move || write(&mut io::BufWriter::with_capacity(1 << 16, input)));
            let listening = scope.spawn(move || {
                let mut said = Vec::new();
                complaints.map(|file| file.take(1 << 16).read_to_end(&mut said));
                String::from_utf8_lossy(&said).into_owned()
            });
            let done = answer
                .ok_or_else(|| io::Error::other("it has no output"))
                .and_then(|file| read(&mut io::BufReader::new(file)));
            (writing.join().unwrap_or(Ok(())), done, listening.join().unwrap_or_default())
        });
        if control.wait() != 0 && (done.is_ok() || !said.is_empty()) {
            let message = format!("cannot move files to or from the container: {}", text::tail(&said, 3));
            return Err(Error::new(message, "use an image that has sh, cat, rm, find, xargs, stat and tar"));
        }
        written.and(done).doing("move files to or from the container")
    }

    /// The limit that was hit since the last call. Reads the cgroup counters, because engines report limits only for
    /// containers that have ended.
    fn newly_hit(self: &Arc<Self>) -> Option<Limit> {
        let script = "cd /sys/fs/cgroup; { grep -h '^oom_kill ' memory.events memory/memory.oom_control; cat pids.events pids/pids.events; } 2>/dev/null; exit 0";
        let text = self.script(script, |_| Ok(()), |out| io::read_to_string(out.take(1 << 16))).ok()?;
        let counts = ["oom_kill ", "max "]
            .map(|key| text.lines().find_map(|line| line.strip_prefix(key)?.parse().ok()).unwrap_or(0));
        let known = std::mem::replace(&mut *locked(&self.hits), counts);
        (counts[0] > known[0]).then_some(Limit::Memory).or((counts[1] > known[1]).then_some(Limit::Processes))
    }
}

impl Control for Running {
    fn wait(&self) -> i32 {
        *self.status.get_or_init(|| self.execution.wait())
    }

    /// Ends the whole container if the command removed its marker variable, or left no room to run the kill script.
    fn kill(&self) {
        let marked = format!("grep -l '{MARK}={}\\.' /proc/[0-9]*/environ", self.number);
        let script = format!("for round in 1 2 3; do kill -9 $({marked} | cut -d/ -f3); done 2>/dev/null; exit 0");
        let _ = self.shell.script(&script, |_| Ok(()), |_| Ok(()));
        let goes_on = |pause| (thread::sleep(Duration::from_millis(pause)), !self.execution.has_ended()).1;
        if [0, 50, 200, 750, 2000].into_iter().all(goes_on) {
            self.shell.container.end();
        }
    }

    fn resize(&self, size: Size) {
        self.execution.resize(size);
    }

    fn limit(&self) -> Option<Limit> {
        match self.status.get()? {
            0 => None,
            153 => Some(Limit::Disk),
            _ => self.shell.newly_hit(),
        }
    }
}
