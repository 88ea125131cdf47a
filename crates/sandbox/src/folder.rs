//! A command to run on a copy-on-write view of the user's own folder.

use std::ffi::OsString;
use std::path::PathBuf;

use proofbox_net::{Grant, Policy};

use crate::Limits;

#[derive(Debug)]
pub struct FolderRun {
    pub command: Vec<OsString>,
    pub cwd: PathBuf,
    pub env: Vec<(OsString, OsString)>,
    pub network: Policy,
    pub grants: Vec<Grant>,
    pub limits: Limits,
    /// Copy the folder rather than stack on it.
    pub copy: bool,
    /// Keep writes on disk rather than in memory.
    pub on_disk: bool,
    /// All output goes to standard error.
    pub spare_stdout: bool,
    pub head_start: HeadStart,
}

/// A sandbox that is built in the background while this process works out what to run in it. The default is none.
#[derive(Debug, Default)]
pub struct HeadStart(#[cfg(target_os = "linux")] pub(crate) Option<proofbox_jail::Keeper>);

impl HeadStart {
    /// Call this at the start of `main`, before anything is read or any thread starts.
    pub fn take() -> Self {
        Self(
            #[cfg(target_os = "linux")]
            proofbox_jail::Keeper::fork(crate::host::system),
        )
    }
}

/// The caller's variables that affect how output is formatted.
pub fn terminal_variables() -> impl Iterator<Item = (OsString, OsString)> {
    ["TERM", "COLORTERM", "NO_COLOR", "TZ"].into_iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?)))
}
