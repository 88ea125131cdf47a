//! The stage that is PID 1 of the jail.

use std::fs;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::process::{DumpableBehavior, Gid, Pid, Signal, Uid, WaitOptions};
use rustix::pty::OpenptFlags;
use rustix::termios::Winsize;

use crate::cgroup::Cgroup;
use crate::error::Step;
use crate::wire::{self, Event};
use crate::{Error, Exit, GID, Plan, Primitive, Terminal, UID, confine, network, root, sys};

pub(crate) fn main(
    plan: &Plan,
    stdio: Vec<OwnedFd>,
    cgroup: &Cgroup,
    owner: (Uid, Gid),
    caller: &UnixStream,
    keeper: &UnixStream,
) -> ! {
    // Should the keeper die before this line, the report of readiness fails and the command never starts.
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
    sys::close_in_forked_child(caller.as_fd());
    let last = build(plan, stdio, cgroup, owner, keeper)
        .and_then(|()| run(plan))
        .map_or_else(Event::Failed, |status| Event::Ended(Exit { status, limit: None }));
    let _ = wire::send(keeper, &last, &[]);
    sys::exit(0)
}

fn build(
    plan: &Plan,
    stdio: Vec<OwnedFd>,
    cgroup: &Cgroup,
    owner: (Uid, Gid),
    keeper: &UnixStream,
) -> Result<(), Error> {
    let mut enforcement = cgroup.join();
    map_owner(owner).step(Primitive::Namespaces, "map the user into the namespace")?;
    // Keeps this process's memory and descriptors from the command, which runs as the same user.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).step(Primitive::Process, "protect PID 1")?;
    rustix::system::sethostname(plan.hostname.as_bytes()).step(Primitive::Namespaces, "set the host name")?;
    rustix::process::umask(Mode::from_raw_mode(0o022));
    let listeners = network::set_up(plan)?;
    let scratch = root::build(plan)?;
    let proc = rustix::fs::open("/proc", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
        .step(Primitive::Proc, "open /proc")?;
    let terminal = plan.terminal.map(open_terminal).transpose().step(Primitive::Terminal, "open a terminal")?;

    for (number, stream) in stdio.into_iter().enumerate() {
        let on_terminal = plan.terminal.is_some_and(|terminal| terminal.streams[number]);
        let fd = terminal.as_ref().filter(|_| on_terminal).map_or(stream.as_fd(), |(_, inside)| inside.as_fd());
        let done = match number {
            0 => rustix::stdio::dup2_stdin(fd),
            1 => rustix::stdio::dup2_stdout(fd),
            _ => rustix::stdio::dup2_stderr(fd),
        };
        done.step(Primitive::Process, "connect the standard streams")?;
    }
    enforcement.landlock_abi = confine::apply(plan)?;

    let mut shared = vec![proc.as_fd(), scratch.as_fd()];
    shared.extend(terminal.iter().map(|(outside, _)| outside.as_fd()));
    shared.extend(listeners.iter().map(AsFd::as_fd));
    wire::send(keeper, &Event::Ready(enforcement), &shared).step(Primitive::Process, "report to the keeper")
}

fn map_owner((uid, gid): (Uid, Gid)) -> io::Result<()> {
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{UID} {} 1", uid.as_raw()))?;
    fs::write("/proc/self/gid_map", format!("{GID} {} 1", gid.as_raw()))
}

/// The controlling and the inner side of a new terminal.
fn open_terminal(terminal: Terminal) -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let outside = rustix::pty::openpt(flags)?;
    rustix::pty::unlockpt(&outside)?;
    let size = Winsize { ws_row: terminal.rows, ws_col: terminal.columns, ws_xpixel: 0, ws_ypixel: 0 };
    rustix::termios::tcsetwinsize(&outside, size)?;
    let inside = rustix::pty::ioctl_tiocgptpeer(&outside, flags)?;
    Ok((outside, inside))
}

/// Runs the command and reaps orphans until it ends.
fn run(plan: &Plan) -> Result<i32, Error> {
    let Some((program, arguments)) = plan.argv.split_first() else {
        return Err(Error::new(Primitive::Process, "start the command", "it is empty"));
    };
    std::env::set_current_dir(&plan.cwd).step(Primitive::Process, &format!("enter {}", plan.cwd.display()))?;
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(plan.env.iter().map(|(name, value)| (name, value)));
    let controlling = plan.terminal.and_then(|terminal| terminal.streams.iter().position(|&on| on));
    let new_session = move || {
        rustix::process::setsid()?;
        if let Some(number) = controlling {
            let streams = [rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()];
            rustix::process::ioctl_tiocsctty(streams[number])?;
        }
        Ok(())
    };
    // SAFETY: this process has one thread, and the closure makes two system calls without allocating.
    let child = match unsafe { command.pre_exec(new_session) }.spawn() {
        Ok(child) => Pid::from_child(&child),
        Err(cause) => {
            let missing = cause.kind() == io::ErrorKind::NotFound;
            let why = if missing { "not found in the sandbox".to_owned() } else { cause.to_string() };
            let _ = writeln!(io::stderr(), "proofbox: {}: {why}", program.display());
            return Ok(if missing { 127 } else { 126 });
        }
    };
    loop {
        let ended = rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()))
            .step(Primitive::Process, "wait for the command")?;
        if let Some((_, status)) = ended.filter(|(pid, _)| *pid == child) {
            return Ok(status.exit_status().unwrap_or_else(|| 128 + status.terminating_signal().unwrap_or(0)));
        }
    }
}
