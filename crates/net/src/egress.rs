//! Serves one sandbox's lookups and connections.

use std::collections::BTreeSet;
use std::io::{self, PipeReader, PipeWriter};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, SocketAddrV4, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use proofbox_report::Traffic;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::RecvFlags;

use crate::connection::{Call, Shared, Sockets};
use crate::{Authority, Grant, Mark, Policy, Rule, Seen, dns, locked, relay};

/// Where the sandbox sends its lookups.
pub const RESOLVER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(127, 0, 0, 53), 53);
const FIRST_STAND_IN: Ipv4Addr = Ipv4Addr::new(127, 64, 0, 1);
/// These bound what a sandbox can make proofbox remember and keep open.
const MAX_NAMES: usize = 4096;
const MAX_CONNECTIONS: usize = 120;
const NOT_LISTED: &str = "it is not on the list of allowed hosts";

/// Dropping it closes every connection.
pub struct Egress {
    shared: Arc<Shared>,
    server: Option<(PipeWriter, JoinHandle<()>)>,
}

impl Egress {
    /// There must be an authority if [`Policy::reads_requests`].
    pub fn serve(policy: Policy, authority: Option<Authority>, grants: &[Grant], sockets: Sockets) -> io::Result<Self> {
        sockets.resolver.set_nonblocking(true)?;
        sockets.listeners.iter().try_for_each(|listener| listener.set_nonblocking(true))?;
        let (vault, journal, replayed, names, open, listening) = Default::default();
        let shared = Arc::new(Shared { policy, authority, vault, journal, replayed, sockets, names, open, listening });
        grants.iter().for_each(|grant| locked(&shared.vault).add(grant.clone()));
        let (stopped, stop) = io::pipe()?;
        let serving = Arc::clone(&shared);
        let server = thread::Builder::new().spawn(move || serving.serve(&stopped))?;
        Ok(Self { shared, server: Some((stop, server)) })
    }

    /// Adds grants for later commands of the same sandbox.
    pub fn grant(&self, grants: &[Grant]) {
        grants.iter().for_each(|grant| locked(&self.shared.vault).add(grant.clone()));
    }

    pub fn mark(&self) -> Mark {
        self.shared.note_refusals();
        locked(&self.shared.journal).now
    }

    /// What was reached and refused since `mark`. The sandbox's own closed ports are listed only if `failed` and this
    /// machine has them open, because programs try such ports all the time to see whether a server is up.
    pub fn since(&self, mark: Mark, failed: bool) -> Seen {
        self.shared.note_refusals();
        let vault = locked(&self.shared.vault);
        let clean = |text: &str| {
            let mut bytes = vault.without_placeholders(text).into_bytes();
            vault.redactor.redact(&mut bytes);
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let mut seen = locked(&self.shared.journal).since(mark, &clean);
        let is_own = |line: &Traffic| line.denied.as_deref() == Some(OPEN_OUTSIDE);
        let open = if failed && seen.traffic.iter().any(is_own) { ports_open_here() } else { BTreeSet::new() };
        seen.traffic.retain(|line| !is_own(line) || line.port.is_some_and(|port| open.contains(&port)));
        seen
    }
}

const OPEN_OUTSIDE: &str = "that port is open on this machine, but the sandbox has a localhost of its own";

fn ports_open_here() -> BTreeSet<u16> {
    const LISTENING: &str = "0A";
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|table| std::fs::read_to_string(table).unwrap_or_default());
    let port = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTENING, ..] => u16::from_str_radix(local.rsplit(':').next()?, 16).ok(),
        _ => None,
    };
    tables.iter().flat_map(|table| table.lines()).filter_map(port).collect()
}

impl Drop for Egress {
    fn drop(&mut self) {
        if let Some((stop, server)) = self.server.take() {
            drop(stop);
            // Without listeners the server thread opens no connections, so there is no need to wait for it.
            let _ = (!self.shared.sockets.listeners.is_empty()).then(|| server.join());
        }
        for stream in locked(&self.shared.open).drain().flat_map(|(_, streams)| streams) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}

impl Shared {
    fn accept(self: &Arc<Self>, number: u64, inside: Arc<TcpStream>) {
        let Ok(SocketAddr::V4(dialled)) = inside.local_addr() else { return };
        let port = dialled.port();
        let literal =
            self.policy.literals().find(|(rule, address)| address == dialled.ip() && rule.ports().contains(&port));
        let name = literal.map(|(rule, _)| rule.host.clone()).or_else(|| self.name_behind(*dialled.ip()));
        let Some(name) = name.filter(|name| self.policy.answers(name, Some(port))) else {
            return self.refuse_address(dialled);
        };
        locked(&self.open).insert(number, vec![Arc::clone(&inside)]);
        let call = Call { shared: Arc::clone(self), name, port, number };
        let _ = thread::Builder::new().spawn(move || relay::serve(call, &inside));
    }

