//! What to build and run, as plain data. Paths are `OsString`s because they need not be UTF-8.

use std::ffi::OsString;
use std::net::SocketAddrV4;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The user inside every jail. It maps to the caller's user outside. It is never 0, so that root and other callers see
/// the same behaviour.
pub const UID: u32 = 1000;
/// The group inside every jail.
pub const GID: u32 = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// Carried out in order on an empty root, which is then made read-only.
    pub ops: Vec<Op>,
    pub hostname: String,
    /// The jail ends with this command. Without one, it takes commands through its [`crate::CommandSocket`] until it is killed.
    pub command: Option<Command>,
    pub limits: Limits,
    /// Whether to apply Landlock. If so, a kernel without it is an error.
    pub landlock: bool,
    /// Sockets opened in the jail's network and handed to the caller.
    pub listeners: Vec<Listener>,
    /// Every IPv4 address leads to the jail's own loopback, where the listeners can answer for it.
    pub every_address_is_local: bool,
    /// Folders of the jail in which the caller wants to see what is opened.
    pub watched: Vec<OsString>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    pub argv: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub cwd: OsString,
    pub terminal: Option<Terminal>,
}

/// One step of building the root. A `source` is a path on the host, a `target` an absolute path in the jail.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Op {
    File {
        target: OsString,
        contents: Vec<u8>,
    },
    Symlink {
        target: OsString,
        to: OsString,
    },
    Bind {
        source: OsString,
        target: OsString,
        writable: bool,
    },
    /// An empty, writable folder in memory. The caller finds it as `name` in [`crate::Started::scratch`].
    Scratch {
        name: String,
        target: OsString,
    },
    Overlay(Overlay),
    /// Mounts a writable folder of the jail at a second path.
    Alias {
        of: OsString,
        target: OsString,
    },
    /// Covers an existing file or folder with an empty one.
    Mask {
        target: OsString,
    },
    Proc,
    Dev,
}

/// A copy-on-write view of host folders.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overlay {
    /// Topmost first.
    pub lower: Vec<OsString>,
    pub upper: Upper,
    pub target: OsString,
    /// Relative paths that do not exist in the view.
    pub hidden: Vec<OsString>,
    /// Relative paths that have other contents in the view.
    pub replaced: Vec<(OsString, Vec<u8>)>,
    pub copied: Option<Copied>,
}

/// Where writes to an overlay go.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Upper {
    /// To the folder `name` in [`crate::Started::scratch`].
    Memory { name: String },
    /// To `upper`. `work` is an empty folder on the same file system.
    Disk { upper: OsString, work: OsString },
}

/// Copies entries into the upper folder before the command starts. Rootless overlayfs can neither rename a lower
/// folder nor write another owner's lower file; copies have neither restriction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Copied {
    /// The relative folder whose entries are copied; empty for the overlay's root.
    pub under: OsString,
    /// Names of entries of that folder that stay where they are.
    pub except: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    pub time: Option<Duration>,
    pub memory: u64,
    /// Processes and threads.
    pub processes: u64,
    /// Bytes written, to memory-backed folders and to each writable host folder.
    pub disk: u64,
}

/// A private pseudo-terminal.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Terminal {
    pub rows: u16,
    pub columns: u16,
    /// Which of standard input, output and error it replaces.
    pub streams: [bool; 3],
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Listener {
    Tcp(SocketAddrV4),
    Udp(SocketAddrV4),
    /// A raw socket that gets the IPv4 packets by which the kernel refuses TCP connections.
    Refusals,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    Time,
    Memory,
    Processes,
    Disk,
}

/// Which of the optional mechanisms are in force.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Enforcement {
    pub memory_cgroup: bool,
    pub pids_cgroup: bool,
    pub landlock_abi: Option<u32>,
}

/// How a jail ended. All its processes are gone by then.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Exit {
    /// The command's status as a shell reports it: 128 plus the signal's number if one ended it.
    pub status: i32,
    pub limit: Option<Limit>,
}

impl Plan {
    /// The host folders that the jail can write to.
    pub(crate) fn written_host_folders(&self) -> Vec<OsString> {
        let written = self.ops.iter().filter_map(|op| match op {
            Op::Bind { source, writable: true, .. } => Some(source.clone()),
            Op::Overlay(Overlay { upper: Upper::Disk { upper, .. }, .. }) => Some(upper.clone()),
            _ => None,
        });
        written.collect()
    }

    /// The folders of the jail below which files may be changed.
    pub(crate) fn writable_targets(&self) -> Vec<OsString> {
        let writable = self.ops.iter().filter_map(|op| match op {
            Op::Bind { target, writable: true, .. } | Op::Scratch { target, .. } | Op::Alias { target, .. } => {
                Some(target.clone())
            }
            Op::Overlay(overlay) => Some(overlay.target.clone()),
            Op::Dev => Some("/dev".into()),
            _ => None,
        });
        writable.collect()
    }
}
