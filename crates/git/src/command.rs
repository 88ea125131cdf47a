//! Runs git.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use proofbox_report::Oid;
use rustix::process::{Pid, Signal, kill_process};

use crate::Error;

pub(crate) struct Git {
    command: Command,
    input: Vec<u8>,
}

impl Git {
    pub fn new(prepare: impl FnOnce(&mut Command)) -> Self {
        let mut command = Command::new("git");
        prepare(&mut command);
        command.envs([
            ("LC_ALL", "C"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_NO_REPLACE_OBJECTS", "1"),
        ]);
        command.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.splitIndex=false"]);
        Self { command, input: Vec::new() }
    }

    /// Runs git in a bare repository of proofbox's own, with none of the user's variables or settings.
    pub fn isolated(git_dir: &Path) -> Self {
        Self::new(|git| {
            git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir(git_dir);
            git.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_ATTR_NOSYSTEM", "1")]);
            git.env("GIT_DIR", git_dir);
        })
    }

    /// The command ends only when the objects and refs that it wrote are on disk.
    pub fn durable(self) -> Self {
        self.args(["-c", "core.fsync=all"])
    }

    pub fn args<T: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = T>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Runs git in its own process group, so that a signal to proofbox's group does not reach it.
    pub fn apart(mut self) -> Self {
        self.command.process_group(0);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    pub fn spawn(&mut self) -> Result<Child, Error> {
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(|cause| {
            let remedy = if cause.kind() == io::ErrorKind::NotFound { "; install git 2.38 or later" } else { "" };
            Error::Machine(format!("cannot start git: {cause}{remedy}"))
        })
    }

    /// Returns the output, whatever the exit status.
    pub fn output(mut self) -> Result<Output, Error> {
        let mut child = self.spawn()?;
        let stdin = child.stdin.take().filter(|_| !self.input.is_empty());
        Ok(std::thread::scope(|scope| {
            stdin.map(|mut stdin| scope.spawn(move || stdin.write_all(&self.input)));
            child.wait_with_output()
        })?)
    }

    /// Like [`Git::output`] without input, but terminates git and returns `None` as soon as `is_over`.
    pub fn output_unless(mut self, is_over: &dyn Fn() -> bool) -> Result<Option<Output>, Error> {
        let (child, (sender, ended)) = (self.spawn()?, mpsc::channel());
        let pid = Pid::from_child(&child);
        // The thread is not joined, because a program that git started may keep its pipes open.
        std::thread::Builder::new().spawn(move || sender.send(child.wait_with_output()))?;
        loop {
            match ended.recv_timeout(Duration::from_millis(100)) {
                Ok(output) => return Ok(Some(output?)),
                Err(RecvTimeoutError::Timeout) if !is_over() => {}
                Err(_) => {
                    let _ = kill_process(pid, Signal::TERM);
                    return Ok(None);
                }
            }
        }
    }

    pub fn bytes(self) -> Result<Vec<u8>, Error> {
        succeeded(self.output()?)
    }

    /// Runs both, with this one's output as the other's input.
    pub fn pipe_into(mut self, mut next: Self) -> Result<(), Error> {
        let mut first = self.spawn()?;
        drop(first.stdin.take());
        let mut second = next.spawn()?;
        let pipe = first.stdout.take().zip(second.stdin.take());
        let (first, (_, second)) = both(
            || first.wait_with_output(),
            || both(|| pipe.map(|(mut from, mut to)| io::copy(&mut from, &mut to)), || second.wait_with_output()),
        );
        [second?, first?].into_iter().try_for_each(|done| succeeded(done).map(drop))
    }

    pub fn oid(self) -> Result<Oid, Error> {
        oid(&self.bytes()?)
    }

    /// The first line of the output, if git succeeds.
    pub fn answer(self) -> Result<Option<String>, Error> {
        let done = self.output()?;
        Ok(done
            .status
            .success()
            .then(|| String::from_utf8_lossy(&done.stdout).lines().next().unwrap_or_default().to_owned()))
    }
}

fn succeeded(done: Output) -> Result<Vec<u8>, Error> {
    if done.status.success() {
        Ok(done.stdout)
    } else {
        Err(Error::Machine(format!("git failed: {}", error_text(&done))))
    }
}

/// Runs two closures in parallel. Starting git takes longer than most queries, so independent ones overlap.
pub(crate) fn both<A: Send, B>(one: impl FnOnce() -> A + Send, other: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (one, other) = (scope.spawn(one), other());
        (one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), other)
    })
}

pub(crate) fn oid(bytes: &[u8]) -> Result<Oid, Error> {
    let text = String::from_utf8_lossy(bytes);
    Oid::parse(text.trim()).ok_or_else(|| Error::Machine(format!("git gave {text:?} in place of an object name")))
}

pub(crate) fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// The fields of output that was asked for with `-z`.
pub(crate) fn fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

/// Paths as the input of a command with `-z --stdin`.
pub(crate) fn listed<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect()
}

pub(crate) fn error_text(done: &Output) -> String {
    let text = String::from_utf8_lossy(&done.stderr);
    let lines = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("hint:")).take(6);
    lines
        .map(|line| line.trim_start_matches("fatal: ").trim_start_matches("error: ").trim())
        .collect::<Vec<_>>()
        .join("; ")
}

/// git rereads files that are as new as its index; a copy with a newer date would hide edits made in that moment.
pub(crate) fn copy_index(index: &Path, copy: &Path) -> io::Result<()> {
    let Ok(written) = index.metadata().and_then(|found| found.modified()) else { return Ok(()) };
    fs::copy(index, copy)?;
    File::open(copy)?.set_modified(written)
}
