//! One command in a container, with pipes in place of the engine's stream.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use bollard::container::LogOutput;
use bollard::exec::{StartExecOptions, StartExecResults};
use bollard::models::ExecConfig;
use bollard::query_parameters::ResizeExecOptions;
use futures_util::StreamExt;
use proofbox_model::Limit;
use tokio::io::AsyncWriteExt;

use super::container::{Container, UID};
use super::engine::failed;
use crate::live::{Env, pipes};
use crate::{Command, Context, Control, Error, Process, Size, locked};

/// The engine cannot kill a command. This variable marks all that one has started.
const MARK: &str = "PROOFBOX_COMMAND";
static STARTED: AtomicU64 = AtomicU64::new(0);

struct Running {
    container: Arc<Container>,
    id: String,
    number: u64,
    relay: Mutex<Option<JoinHandle<()>>>,
    status: OnceLock<i32>,
}

pub(super) fn start(container: &Arc<Container>, command: &Command, env: Env) -> Result<Process, Error> {
    let (engine, number, tty) = (&container.engine, STARTED.fetch_add(1, Relaxed), command.terminal.is_some());
    let env =
        command.environment(env).into_iter().map(|(name, value)| format!("{}={}", name.display(), value.display()));
    // Through a shell, a program that is missing has the usual status and message.
    let shell =
        ["/bin/sh", "-c", r#"cd "$1" || exit 125; shift; exec "$@""#, "proofbox", &command.cwd.to_string_lossy()]
            .map(str::to_owned);
    let config = ExecConfig {
        cmd: Some(
            shell.into_iter().chain(command.argv.iter().map(|word| word.to_string_lossy().into_owned())).collect(),
        ),
        env: Some(env.chain([format!("{MARK}={number}.")]).collect()),
        user: Some(format!("{UID}:{UID}")),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        tty: Some(tty),
        // The default, Ctrl-P Ctrl-Q, would swallow a key that shells use.
        detach_keys: tty.then(|| "ctrl-^,ctrl-],ctrl-^".into()),
        ..ExecConfig::default()
    };
    let id = engine.wait(engine.api.create_exec(&container.id, config)).map_err(failed("start a command"))?.id;
    let options = StartExecOptions { detach: false, tty, output_capacity: Some(1 << 16) };
    let StartExecResults::Attached { output: mut from, input: mut to } =
        engine.wait(engine.api.start_exec(&id, Some(options))).map_err(failed("start a command"))?
    else {
        return Err(Error::new("the container engine gave no streams", "run `proofbox doctor --mode docker`"));
    };

    let (inside, input, outputs) = pipes().doing("make a pipe")?;
    let [mut stdin, mut stdout, mut stderr] = inside.map(File::from);
    let (feeder, reader) = (engine.clone(), engine.clone());
    let feed = move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = stdin.read(&mut buffer) {
            if feeder.wait(async { to.write_all(&buffer[..length]).await.and(to.flush().await) }).is_err() {
                return;
            }
        }
        // On a terminal, the engine would take this for the end of the output too.
        if !tty {
            let _ = feeder.wait(to.shutdown());
        }
    };
    let relay = move || {
        while let Some(Ok(piece)) = reader.wait(from.next()) {
            let to = if matches!(piece, LogOutput::StdErr { .. }) { &mut stderr } else { &mut stdout };
            if to.write_all(piece.as_ref()).is_err() {
                return;
            }
        }
    };
    let relay =
        thread::Builder::new().spawn(feed).and_then(|_| thread::Builder::new().spawn(relay)).doing("start a thread")?;
    let running = Running {
        container: Arc::clone(container),
        id,
        number,
        relay: Mutex::new(Some(relay)),
        status: OnceLock::new(),
    };
    command.terminal.inspect(|size| running.resize(*size));
    Ok(Process { input, outputs, control: Arc::new(running) })
}

impl Running {
    /// `Some(None)` if the engine no longer knows the command.
    fn ended(&self) -> Option<Option<i64>> {
        let engine = &self.container.engine;
        engine
            .wait(engine.api.inspect_exec(&self.id))
            .map_or(Some(None), |found| (found.running != Some(true)).then_some(found.exit_code))
    }
}

impl Control for Running {
    fn wait(&self) -> i32 {
        *self.status.get_or_init(|| {
            locked(&self.relay).take().map(JoinHandle::join);
            loop {
                if let Some(status) = self.ended() {
                    return status.and_then(|status| status.try_into().ok()).unwrap_or(137);
                }
                thread::sleep(Duration::from_millis(20));
            }
        })
    }

    /// A command that has shed its mark, or leaves no room for another, takes the container with it.
    fn kill(&self) {
        let marked = format!("grep -l '{MARK}={}\\.' /proc/[0-9]*/environ", self.number);
        let script = format!("for round in 1 2 3; do kill -9 $({marked} | cut -d/ -f3); done 2>/dev/null; exit 0");
        let _ = self.container.script(&script, |_| Ok(()), |_| Ok(()));
        let goes_on = |pause| (thread::sleep(Duration::from_millis(pause)), self.ended().is_none()).1;
        if [0, 50, 200, 750, 2000].into_iter().all(goes_on) {
            self.container.end();
        }
    }

    fn resize(&self, size: Size) {
        let engine = &self.container.engine;
        let _ = engine
            .wait(engine.api.resize_exec(&self.id, ResizeExecOptions { h: size.rows.into(), w: size.columns.into() }));
    }

    fn limit(&self) -> Option<Limit> {
        match self.status.get()? {
            0 => None,
            153 => Some(Limit::Disk),
            _ => self.container.newly_hit(),
        }
    }
}
