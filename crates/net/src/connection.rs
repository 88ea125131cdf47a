//! One connection of a sandbox's, and what all of its connections share.

use std::collections::{BTreeSet, HashMap};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};

use proofbox_report::Traffic;

use crate::journal::Journal;
use crate::vault::Vault;
use crate::{Authority, Policy, Rule, locked, upstream};

/// Sockets in the sandbox's network namespace.
pub struct Sockets {
    /// At [`RESOLVER`].
    pub resolver: UdpSocket,
    /// Gets the IPv4 packets that refuse a connection.
    pub refusals: OwnedFd,
    /// At [`Policy::listeners`].
    pub listeners: Vec<TcpListener>,
}

pub(crate) struct Shared {
    pub policy: Policy,
    pub authority: Option<Authority>,
    pub vault: Mutex<Vault>,
    pub journal: Mutex<Journal>,
    /// The indices of the recorded answers that have been replayed.
    pub replayed: Mutex<BTreeSet<usize>>,
    pub(crate) sockets: Sockets,
    /// The name behind each stand-in address, in the order of the addresses.
    pub(crate) names: Mutex<Vec<String>>,
    pub(crate) open: Mutex<HashMap<u64, Vec<Arc<TcpStream>>>>,
    /// Held from receiving a packet until it is in the journal.
    pub(crate) listening: Mutex<()>,
}

/// A connection from the sandbox, and its destination.
pub(crate) struct Call {
    pub shared: Arc<Shared>,
    pub name: String,
    pub port: u16,
    pub(crate) number: u64,
}

impl Call {
    pub fn line(&self) -> Traffic {
        Traffic { host: self.name.clone(), port: Some(self.port), ..Traffic::default() }
    }

    pub fn record(&self, line: Traffic) {
        locked(&self.shared.journal).record(line);
    }

    /// Connects to the real host. A failure is recorded.
    pub fn connect(&self, tunnelled: bool) -> Result<Arc<TcpStream>, String> {
        // Recorded first, so that a sandbox which ends meanwhile has not reached anything unseen.
        self.record(self.line());
        let outside = upstream::connect(&self.shared.policy, &self.name, self.port, tunnelled).inspect_err(|why| {
            locked(&self.shared.journal).retract(&self.line());
            let allow =
                (!why.starts_with(upstream::UNREACHABLE)).then(|| Rule::to(&self.name, Some(self.port)).to_string());
            self.record(Traffic { denied: Some(why.clone()), allow, ..self.line() });
        })?;
        let _ = outside.set_nodelay(true);
        let outside = Arc::new(outside);
        let mut open = locked(&self.shared.open);
        let streams = open.get_mut(&self.number).ok_or("the sandbox has ended")?;
        streams.truncate(1);
        streams.push(Arc::clone(&outside));
        Ok(outside)
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        locked(&self.shared.open).remove(&self.number);
    }
}
