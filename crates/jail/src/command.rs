//! Starts a command from a process of the jail's own, which leads its session.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, WaitOptions};
use rustix::pty::OpenptFlags;
use rustix::termios::Winsize;

use crate::error::Step;
use crate::{Command, Error, Primitive, Terminal, sys};

fn controlling(terminal: Option<Terminal>) -> Option<BorrowedFd<'static>> {
    let streams = [rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()];
    terminal?.streams.iter().position(|&on| on).map(|number| streams[number])
}

/// Starts a session with these standard streams, and returns the master side of its terminal.
pub(crate) fn connect(wanted: Option<Terminal>, stdio: Vec<OwnedFd>) -> Result<Option<OwnedFd>, Error> {
    let terminal = wanted.map(open_terminal).transpose().step(Primitive::Terminal, "open a terminal")?;
    for (number, stream) in stdio.into_iter().enumerate().take(3) {
        let on_terminal = wanted.is_some_and(|terminal| terminal.streams[number]);
        let fd = terminal.as_ref().filter(|_| on_terminal).map_or(stream.as_fd(), |(_, inside)| inside.as_fd());
        let done = match number {
            0 => rustix::stdio::dup2_stdin(fd),
            1 => rustix::stdio::dup2_stdout(fd),
            _ => rustix::stdio::dup2_stderr(fd),
        };
        done.step(Primitive::Process, "connect the standard streams")?;
    }
    rustix::process::setsid().step(Primitive::Process, "start a session")?;
    controlling(wanted)
        .map(rustix::process::ioctl_tiocsctty)
        .transpose()
        .step(Primitive::Terminal, "take the terminal")?;
    Ok(terminal.map(|(outside, _)| outside))
}

/// The master and the slave side of a new terminal.
fn open_terminal(terminal: Terminal) -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let outside = rustix::pty::openpt(flags)?;
    rustix::pty::unlockpt(&outside)?;
    let size = Winsize { ws_row: terminal.rows, ws_col: terminal.columns, ws_xpixel: 0, ws_ypixel: 0 };
    rustix::termios::tcsetwinsize(&outside, size)?;
    let inside = rustix::pty::ioctl_tiocgptpeer(&outside, flags)?;
    Ok((outside, inside))
}

/// The command gets its own process group, and the terminal. If it cannot start, returns the status that a shell would.
pub(crate) fn start(command: &Command) -> Result<Result<Pid, i32>, Error> {
    let Some((program, arguments)) = command.argv.split_first() else {
        return Err(Error::new(Primitive::Process, "start the command", "it is empty"));
    };
    if let Err(cause) = std::env::set_current_dir(&command.cwd) {
        let _ = writeln!(
            io::stderr(),
            "proofbox: cannot enter {}: {cause}; run this from another folder",
            command.cwd.display()
        );
        return Ok(Err(125));
    }
    let spawn = |path: &OsStr| {
        let mut child = std::process::Command::new(path);
        child.arg0(program).args(arguments).process_group(0);
        child.env_clear().envs(command.env.iter().map(|(name, value)| (name, value)));
        if let Some(terminal) = controlling(command.terminal) {
            sys::ignore_terminal_stops(true);
            let take_terminal = move || {
                rustix::termios::tcsetpgrp(terminal, rustix::process::getpid())?;
                sys::ignore_terminal_stops(false);
                Ok(())
            };
            // SAFETY: this process has one thread, and the closure makes three system calls without allocating.
            unsafe { child.pre_exec(take_terminal) };
        }
        child.spawn()
    };
    // Only a program given by path starts without a fork. If that fails, the bare name decides, as in a shell.
    let child =
        on_path(command, program).and_then(|path| spawn(path.as_os_str()).ok()).map_or_else(|| spawn(program), Ok);
    Ok(child.map(|child| Pid::from_child(&child)).map_err(|cause| {
        let missing = cause.kind() == io::ErrorKind::NotFound;
        let why = if missing { "not found in the sandbox".to_owned() } else { cause.to_string() };
        let _ = writeln!(io::stderr(), "proofbox: {}: {why}", program.display());
        if missing { 127 } else { 126 }
    }))
}

fn on_path(command: &Command, program: &OsStr) -> Option<PathBuf> {
    let (_, path) =
        command.env.iter().rfind(|(name, _)| name == "PATH" && !program.as_encoded_bytes().contains(&b'/'))?;
    std::env::split_paths(path).map(|folder| folder.join(program)).find(|file| file.is_file())
}

/// A session's end sends SIGHUP to the terminal's foreground group. This spares what the command left running.
pub(crate) fn take_terminal_back(command: &Command) {
    controlling(command.terminal).map(|terminal| rustix::termios::tcsetpgrp(terminal, rustix::process::getpid()));
}

/// Reaps one child. `None` if no child has ended; otherwise the command's status, if that child was the command.
pub(crate) fn reap(command: Pid, options: WaitOptions) -> rustix::io::Result<Option<Option<i32>>> {
    let Some((pid, status)) = rustix::io::retry_on_intr(|| rustix::process::wait(options | WaitOptions::UNTRACED))?
    else {
        return Ok(None);
    };
    if pid == command && status.stopped() {
        // After Ctrl-Z, there is no shell that could resume the command.
        let _ = rustix::process::kill_process_group(command, Signal::CONT);
    }
    let as_in_a_shell = status.exit_status().unwrap_or_else(|| 128 + status.terminating_signal().unwrap_or(0));
    Ok(Some((pid == command && !status.stopped()).then_some(as_in_a_shell)))
}
