//! A change written as JSON.

use std::collections::BTreeSet;

use base64::Engine;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::change::{BadPath, check_path};
use crate::text::{in_utf8, suggest_key};

const MAX_FILES: usize = 100_000;

#[derive(Debug)]
pub struct Proposal {
    pub base: Option<String>,
    pub message: Option<String>,
    pub must_fix: Vec<String>,
    pub quick: bool,
    pub edits: Edits,
}

#[derive(Debug)]
pub enum Edits {
    Files(Vec<ProposedFile>),
    Patch(Vec<u8>),
}

#[derive(Debug)]
pub struct ProposedFile {
    pub path: String,
    pub content: Content,
}

#[derive(Debug)]
pub enum Content {
    /// Whatever is `None` stays as it is on the base.
    File {
        bytes: Option<Vec<u8>>,
        executable: Option<bool>,
    },
    Symlink(String),
    Deleted,
}

#[derive(Debug, thiserror::Error)]
pub enum ProposalError {
    #[error("the proposal is not valid: {0}")]
    Invalid(String),
    #[error("the proposal's entry for {path:?} {why}")]
    File { path: String, why: String },
    #[error(transparent)]
    Path(#[from] BadPath),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `files` or `patch`")]
struct Written {
    base: Option<String>,
    message: Option<String>,
    must_fix: Option<Vec<String>>,
    quick: Option<bool>,
    files: Option<Vec<WrittenFile>>,
    patch: Option<String>,
}

/// One file of a proposal. Give one of `content`, `content_base64`, `symlink` and `delete`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `path` and `content`")]
#[schema(as = ProposedFile)]
pub struct WrittenFile {
    /// Relative to the repository's root.
    path: String,
    /// The whole new text.
    content: Option<String>,
    content_base64: Option<String>,
    /// The path that the link points to.
    symlink: Option<String>,
    executable: Option<bool>,
    delete: Option<bool>,
}

impl Edits {
    pub fn written(files: Option<Vec<WrittenFile>>, patch: Option<String>) -> Result<Self, ProposalError> {
        match (files, patch) {
            (Some(files), None) => Ok(Self::Files(files_of(files)?)),
            (None, Some(patch)) => Ok(Self::Patch(patch.into_bytes())),
            _ => Err(ProposalError::Invalid("give exactly one of `files` and `patch`".into())),
        }
    }
}

impl Proposal {
    pub fn parse(json: &[u8]) -> Result<Self, ProposalError> {
        let written: Written = serde_json::from_slice(&in_utf8(json))
            .map_err(|cause| ProposalError::Invalid(suggest_key(&cause.to_string())))?;
        let edits = Edits::written(written.files, written.patch)?;
        let must_fix = written.must_fix.unwrap_or_default();
        Ok(Self { base: written.base, message: written.message, must_fix, quick: written.quick == Some(true), edits })
    }
}

fn files_of(written: Vec<WrittenFile>) -> Result<Vec<ProposedFile>, ProposalError> {
    if written.len() > MAX_FILES {
        return Err(ProposalError::Invalid(format!(
            "it has more than {MAX_FILES} files; commit them, and check the commit"
        )));
    }
    let mut seen = BTreeSet::new();
    let mut files = Vec::new();
    for file in written {
        let path = file.path.replace('\\', "/").trim_start_matches("./").to_owned();
        check_path(&path)?;
        let wrong = |why: String| ProposalError::File { path: path.clone(), why };
        if matches!(path.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', b'/', ..]) {
            return Err(wrong("is absolute; give it relative to the repository's root".into()));
        } else if !seen.insert(path.clone()) {
            return Err(wrong("appears twice; keep one".into()));
        }
        let content = content_of(file).map_err(wrong)?;
        files.push(ProposedFile { path, content });
    }
    Ok(files)
}

fn content_of(file: WrittenFile) -> Result<Content, String> {
    let executable = file.executable;
    match (file.content, file.content_base64, file.symlink, file.delete.unwrap_or(false)) {
        (Some(text), None, None, false) => Ok(Content::File { bytes: Some(text.into_bytes()), executable }),
        (None, Some(mut encoded), None, false) => {
            encoded.retain(|c| !c.is_ascii_whitespace());
            let decoded = base64::engine::general_purpose::STANDARD.decode(encoded);
            let bytes = decoded.map_err(|cause| format!("has a `content_base64` that is not base64: {cause}"))?;
            Ok(Content::File { bytes: Some(bytes), executable })
        }
        (None, None, Some(to), false) if to.is_empty() || to.contains('\0') || to.len() > 4095 => {
            Err("has a `symlink` that is no path; give the path that the link points to".into())
        }
        (None, None, Some(to), false) => Ok(Content::Symlink(to)),
        (None, None, None, true) => Ok(Content::Deleted),
        (None, None, None, false) if executable.is_some() => Ok(Content::File { bytes: None, executable }),
        _ => Err("needs exactly one of `content`, `content_base64`, `symlink` and `delete`".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::Proposal;

    #[test]
    fn each_mistake_is_named() {
        for (json, cause) in [
            ("{", "EOF"),
            ("{}", "exactly one of `files` and `patch`"),
            (r#"{"file": []}"#, "did you mean `files`?"),
            (r#"{"files": [{"path": "C:\\a", "content": ""}]}"#, "is absolute"),
            (r#"{"files": [{"path": "a\\..\\b", "content": ""}]}"#, "`..`"),
            (r#"{"files": [{"path": "a"}]}"#, "needs exactly one"),
            (r#"{"files": [{"path": "a", "content": "", "delete": true}]}"#, "needs exactly one"),
            (r#"{"files": [{"path": "a", "content_base64": "*"}]}"#, "not base64"),
            (r#"{"files": [{"path": "a", "content": ""}, {"path": "./a", "content": ""}]}"#, "twice"),
        ] {
            let message = Proposal::parse(json.as_bytes()).unwrap_err().to_string();
            assert!(message.contains(cause), "{json}: {message}");
        }
    }
}
