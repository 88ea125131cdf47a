//! A stub, because only Linux reports which files a command opens.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub struct ReadWatch;

impl ReadWatch {
    pub fn start(_root: &Path) -> Self {
        Self
    }

    pub fn finish(self) -> Option<BTreeSet<PathBuf>> {
        None
    }
}
