//! The stage that stays outside the jail and its cgroup, where nothing inside can stop it.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitOptions, getegid, geteuid, kill_process, setsid, waitpid};

use crate::cgroup::Cgroup;
use crate::error::Step;
use crate::watchdog::Watchdog;
use crate::wire::{self, Event};
use crate::{Error, Exit, Plan, Primitive, init, sys};

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 25_000_000 };
const KILLED: i32 = 128 + libc::SIGKILL;

pub(crate) fn main() -> ! {
    sys::close_inherited_descriptors();
    // In a session of its own the keeper survives Ctrl-C and the end of the caller's process group, to clean up.
    let _ = setsid();
    let Ok(caller) = io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from) else { sys::exit(1) };
    let last = keep(&caller).map_or_else(Event::Failed, Event::Ended);
    let _ = wire::send(&caller, &last, &[]);
    sys::exit(0)
}

/// PID 1 of the jail. Dropping it returns once the jail is empty.
struct Init(Pid);

impl Drop for Init {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::KILL);
        let _ = rustix::io::retry_on_intr(|| waitpid(Some(self.0), WaitOptions::empty()));
    }
}

fn keep(caller: &UnixStream) -> Result<Exit, Error> {
    let (plan, stdio): (Plan, Vec<OwnedFd>) = wire::receive(caller).step(Primitive::Process, "read the plan")?;
    let cgroup = Cgroup::create(&plan.limits);
    let (inner, theirs) = UnixStream::pair().step(Primitive::Process, "make a socket pair")?;
    let owner = (geteuid(), getegid());
    let Some(pid) = sys::fork_into_namespaces().step(Primitive::Namespaces, "create namespaces")? else {
        drop(inner);
        init::main(&plan, stdio, &cgroup, owner, caller, &theirs)
    };
    let init = Init(pid);
    drop((stdio, theirs));

    let (event, mut fds) = wire::receive(&inner).map_err(|cause| match cgroup.limit_hit() {
        Some(_) => Error::new(Primitive::Process, "build the sandbox", "its limits are too low for that"),
        None => Error::new(Primitive::Process, "hear from the sandbox's first process", cause),
    })?;
    let enforcement = match event {
        Event::Ready(enforcement) if fds.len() >= 2 => enforcement,
        Event::Failed(error) => return Err(error),
        _ => return Err(Error::new(Primitive::Process, "start the sandbox", "it ended before it was ready")),
    };
    let shared: Vec<_> = fds[1..].iter().map(AsFd::as_fd).collect();
    wire::send(caller, &Event::Ready(enforcement), &shared).step(Primitive::Process, "report to proofbox")?;
    fds.truncate(2);
    let (scratch, proc) = (fds.remove(1), fds.remove(0));
    let mut watchdog = Watchdog::new(&plan, &cgroup, enforcement, proc, scratch);

    let (status, limit) = loop {
        let mut waiting = [PollFd::new(&inner, PollFlags::IN), PollFd::new(caller, PollFlags::IN)];
        let _ = poll(&mut waiting, Some(&TICK));
        if !waiting[0].revents().is_empty() {
            match wire::receive(&inner) {
                Ok((Event::Ended(exit), _)) => break (exit.status, None),
                Ok((Event::Failed(error), _)) => return Err(error),
                _ => break (KILLED, None),
            }
        }
        let asked = !waiting[1].revents().is_empty();
        if asked && wire::receive::<()>(caller).is_err() {
            break (KILLED, None);
        }
        if let Some(limit) = watchdog.exceeded() {
            break (KILLED, Some(limit));
        }
        if asked {
            let _ = wire::send(caller, &Event::Running, &[]);
        }
    };
    drop(init);
    Ok(Exit { status, limit: limit.or_else(|| watchdog.hit_on_the_way(status)) })
}
