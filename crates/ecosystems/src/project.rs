//! One folder of a tree.

use proofbox_report::Files;
use proofbox_syntax::data;
use proofbox_syntax::path::{below, join};

#[derive(Clone, Copy)]
pub(crate) struct Project<'a> {
    pub files: &'a dyn Files,
    /// Empty for the root.
    pub dir: &'a str,
}

/// Whether a list of workspace members holds a folder. A `!` in front takes folders out again.
pub(crate) fn listed(globs: &[String], folder: &str) -> bool {
    let matches = |glob: &str| {
        let glob = globset::GlobBuilder::new(glob.trim_start_matches("./").trim_end_matches('/'))
            .literal_separator(true)
            .build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match(folder))
    };
    globs.iter().any(|glob| matches(glob)) && !globs.iter().filter_map(|glob| glob.strip_prefix('!')).any(matches)
}

impl<'a> Project<'a> {
    pub fn has(&self, path: &str) -> bool {
        self.files.has(&join(self.dir, path))
    }

    /// Empty if the file is missing.
    pub fn text(&self, path: &str) -> String {
        self.files.text(&join(self.dir, path)).unwrap_or_default()
    }

    /// A JSON or TOML file; null if it is missing or broken.
    pub fn data(&self, path: &str) -> serde_json::Value {
        data::value(path, &self.text(path)).unwrap_or_default()
    }

    pub fn paths(&self) -> Vec<&'a str> {
        self.files.paths().into_iter().filter_map(|path| below(self.dir, path)).collect()
    }
}
