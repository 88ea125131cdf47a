//! One command in a container, with pipes in place of the engine's stream.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::Mutex;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use bollard::container::LogOutput;
use bollard::exec::{StartExecOptions, StartExecResults};
use bollard::models::ExecConfig;
use bollard::query_parameters::ResizeExecOptions;
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;

use super::engine::{Engine, failed};
use crate::container::Execution;
use crate::docker::engine::UID;
use crate::live::Env;
use crate::{Command, Context, Error, Size, locked};

struct Running {
    engine: Engine,
    id: String,
    relay: Mutex<Option<JoinHandle<()>>>,
}

pub(super) fn start(
    engine: &Engine,
    container: &str,
    command: &Command,
    env: Env,
    max_file_size: u64,
    [mut stdin, mut stdout, mut stderr]: [File; 3],
) -> Result<Box<dyn Execution>, Error> {
    let tty = command.terminal.is_some();
    let env = env.into_iter().map(|(name, value)| format!("{}={}", name.display(), value.display()));
    // Starting through a shell gives a missing program the usual status and message. The shell also sets the limits on
    // files, which older rootless Podman would silently ignore.
    let blocks = max_file_size.min(i64::MAX as u64 / 2).div_ceil(512);
    let script = format!(r#"ulimit -c 0 && ulimit -f {blocks} && cd "$1" || exit 125; shift; exec "$@""#);
    let shell = ["/bin/sh", "-c", &script, "proofbox", &command.cwd.to_string_lossy()].map(str::to_owned);
    let config = ExecConfig {
        cmd: Some(
            shell.into_iter().chain(command.argv.iter().map(|word| word.to_string_lossy().into_owned())).collect(),
        ),
        env: Some(env.collect()),
        user: Some(format!("{UID}:{UID}")),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        tty: Some(tty),
        // The default, Ctrl-P Ctrl-Q, would swallow a key that shells use.
        detach_keys: tty.then(|| "ctrl-^,ctrl-],ctrl-^".into()),
        ..ExecConfig::default()
    };
    let id = engine.wait(engine.api.create_exec(container, config)).map_err(failed("start a command"))?.id;
    let options = StartExecOptions { detach: false, tty, output_capacity: Some(1 << 16) };
    let StartExecResults::Attached { output: mut from, input: mut to } =
        engine.wait(engine.api.start_exec(&id, Some(options))).map_err(failed("start a command"))?
    else {
        return Err(Error::new("the container engine gave no streams", "run `proofbox doctor --mode docker`"));
    };

    let (feeder, reader) = (engine.clone(), engine.clone());
    let feed = move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = stdin.read(&mut buffer) {
            if feeder.wait(async { to.write_all(&buffer[..length]).await.and(to.flush().await) }).is_err() {
                return;
            }
        }
        // On a terminal, the engine would close the output too.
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
    Ok(Box::new(Running { engine: engine.clone(), id, relay: Mutex::new(Some(relay)) }))
}

impl Running {
    /// `Some(None)` if the engine no longer knows the command.
    fn ended(&self) -> Option<Option<i64>> {
        let found = self.engine.wait(self.engine.api.inspect_exec(&self.id));
        found.map_or(Some(None), |found| (found.running != Some(true)).then_some(found.exit_code))
    }
}

impl Execution for Running {
    fn wait(&self) -> i32 {
        locked(&self.relay).take().map(JoinHandle::join);
        loop {
            if let Some(status) = self.ended() {
                return status.and_then(|status| status.try_into().ok()).unwrap_or(137);
            }
            thread::sleep(Duration::from_millis(20));
        }
    }

    fn has_ended(&self) -> bool {
        self.ended().is_some()
    }

    fn resize(&self, size: Size) {
        let size = ResizeExecOptions { h: size.rows.into(), w: size.columns.into() };
        let _ = self.engine.wait(self.engine.api.resize_exec(&self.id, size));
    }
}
