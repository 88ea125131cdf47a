//! What the gate asks of a back end.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use proofbox_model::{Isolation, Limit, Traffic};
use proofbox_net::Rule;

use crate::{Error, Limits};

/// Where a layer's `work` and `home` folders appear. Base and change share the paths, which caches depend on.
pub const WORK: &str = "/sandbox/work";
pub const HOME: &str = "/sandbox/home";
/// An empty folder. The files that a job leaves in it come back as [`Ran::reports`].
pub const OUT: &str = "/proofbox/out";

/// Executes jobs, and decides nothing.
pub trait Backend: Sync {
    /// `overdue` is asked now and then with the time taken so far; if it says so, the job is out of time.
    fn run(&self, job: &Job<'_>, overdue: &dyn Fn(Duration) -> bool) -> Result<Ran, Error>;

    /// Differs whenever the toolchains or their settings do, so that layers built with others are not reused.
    fn fingerprint(&self) -> String;

    /// The package managers' settings, as files relative to the home folder.
    fn home_files(&self) -> Vec<(PathBuf, String)>;
}

#[derive(Clone, Debug)]
pub struct Job<'a> {
    /// For `sh -c`.
    pub script: &'a str,
    /// Relative to [`WORK`].
    pub dir: &'a str,
    pub env: &'a BTreeMap<String, String>,
    /// Folders put in front of `PATH`.
    pub path: &'a [String],
    pub workspace: Workspace<'a>,
    /// Folders of proofbox's own, and where the job sees them read-only.
    pub shown: &'a [(PathBuf, String)],
    pub network: Network<'a>,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug)]
pub enum Workspace<'a> {
    /// The job writes straight into a layer that is being made.
    InPlace(&'a Path),
    Stacked {
        /// Topmost first.
        layers: &'a [PathBuf],
        /// The folder that receives what the job writes. Without one, writes go to memory and are dropped.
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
    },
}

#[derive(Clone, Debug)]
pub struct Ran {
    pub status: i32,
    pub limit: Option<Limit>,
    pub time: Duration,
    /// Standard output and error as they came, less the middle if they are long.
    pub output: Vec<u8>,
    pub reports: BTreeMap<String, Vec<u8>>,
    pub traffic: Vec<Traffic>,
    pub isolation: Isolation,
}
