//! One folder of a tree.

use proofbox_report::Files;

#[derive(Clone, Copy)]
pub(crate) struct Project<'a> {
    pub files: &'a dyn Files,
    /// Empty for the root.
    pub dir: &'a str,
}

pub(crate) fn join(dir: &str, path: &str) -> String {
    if dir.is_empty() { path.to_owned() } else { format!("{dir}/{path}") }
}

/// The path relative to `dir`, if it lies below it.
pub(crate) fn below<'a>(dir: &str, path: &'a str) -> Option<&'a str> {
    if dir.is_empty() { Some(path) } else { path.strip_prefix(dir)?.strip_prefix('/') }
}

/// Resolves `.` and `..`.
pub(crate) fn tidy(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || parts.pop_if(|last| *last != "..").is_none() {
            parts.push(part);
        }
    }
    parts.join("/")
}

/// The folder and the name.
pub(crate) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

pub(crate) fn extension(path: &str) -> &str {
    split(path).1.rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub(crate) fn in_folder_named(path: &str, names: &[&str]) -> bool {
    split(path).0.split('/').any(|part| names.iter().any(|name| part.eq_ignore_ascii_case(name)))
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
        crate::data::value(path, &self.text(path)).unwrap_or_default()
    }

    pub fn paths(&self) -> Vec<&'a str> {
        self.files.paths().into_iter().filter_map(|path| below(self.dir, path)).collect()
    }
}