    fn refuse(&self, host: &str, port: Option<u16>, why: &str) {
        let allow = Some(Rule::to(host, port).to_string());
        locked(&self.journal).record(Traffic {
            host: host.into(),
            port,
            denied: Some(why.into()),
            allow,
            ..Traffic::default()
        });
    }

    fn serve(self: Arc<Self>, stopped: &PipeReader) {
        let Sockets { resolver, refusals, listeners } = &self.sockets;
        let (mut packet, mut accepted) = ([0; 1500], 0);
        loop {
            let mut waiting = vec![PollFd::new(stopped, PollFlags::IN), PollFd::new(resolver, PollFlags::IN)];
            waiting.push(PollFd::new(refusals, PollFlags::IN));
            // At the limit, new connections wait in the kernel's queue until others have closed.
            let room = locked(&self.open).len() < MAX_CONNECTIONS;
            waiting.extend(listeners.iter().filter(|_| room).map(|listener| PollFd::new(listener, PollFlags::IN)));
            let _ = poll(&mut waiting, (!room).then_some(&Timespec { tv_sec: 0, tv_nsec: 20_000_000 }));
            if !waiting[0].revents().is_empty() {
                return;
            }
            self.note_refusals();
            if let Ok((length, from)) = resolver.recv_from(&mut packet)
                && let Some(reply) = dns::answer(&packet[..length], |name| self.stand_in(name))
            {
                let _ = resolver.send_to(&reply, from);
            }
            for (inside, _) in listeners.iter().filter(|_| room).filter_map(|listener| listener.accept().ok()) {
                accepted += 1;
                self.accept(accepted, Arc::new(inside));
            }
        }
    }

    /// Records connections to ports without a listener. The kernel's reset packets are the only sign of those attempts.
    fn note_refusals(&self) {
        let (_listening, mut packet) = (locked(&self.listening), [0; 128]);
        for _ in 0..1000 {
            if rustix::net::recv(&self.sockets.refusals, &mut packet, RecvFlags::DONTWAIT).is_err() {
                return;
            }
            let (from, tcp) =
                (Ipv4Addr::new(packet[12], packet[13], packet[14], packet[15]), usize::from(packet[0] & 15) * 4);
            self.refuse_address(SocketAddrV4::new(from, u16::from_be_bytes([packet[tcp], packet[tcp + 1]])));
        }
    }

    fn refuse_address(&self, dialled: SocketAddrV4) {
        let port = Some(dialled.port());
        match self.name_behind(*dialled.ip()) {
            _ if *dialled.ip() == Ipv4Addr::LOCALHOST => self.refuse("localhost", port, OPEN_OUTSIDE),
            Some(name) => self.refuse(&name, port, "this port is not allowed"),
            None if dialled.ip().is_loopback() => {}
            None => self.refuse(&dialled.ip().to_string(), port, NOT_LISTED),
        }
    }

    fn stand_in(&self, name: &str) -> Option<Ipv4Addr> {
        if !self.policy.answers(name, None) {
            // Root and reverse lookups are not recorded, because no connection follows them.
            if !name.is_empty() && !name.ends_with(".arpa") {
                self.refuse(name, None, NOT_LISTED);
            }
            return None;
        }
        let names = &mut locked(&self.names);
        let place = names.iter().position(|known| known == name).unwrap_or(names.len());
        if place == names.len() && place < MAX_NAMES {
            names.push(name.to_owned());
        }
        names.get(place).and_then(|_| Some(Ipv4Addr::from(FIRST_STAND_IN.to_bits() + u32::try_from(place).ok()?)))
    }

    fn name_behind(&self, dialled: Ipv4Addr) -> Option<String> {
        let place = dialled.to_bits().checked_sub(FIRST_STAND_IN.to_bits())?;
        locked(&self.names).get(place as usize).cloned()
    }
}
