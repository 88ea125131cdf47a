//! PID 1 of a jail that takes commands. Each gets a *session*: a child of PID 1 that adopts the command's orphans, so
//! that it can kill all of them and nothing else. When the command ends by itself, they pass to PID 1 and live on.

use std::fs;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::process::{Pid, PidfdFlags, Signal, WaitOptions, WaitStatus, getpid, kill_process, wait};

use crate::error::Step;
use crate::wire::{self, Answer, SocketRequest};
use crate::{Command, Error, Primitive, command, rename, sys};

/// How long an orphan that has ended may wait to be reaped.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// Returns when the caller has closed the command socket.
pub(crate) fn main(command_socket: &UnixStream) -> i32 {
    // Each session sends the seccomp descriptor that reports its processes' renames.
    let Ok((from_sessions, to_init)) = UnixStream::pair() else { return 1 };
    let mut rename_listeners: Vec<OwnedFd> = Vec::new();
    loop {
        let mut waiting = vec![PollFd::new(command_socket, PollFlags::IN), PollFd::new(&from_sessions, PollFlags::IN)];
        waiting.extend(rename_listeners.iter().map(|asker| PollFd::new(asker, PollFlags::IN)));
        let _ = poll(&mut waiting, Some(&TICK));
        let events: Vec<PollFlags> = waiting.iter().map(PollFd::revents).collect();
        let mut of_askers = events[2..].iter();
        rename_listeners.retain(|asker| {
            let event = of_askers.next().copied().unwrap_or(PollFlags::empty());
            event.contains(PollFlags::IN).then(|| rename::answer(asker.as_fd()));
            !event.contains(PollFlags::HUP)
        });
        if !events[1].is_empty() {
            rename_listeners.extend(wire::receive::<()>(&from_sessions).into_iter().flat_map(|((), fds)| fds));
        }
        while reap().is_some() {}
        if events[0].is_empty() {
            continue;
        }
        let Ok((request, mut fds)) = wire::receive::<SocketRequest>(command_socket) else { return 0 };
        let Some(caller) = fds.pop().map(UnixStream::from) else { continue };
        let done = match request {
            SocketRequest::Busy => {
                let _ = wire::send(&caller, &Answer::Busy(!children().is_empty()), &[]);
                Ok(())
            }
            SocketRequest::Socket { v6 } => {
                let family = if v6 { AddressFamily::INET6 } else { AddressFamily::INET };
                rustix::net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)
                    .map(|socket| _ = wire::send(&caller, &Answer::Done, &[socket.as_fd()]))
                    .step(Primitive::Network, "open a socket")
            }
            SocketRequest::Spawn(command) => sys::fork().step(Primitive::Process, "start a process").map(|child| {
                if child.is_none() {
                    sys::close_in_forked_child(command_socket.as_fd());
                    rename_listeners.clear();
                    rename::install_listener().map(|listener| wire::send(&to_init, &(), &[listener.as_fd()]));
                    let last = session(&command, fds, &caller).map_or_else(Answer::Failed, Answer::Ended);
                    let _ = wire::send(&caller, &last, &[]);
                    sys::exit(0)
                }
            }),
        };
        if let Err(error) = done {
            let _ = wire::send(&caller, &Answer::Failed(error), &[]);
        }
    }
}

fn reap() -> Option<(Pid, WaitStatus)> {
    wait(WaitOptions::NOHANG).ok().flatten()
}

fn session(command: &Command, stdio: Vec<OwnedFd>, caller: &UnixStream) -> Result<i32, Error> {
    rustix::process::set_child_subreaper(Some(getpid())).step(Primitive::Process, "adopt orphans")?;
    let terminal = command::connect(command.terminal, stdio)?;
    // Answers before starting the command, which could stop this process.
    let _ = wire::send(caller, &Answer::Done, &Vec::from_iter(terminal.iter().map(AsFd::as_fd)));
    drop(terminal);
    let child = match command::start(command)? {
        Ok(child) => child,
        Err(status) => return Ok(status),
    };
    let ended =
        rustix::process::pidfd_open(child, PidfdFlags::empty()).step(Primitive::Process, "watch the command")?;
    loop {
        let mut waiting = [PollFd::new(caller, PollFlags::IN), PollFd::new(&ended, PollFlags::IN)];
        let _ = poll(&mut waiting, Some(&TICK));
        if let Some(status) = std::iter::from_fn(|| command::reap(child, WaitOptions::NOHANG).ok()?).flatten().next() {
            command::take_terminal_back(command);
            return Ok(status);
        }
        if !waiting[0].revents().is_empty() {
            kill_descendants();
            return Ok(128 + libc::SIGKILL);
        }
    }
}

/// Loops because each killed process passes its children to this one, until there are none.
fn kill_descendants() {
    loop {
        children().into_iter().for_each(|child| _ = kill_process(child, Signal::KILL));
        if rustix::io::retry_on_intr(|| wait(WaitOptions::empty())).is_err() {
            return;
        }
        while reap().is_some() {}
    }
}

fn children() -> Vec<Pid> {
    let own = getpid().as_raw_nonzero().to_string();
    let child = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The name, in brackets, may hold anything. The state and the parent follow it.
        let parent = stat.rsplit(|byte| *byte == b')').next()?.split(|byte| *byte == b' ').nth(2)?;
        (parent == own.as_bytes()).then_some(pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}
