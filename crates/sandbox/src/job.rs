//! What a back end is asked to do.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use proofbox_net::{Grant, Policy, Rule, Secret, Seen};
use proofbox_report::{Isolation, Limit};
use serde::{Deserialize, Serialize};

use crate::{Error, Limits, Live, RecentOutput};

/// Holds a layer's `work` and `home` folders. Base and change use the same paths, because build caches depend on them.
pub(crate) const LAYERS: &str = "/sandbox";
pub const WORK: &str = "/sandbox/work";
pub const HOME: &str = "/sandbox/home";
/// An empty folder. The files that a job leaves in it come back as [`Ran::reports`].
pub const OUT: &str = "/proofbox/out";

/// Runs jobs in sandboxes. It makes no policy decisions.
pub trait Backend: Send + Sync {
    /// Runs one command in a new sandbox. `overdue` is polled with the elapsed time; if it returns true, the job times
    /// out.
    fn run(&self, job: &Job<'_>, overdue: &dyn Fn(Duration) -> bool) -> Result<Ran, Error>;

    /// A sandbox that takes commands until it is dropped.
    fn open(&self, site: &SandboxSpec<'_>) -> Result<Box<dyn Live>, Error>;

    /// How many of its sandboxes are worth running at once, if that does not depend on this machine.
    fn width(&self) -> Option<usize> {
        None
    }

    /// Differs whenever the toolchains or their settings do, so that layers built with others are not reused.
    fn fingerprint(&self) -> String;

    /// The package managers' settings, as files relative to the home folder.
    fn home_files(&self) -> Vec<(PathBuf, String)>;
}

/// The files, network and limits of a sandbox.
#[derive(Clone, Copy, Debug)]
pub struct SandboxSpec<'a> {
    pub workspace: Workspace<'a>,
    pub shown: &'a [ReadOnlyMount],
    pub network: Network<'a>,
    pub limits: Limits,
    /// The folders, relative to [`WORK`], for which [`Ran::opened`] is wanted.
    pub watched: &'a [PathBuf],
    /// A second path at which the native back end mounts [`WORK`].
    pub alias: Option<&'a str>,
}

/// A folder of proofbox's own, and where a sandbox sees it read-only.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadOnlyMount {
    pub source: PathBuf,
    pub target: String,
    pub kind: MountKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MountKind {
    /// Text, which may name the sandbox's fixed paths.
    Scripts,
    Data,
    /// Data that never changes and that many sandboxes get, so a back end may keep a copy by its `source`.
    SharedData,
}

#[derive(Clone, Debug)]
pub struct Job<'a> {
    pub site: SandboxSpec<'a>,
    /// A script for `sh -c`.
    pub script: &'a str,
    /// Relative to [`WORK`].
    pub dir: &'a str,
    pub env: &'a BTreeMap<String, String>,
    /// Folders put in front of `PATH`.
    pub path: &'a [String],
    pub grants: &'a [Grant],
    /// A layer that gets the Python bytecode which the job writes, if the back end can keep it.
    pub bytecode: Option<&'a Path>,
    /// Gets the output as it comes, unredacted.
    pub recent_output: &'a RecentOutput,
}

#[derive(Clone, Copy, Debug)]
pub enum Workspace<'a> {
    /// The job writes straight into a layer that is being made.
    InPlace(&'a Path),
    Stacked {
        /// Topmost first.
        layers: &'a [PathBuf],
        /// The folder that receives what the job writes. Without one, writes are dropped.
        keep: Option<&'a Path>,
        /// Entries of `work` are copied rather than stacked, except these. Slower, but folders can be renamed.
        copied_except: Option<&'a [OsString]>,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Network<'a> {
    None,
    /// Public hosts and the machine's registries; `only` narrows them.
    Setup {
        only: Option<&'a [Rule]>,
        /// The credentials of private registries.
        secrets: &'a [Secret],
    },
    Policy(&'a Policy),
}

#[derive(Clone, Debug)]
pub struct Ran {
    pub status: i32,
    pub limit: Option<Limit>,
    pub time: Duration,
    /// Standard output and error, interleaved. The middle of a long output is left out.
    pub output: Vec<u8>,
    pub reports: BTreeMap<String, Vec<u8>>,
    /// The files and folders that it opened, relative to [`WORK`], if that is known: in all folders for an in-place job,
    /// and otherwise in those that were watched.
    pub opened: Option<BTreeSet<PathBuf>>,
    pub seen: Seen,
    pub isolation: Isolation,
}

impl Job<'_> {
    /// The folder is entered by the script, so that a change which deletes it fails like any other command.
    pub(crate) fn command(&self) -> crate::Command {
        let argv =
            ["/bin/sh", "-c", r#"cd "$1" && exec /bin/sh -c "$2""#, "sh", &format!("{WORK}/{}", self.dir), self.script];
        crate::Command {
            argv: argv.map(OsString::from).into(),
            cwd: "/".into(),
            env: self.env.iter().map(|(name, value)| (name.into(), value.into())).collect(),
            path: self.path.to_vec(),
            terminal: None,
        }
    }
}

impl<'a> Workspace<'a> {
    /// The read-only layers, and the writable one.
    pub(crate) fn parts(&self) -> (&'a [PathBuf], Option<&'a Path>) {
        match *self {
            Self::InPlace(layer) => (&[], Some(layer)),
            Self::Stacked { layers, keep, .. } => (layers, keep),
        }
    }
}
