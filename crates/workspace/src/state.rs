//! What is known about a stack of layers, and which of its files setup and the builds made.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use proofbox_ecosystems::{folders, is_manifest};
use proofbox_git::Tree;
use proofbox_judge::{BuildRun, CommandRun};
use proofbox_report::text::has_word;
use proofbox_report::{FileChange, Files, Oid};
use serde::{Deserialize, Serialize};

/// What is known about a stack of layers. Cached layers keep it as their notes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LayerState {
    /// The base commit that the stack belongs to.
    pub commit: Oid,
    pub tree: Oid,
    /// The keys of its cached layers, topmost first. The last one is the setup's.
    pub keys: Vec<String>,
    /// No file in the stack is newer than this.
    pub sealed: SystemTime,
    /// The tracked files that setup opened. `None` if that is not known.
    pub setup_read: Option<BTreeSet<String>>,
    /// The untracked files and folders that setup and the builds made.
    pub setup_made: BTreeSet<String>,
    pub build_made: BTreeSet<String>,
    pub setup: Option<(CommandRun, Vec<proofbox_report::Traffic>)>,
    pub builds: Vec<BuildRun>,
    /// The files and folders that any command on top of the setup layer has opened. An incremental build opens only what
    /// has changed, so those of the lower layers stay in it. `None` if that is not known.
    pub opened: Option<BTreeSet<String>>,
    /// The project's variables, as the topmost layer's commands had them.
    pub variables: BTreeMap<String, String>,
    /// The optional builds that fail on the base. The tests do without them.
    #[serde(default)]
    pub failed_optional_builds: BTreeSet<String>,
    /// A line about each declared toolchain that is in use.
    #[serde(default)]
    pub toolchains: Vec<String>,
}

impl LayerState {
    /// Whether its setup also serves commands with these variables: it had no others, and read nothing that names the new ones.
    pub(crate) fn suits(&self, variables: &BTreeMap<String, String>, files: &dyn Files) -> bool {
        let is_unnamed = |name: &String| {
            let is_named_in = |path: &String| files.text(path).is_some_and(|text| has_word(&text, name));
            self.setup_read.as_ref().is_some_and(|read| !read.iter().any(is_named_in))
        };
        self.variables.iter().all(|(name, value)| variables.get(name) == Some(value))
            && variables.keys().filter(|name| !self.variables.contains_key(*name)).all(is_unnamed)
    }

    /// The changed files that setup's outputs may depend on.
    pub fn setup_inputs(&self, differences: &[FileChange]) -> Vec<String> {
        let is_like = |known: &Path, new: &Path| {
            let folder = known.parent().unwrap_or(known);
            let is_near = new.parent() == Some(folder) || (folder != Path::new("") && new.starts_with(folder));
            is_near && known.extension() == new.extension()
        };
        let is_input = |change: &&FileChange| {
            self.setup_read.as_ref().is_none_or(|read| {
                // A new file counts if setup read one with the same extension in its folder or above, since a glob
                // would match both.
                let alike = || read.iter().any(|known| !is_manifest(known) && is_like(Path::new(known), &change.path));
                read.contains(&change.name()) || (change.old.is_none() && alike())
            })
        };
        differences.iter().filter(is_input).map(FileChange::name).collect()
    }
}

/// The outermost paths in a layer's `work` that are not in the tree, except downloads. Links are not followed.
pub(crate) fn untracked(work: &Path, tree: &Tree<'_>) -> BTreeSet<String> {
    let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter((!work.is_symlink()).then(PathBuf::new)));
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(work.join(&folder)).into_iter().flatten().flatten() {
            let path = folder.join(entry.file_name());
            let Some((kind, name)) = entry.file_type().ok().zip(path.to_str()) else { continue };
            if tree.reaches(&path) {
                pending.extend(kind.is_dir().then(|| path.clone()));
                continue;
            }
            let kept =
                folders::is_kept(name, |marker| kind.is_dir() && entry.path().join(marker).symlink_metadata().is_ok());
            found.extend((!kept && !kind.is_char_device()).then(|| name.to_owned()));
        }
    }
    found
}
