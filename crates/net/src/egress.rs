//! Serves one sandbox's lookups and connections, and records them.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, PipeReader, PipeWriter};
use std::net::{IpAddr, Ipv4Addr, Shutdown, SocketAddrV4, TcpListener, TcpStream, UdpSocket};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use proofbox_model::Traffic;
use rustix::event::{PollFd, PollFlags, poll};

use crate::{Policy, dns, upstream};

/// Where the sandbox sends its lookups.
pub const RESOLVER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(127, 0, 0, 53), 53);
const FIRST_STAND_IN: Ipv4Addr = Ipv4Addr::new(127, 64, 0, 1);
/// These bound what a sandbox can make proofbox remember and keep open.
const MOST_NAMES: usize = 4096;
const MOST_CONNECTIONS: usize = 200;

pub struct Egress {
    shared: Arc<Shared>,
    stop: PipeWriter,
    server: JoinHandle<()>,
}

struct Shared {
    policy: Policy,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The name behind each stand-in address, in the order of the addresses.
    names: Vec<String>,
    traffic: BTreeSet<Traffic>,
    open: HashMap<u64, Vec<Arc<TcpStream>>>,
    accepted: u64,
}

impl Egress {
    /// The sockets belong to the sandbox's network: one at [`RESOLVER`], and those of [`Policy::listeners`].
    pub fn serve(policy: Policy, resolver: UdpSocket, listeners: Vec<TcpListener>) -> io::Result<Self> {
        resolver.set_nonblocking(true)?;
        listeners.iter().try_for_each(|listener| listener.set_nonblocking(true))?;
        let shared = Arc::new(Shared { policy, state: Mutex::default() });
        let (stopped, stop) = io::pipe()?;
        let serving = Arc::clone(&shared);
        let server = thread::Builder::new().spawn(move || serving.serve(&resolver, &listeners, &stopped))?;
        Ok(Self { shared, stop, server })
    }

    /// Closes every connection, and says what was reached and what was refused.
    pub fn finish(self) -> Vec<Traffic> {
        drop(self.stop);
        let _ = self.server.join();
        let mut state = self.shared.state();
        for stream in state.open.drain().flat_map(|(_, streams)| streams) {
            let _ = stream.shutdown(Shutdown::Both);
        }
        state.traffic.iter().cloned().collect()
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn record(&self, host: &str, port: Option<u16>, denied: Option<String>) {
        let mut state = self.state();
        if state.traffic.len() < 2 * MOST_NAMES {
            state.traffic.insert(Traffic { host: host.to_owned(), port, denied });
        }
    }

    fn serve(self: Arc<Self>, resolver: &UdpSocket, listeners: &[TcpListener], stopped: &PipeReader) {
        let mut packet = [0; 1500];
        loop {
            let mut waiting = vec![PollFd::new(stopped, PollFlags::IN), PollFd::new(resolver, PollFlags::IN)];
            // At the limit, new connections wait in the kernel's queue until others have closed.
            let room = self.state().open.len() < MOST_CONNECTIONS;
            waiting.extend(listeners.iter().filter(|_| room).map(|listener| PollFd::new(listener, PollFlags::IN)));
            let soon = rustix::event::Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
            let _ = poll(&mut waiting, (!room).then_some(&soon));
            if !waiting[0].revents().is_empty() {
                return;
            }
            if let Ok((length, from)) = resolver.recv_from(&mut packet)
                && let Some(reply) = dns::answer(&packet[..length], |name| self.stand_in(name))
            {
                let _ = resolver.send_to(&reply, from);
            }
            for (inside, _) in listeners.iter().filter(|_| room).filter_map(|listener| listener.accept().ok()) {
                self.accept(Arc::new(inside));
            }
        }
    }

    fn stand_in(&self, name: &str) -> Option<Ipv4Addr> {
        if !self.policy.allows(name, None) {
            self.record(name, None, Some("it is not on the list of allowed hosts".into()));
            return None;
        }
        let names = &mut self.state().names;
        let place = names.iter().position(|known| known == name).unwrap_or(names.len());
        if place == names.len() && place < MOST_NAMES {
            names.push(name.to_owned());
        }
        names.get(place).and_then(|_| Some(Ipv4Addr::from(FIRST_STAND_IN.to_bits() + u32::try_from(place).ok()?)))
    }

    fn name_behind(&self, dialled: IpAddr) -> Option<String> {
        let IpAddr::V4(dialled) = dialled else { return None };
        if let Some((rule, _)) = self.policy.literals().find(|(_, address)| *address == dialled) {
            return Some(rule.host.clone());
        }
        let place = dialled.to_bits().checked_sub(FIRST_STAND_IN.to_bits())?;
        self.state().names.get(place as usize).cloned()
    }

    fn accept(self: &Arc<Self>, inside: Arc<TcpStream>) {
        let number = {
            let mut state = self.state();
            state.accepted += 1;
            let number = state.accepted;
            state.open.insert(number, vec![Arc::clone(&inside)]);
            number
        };
        let shared = Arc::clone(self);
        let relay = thread::Builder::new().spawn(move || {
            shared.relay(number, &inside);
            shared.state().open.remove(&number);
        });
        if relay.is_err() {
            self.state().open.remove(&number);
        }
    }

    fn relay(&self, number: u64, inside: &TcpStream) -> Option<()> {
        let dialled = inside.local_addr().ok()?;
        let (name, port) = (self.name_behind(dialled.ip())?, dialled.port());
        let connected = if self.policy.allows(&name, Some(port)) {
            // Recorded first, so that a sandbox which ends meanwhile has not reached anything unseen.
            self.record(&name, Some(port), None);
            upstream::connect(&self.policy, &name, port)
        } else {
            Err("this port is not allowed".into())
        };
        let outside = match connected {
            Ok(outside) => Arc::new(outside),
            Err(why) => {
                self.state().traffic.remove(&Traffic { host: name.clone(), port: Some(port), denied: None });
                self.record(&name, Some(port), Some(why));
                return None;
            }
        };
        self.state().open.get_mut(&number)?.push(Arc::clone(&outside));
        let copy = |mut from: &TcpStream, mut to: &TcpStream| {
            let _ = to.set_nodelay(true);
            let how = if io::copy(&mut from, &mut to).is_ok() { Shutdown::Write } else { Shutdown::Both };
            let _ = to.shutdown(how);
        };
        thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, || copy(inside, &outside)).ok()?;
            copy(&outside, inside);
            Some(())
        })
    }
}
