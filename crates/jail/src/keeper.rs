//! The keeper: the process that stays outside the jail and its cgroup, where nothing inside can stop it.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitOptions, getegid, geteuid, kill_process, setsid, waitpid};

use crate::cgroup::{Cgroup, Joining};
use crate::cores::Cores;
use crate::error::Step;
use crate::watchdog::Watchdog;
use crate::wire::{self, Event};
use crate::{Error, Exit, Op, Plan, Primitive, init, sys};

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 25_000_000 };
const KILLED: i32 = 128 + libc::SIGKILL;

/// The caller is at the other end of standard input.
pub(crate) fn main(early_ops: fn() -> Vec<Op>, cores: Cores) -> ! {
    sys::close_inherited_descriptors();
    // In a session of its own the keeper survives Ctrl-C and the end of the caller's process group, to clean up.
    let _ = setsid();
    sys::reset_ignored_signals();
    let Ok(caller) = io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from) else { sys::exit(1) };
    let (inner, theirs) = UnixStream::pair().unwrap_or_else(|_| sys::exit(1));
    let owner = (geteuid(), getegid());
    let mut init = sys::fork_into_namespaces().step(Primitive::Namespaces, "create namespaces").map(|forked| {
        forked.map(|pid| Init(Some(pid))).unwrap_or_else(|| {
            sys::close_in_forked_child(caller.as_fd());
            sys::close_in_forked_child(inner.as_fd());
            init::main(early_ops, cores, owner, &theirs)
        })
    });
    drop(theirs);
    cores.move_to_caller_core();
    let mut cgroup = Cgroup::create();
    let last = keep(&caller, &inner, &mut init, &mut cgroup, cores);
    if last.is_err() {
        init.iter_mut().for_each(Init::end);
    }
    let _ = wire::send(&caller, &last.map_or_else(Event::Failed, Event::Ended), &[]);
    init.iter_mut().for_each(Init::end);
    drop(cgroup);
    sys::exit(0)
}

/// PID 1 of the jail, until it is gone.
struct Init(Option<Pid>);

impl Init {
    /// Returns once the jail is empty and unmounted.
    fn end(&mut self) {
        if let Some(pid) = self.0.take() {
            let _ = kill_process(pid, Signal::KILL);
            let _ = rustix::io::retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty()));
        }
    }
}

fn keep(
    caller: &UnixStream,
    inner: &UnixStream,
    init: &mut Result<Init, Error>,
    cgroup: &mut Cgroup,
    cores: Cores,
) -> Result<Exit, Error> {
    let (plan, stdio): (Plan, Vec<OwnedFd>) = wire::receive(caller).step(Primitive::Process, "read the plan")?;
    let init = init.as_mut().map_err(|error| error.clone())?;
    cgroup.limit(&plan.limits);
    let joining = init.0.map_or(Joining::Done([false; 2]), |pid| cgroup.admit(pid));
    // A send error is ignored: if PID 1 has already failed, it has sent the reason.
    let _ = wire::send(inner, &(&plan, joining), &Vec::from_iter(stdio.iter().map(AsFd::as_fd)));
    drop(stdio);
    cores.release();

    let (event, mut fds) = wire::receive(inner).map_err(|cause| match cgroup.limit_hit() {
        Some(_) => Error::new(Primitive::Process, "build the sandbox", "its limits are too low for that"),
        None => Error::new(Primitive::Process, "hear from the sandbox's first process", cause),
    })?;
    let enforcement = match event {
        Event::Ready(enforcement, _) if fds.len() >= 2 => enforcement,
        Event::Failed(error) => return Err(error),
        _ => return Err(Error::new(Primitive::Process, "start the sandbox", "it ended before it was ready")),
    };
    let shared: Vec<_> = fds[1..].iter().map(AsFd::as_fd).collect();
    wire::send(caller, &event, &shared).step(Primitive::Process, "report to proofbox")?;
    fds.truncate(2);
    let (scratch, proc) = (fds.remove(1), fds.remove(0));
    let mut watchdog = Watchdog::new(&plan, cgroup, enforcement, proc, scratch);

    let mut is_empty = false;
    let (status, limit) = loop {
        let mut waiting = [PollFd::new(inner, PollFlags::IN), PollFd::new(caller, PollFlags::IN)];
        let _ = poll(&mut waiting, Some(&TICK));
        if !waiting[0].revents().is_empty() {
            match wire::receive(inner) {
                Ok((Event::Ended(exit), _)) => {
                    is_empty = true;
                    break (exit.status, None);
                }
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
    // The caller may go on to use the folders that the jail wrote, so those must have been unmounted.
    if !is_empty || !plan.written_host_folders().is_empty() {
        init.end();
    }
    Ok(Exit { status, limit: limit.or_else(|| watchdog.limit_at_exit(status)) })
}
