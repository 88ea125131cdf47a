//! A base commit and the tree proposed in its place.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The full name of a git object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(transparent)]
pub struct Oid(String);

impl Oid {
    pub fn parse(hex: &str) -> Option<Self> {
        let whole = matches!(hex.len(), 40 | 64) && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
        whole.then(|| Self(hex.to_ascii_lowercase()))
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        matches!(bytes.len(), 20 | 32)
            .then(|| Self(digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        (0..self.0.len()).step_by(2).filter_map(|at| u8::from_str_radix(self.0.get(at..at + 2)?, 16).ok()).collect()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn short(&self) -> &str {
        self.0.get(..10).unwrap_or(&self.0)
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    File,
    Executable,
    Symlink,
    Submodule,
}

impl Mode {
    pub fn parse(octal: &str) -> Option<Self> {
        match octal {
            "100644" | "100664" => Some(Self::File),
            "100755" => Some(Self::Executable),
            "120000" => Some(Self::Symlink),
            "160000" => Some(Self::Submodule),
            _ => None,
        }
    }

    pub fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
            Self::Submodule => "160000",
        }
    }

    pub fn is_file(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub mode: Mode,
    pub oid: Oid,
}

/// One path that differs between two trees. A rename is two of these.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    pub path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl FileChange {
    /// Whether only the file's contents differ.
    pub fn is_edit(&self) -> bool {
        self.old.as_ref().map(|old| old.mode) == self.new.as_ref().map(|new| new.mode)
    }

    /// The path as a string, in the form that reports and ecosystems use.
    pub fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }
}

/// Whether two checks with the same `source` are versions of the same work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SourceKind {
    /// A branch, a work tree, a box or a pull request. A newer check from it supersedes an older one.
    #[default]
    Named,
    /// A patch, a proposal or a command's result. Each stands by itself.
    Anonymous,
    /// A commit from the past, checked by `proofbox measure` or `proofbox backtest`. It has no bearing on other checks.
    Measurement,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub base: Oid,
    pub tree: Oid,
    /// The commit that was asked for, if the change came from one.
    pub commit: Option<Oid>,
    /// Where the change came from, for people: "the work tree", a branch's name.
    pub source: String,
    #[serde(default)]
    pub source_kind: SourceKind,
    pub message: Option<String>,
    /// Untracked credential files that were kept out of `tree`.
    #[serde(default)]
    pub excluded: Vec<String>,
}

impl Change {
    pub fn new(base: Oid, tree: Oid, source: impl Into<String>) -> Self {
        let (source, source_kind) = (source.into(), SourceKind::Named);
        Self { base, tree, commit: None, source, source_kind, message: None, excluded: Vec::new() }
    }
}

/// How many components a changed path may have.
pub const MAX_PATH_DEPTH: usize = 200;

#[derive(Debug, thiserror::Error)]
#[error("the path {path:?} {why}; use a path inside the repository, relative to its root")]
pub struct BadPath {
    pub path: String,
    pub why: &'static str,
}

/// Refuses paths that leave the repository or reach git's own files on any file system.
pub fn check_path(path: &str) -> Result<(), BadPath> {
    let why = if path.is_empty() {
        "is empty"
    } else if path.starts_with('/') {
        "is absolute"
    } else if path.contains('\0') {
        "holds a NUL character"
    } else if path.split('/').any(|part| part == "..") {
        "has a `..` component"
    } else if path.split('/').any(|part| part.is_empty() || part == ".") {
        "has an empty or `.` component"
    } else if path.split(['/', '\\']).any(names_git_folder) {
        "has a `.git` component"
    } else if path.split('/').any(|part| part.len() > 255) {
        "has a component longer than 255 bytes"
    } else if path.len() > 3000 || path.split('/').count() > MAX_PATH_DEPTH {
        "is longer than 3,000 bytes, or more than 200 folders deep"
    } else {
        return Ok(());
    };
    Err(BadPath { path: path.to_owned(), why })
}

/// NTFS ignores trailing dots, spaces and stream names, and HFS+ ignores some invisible characters.
fn names_git_folder(part: &str) -> bool {
    let invisible = |c: &char| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let visible: String = part.chars().filter(|c| !invisible(c)).collect();
    let name = visible.split(':').next().unwrap_or_default().trim_end_matches(['.', ' ']);
    name.eq_ignore_ascii_case(".git") || name.eq_ignore_ascii_case("git~1")
}

#[cfg(test)]
mod tests {
    use super::check_path;

    #[test]
    fn paths_stay_inside_and_away_from_git() {
        for good in ["a", "src/a.py", ".gitignore", ".github/x", "a..b", "with space/é"] {
            assert!(check_path(good).is_ok(), "{good}");
        }
        for bad in ["", "/a", "../a", "a/../b", "a//b", ".git", "x/.GiT/config", ".git./x", "GIT~1/x", ".g\u{200c}it/x"]
        {
            assert!(check_path(bad).is_err(), "{bad}");
        }
    }
}
