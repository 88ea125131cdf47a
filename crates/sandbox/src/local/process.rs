//! A command on the host, in a session of its own. Its leader, a helper, kills the group when proofbox is gone.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::{Pid, Signal};
use rustix::pty::OpenptFlags;
use signal_hook::consts::{SIGINT, SIGQUIT};

use crate::live::{pipes, set_size};
use crate::{Control, Process, Size, Stream, helper_command, locked};

struct Group {
    id: Pid,
    leader: Mutex<Child>,
    terminal: Option<OwnedFd>,
}

pub(super) fn start(
    argv: impl Iterator<Item = OsString>,
    env: impl Iterator<Item = (OsString, OsString)>,
    cwd: &Path,
    size: Option<Size>,
) -> io::Result<Process> {
    let (mut inside, mut input, mut outputs) = pipes()?;
    let terminal = size.map(open_terminal).transpose()?;
    if let Some((outer, inner)) = &terminal {
        inside = [inner.try_clone()?, inner.try_clone()?, inner.try_clone()?];
        (input, outputs) = (outer.try_clone()?.into(), vec![(Stream::Out, outer.try_clone()?.into())]);
    }
    let [stdin, stdout, stderr] = inside;
    let mut leader = helper_command::command(helper_command::LOCAL_LEADER);
    leader.arg(std::process::id().to_string()).args(argv).env_clear().envs(env).current_dir(cwd);
    let leader = leader.stdin(stdin).stdout(stdout).stderr(stderr).spawn()?;
    let group =
        Group { id: Pid::from_child(&leader), leader: Mutex::new(leader), terminal: terminal.map(|(outer, _)| outer) };
    Ok(Process { input, outputs, control: Arc::new(group) })
}

fn open_terminal(size: Size) -> io::Result<(OwnedFd, OwnedFd)> {
    let outer = rustix::pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&outer, rustix::io::FdFlags::CLOEXEC)?;
    rustix::pty::grantpt(&outer).and_then(|()| rustix::pty::unlockpt(&outer))?;
    let name = rustix::pty::ptsname(&outer, Vec::new())?;
    let no_control = rustix::fs::OFlags::NOCTTY.bits().cast_signed();
    let inner =
        File::options().read(true).write(true).custom_flags(no_control).open(OsStr::from_bytes(name.as_bytes()))?;
    set_size(&inner, size);
    Ok((outer, inner.into()))
}

fn as_in_a_shell(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}

impl Control for Group {
    fn wait(&self) -> i32 {
        let status = locked(&self.leader).wait().map_or(137, as_in_a_shell);
        self.kill();
        status
    }

    fn kill(&self) {
        let _ = rustix::process::kill_process_group(self.id, Signal::KILL);
    }

    fn resize(&self, size: Size) {
        self.terminal.iter().for_each(|terminal| set_size(terminal, size));
    }
}

/// The entry point of the leader process. Its arguments are proofbox's process id and the command.
pub(crate) fn lead() -> ! {
    let mut arguments = std::env::args_os().skip(1);
    let parent = arguments.next().and_then(|id| Pid::from_raw(id.to_str()?.parse().ok()?));
    let (Ok(group), Some(program)) = (rustix::process::setsid(), arguments.next()) else { std::process::exit(125) };
    if io::stdin().is_terminal() {
        let _ = rustix::process::ioctl_tiocsctty(io::stdin());
    }
    // Ctrl-C and Ctrl-\ are meant for the command.
    [SIGINT, SIGQUIT].into_iter().for_each(|key| _ = signal_hook::flag::register(key, Arc::default()));
    std::thread::spawn(move || {
        while rustix::process::getppid() == parent {
            std::thread::sleep(Duration::from_millis(100));
        }
        let _ = rustix::process::kill_process_group(group, Signal::KILL);
    });
    std::process::exit(Command::new(&program).args(arguments).status().map_or_else(
        |cause| {
            eprintln!("proofbox: {}: {cause}", program.display());
            if cause.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
        },
        as_in_a_shell,
    ))
}
