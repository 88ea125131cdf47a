//! Finds what a command wrote when there is no overlay, by comparing listings from before and after.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub is_folder: bool,
    /// Differs after any write, because it includes the ctime, which no program can set.
    pub written: String,
}

#[derive(Debug, Default)]
pub(crate) struct Listing(pub BTreeMap<PathBuf, Stamp>);

impl Listing {
    /// The outermost paths that are gone, or have turned into or from a folder.
    pub fn gone_in(&self, later: &Self) -> Vec<PathBuf> {
        let mut gone: Vec<PathBuf> = Vec::new();
        for (path, was) in &self.0 {
            let is_gone = later.0.get(path).is_none_or(|is| is.is_folder != was.is_folder);
            if is_gone && gone.last().is_none_or(|above| !path.starts_with(above)) {
                gone.push(path.clone());
            }
        }
        gone
    }

    /// The new and changed paths. A folder comes before its contents.
    pub fn written_in(&self, later: &Self) -> BTreeSet<PathBuf> {
        let written = later.0.iter().filter(|(path, is)| self.0.get(*path).is_none_or(|was| was.written != is.written));
        written.map(|(path, _)| path.clone()).collect()
    }
}
