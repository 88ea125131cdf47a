//! The code that runs as PID 1 of the jail.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::{fs, io};

use rustix::fs::{Mode, OFlags};
use rustix::process::{DumpableBehavior, Gid, Signal, Uid, WaitOptions};

use crate::cgroup::Joining;
use crate::cores::Cores;
use crate::error::Step;
use crate::wire::{self, Event};
use crate::{Command, Error, Exit, GID, Op, Plan, Primitive, UID, command, confine, network, root, serve, sys, watch};

pub(crate) fn main(early_ops: fn() -> Vec<Op>, cores: Cores, owner: (Uid, Gid), keeper: &UnixStream) -> ! {
    // Should the keeper die before this line, no plan arrives and the command never starts.
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
    let last = build(early_ops, cores, owner, keeper)
        .and_then(|(plan, command_socket)| match (&plan.command, command_socket) {
            (Some(command), _) => run(command),
            (None, command_socket) => Ok(command_socket.map_or(0, |command_socket| serve::main(&command_socket))),
        })
        .map_or_else(Event::Failed, |status| Event::Ended(Exit { status, limit: None }));
    empty_the_jail();
    let _ = wire::send(keeper, &last, &[]);
    sys::exit(0)
}

/// Kills and reaps all other processes. The kernel would do that when PID 1 exits, but would report the exit only after
/// unmounting everything.
fn empty_the_jail() {
    sys::kill_all_in_the_jail();
    while rustix::io::retry_on_intr(sys::reap_any).is_ok() {}
    sys::close_standard_streams();
}

/// Returns the plan, and PID 1's end of the command socket if the plan has no command.
fn build(
    early_ops: fn() -> Vec<Op>,
    cores: Cores,
    owner: (Uid, Gid),
    keeper: &UnixStream,
) -> Result<(Plan, Option<UnixStream>), Error> {
    map_owner(owner).step(Primitive::Namespaces, "map the user into the namespace")?;
    // Hides this process's memory and descriptors from the command, which runs as the same user.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).step(Primitive::Process, "protect PID 1")?;
    rustix::process::umask(Mode::from_raw_mode(0o022));
    network::raise_loopback()?;
    let (scratch, early_ops) = (root::create_empty()?, early_ops());
    root::add(&early_ops)?;
    confine::bound().step(Primitive::Namespaces, "drop capabilities")?;

    let ((mut plan, joining), stdio): ((Plan, Joining), Vec<OwnedFd>) =
        wire::receive(keeper).step(Primitive::Process, "read the plan")?;
    let mut enforcement = joining.finish();
    rustix::system::sethostname(plan.hostname.as_bytes()).step(Primitive::Namespaces, "set the host name")?;
    root::bound_scratch(plan.limits.disk)?;
    root::add(&plan.ops)?;
    root::enter()?;
    plan.ops.splice(..0, early_ops);
    let listeners = network::listen(&plan)?;
    let watch = watch::start(&plan.watched);
    cores.release();
    let proc = rustix::fs::open("/proc", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
        .step(Primitive::Proc, "open /proc")?;
    let terminal = command::connect(plan.command.as_ref().and_then(|command| command.terminal), stdio)?;
    let command_socket = plan
        .command
        .is_none()
        .then(UnixStream::pair)
        .transpose()
        .step(Primitive::Process, "make the socket for commands")?;
    enforcement.landlock_abi = confine::apply(&plan, enforcement.pids_cgroup)?;

    let mut shared = vec![proc.as_fd(), scratch.as_fd()];
    shared.extend(terminal.iter().map(AsFd::as_fd));
    shared.extend(command_socket.iter().map(|(outside, _)| outside.as_fd()));
    shared.extend(listeners.iter().map(AsFd::as_fd));
    shared.extend(watch.iter().map(|watch| watch.events.as_fd()));
    let ready = Event::Ready(enforcement, watch.as_ref().map(|watch| watch.descriptors.clone()));
    wire::send(keeper, &ready, &shared).step(Primitive::Process, "report to the keeper")?;
    Ok((plan, command_socket.map(|(_, inside)| inside)))
}

fn map_owner((uid, gid): (Uid, Gid)) -> io::Result<()> {
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{UID} {} 1", uid.as_raw()))?;
    fs::write("/proc/self/gid_map", format!("{GID} {} 1", gid.as_raw()))
}

/// Runs the command and reaps orphans until it ends.
fn run(command: &Command) -> Result<i32, Error> {
    let child = match command::start(command)? {
        Ok(child) => child,
        Err(status) => return Ok(status),
    };
    loop {
        let reaped = command::reap(child, WaitOptions::empty()).step(Primitive::Process, "wait for the command")?;
        if let Some(status) = reaped.flatten() {
            return Ok(status);
        }
    }
}
