//! Maps a sandbox's fixed paths to a folder on the host, because local mode has no separate root.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::layer::Kind;
use crate::layer::items::{self, Item, Writer};
use crate::{Error, HOME, MountKind, ReadOnlyMount, WORK};

const FIXED: [&str; 6] = [WORK, HOME, "/proofbox/out", "/proofbox/tools", "/proofbox/select", "/proofbox/objects"];
/// The files of a layer that proofbox wrote, and that name fixed paths.
const NAMING_FILES: [&str; 2] = ["alternates", "proofbox.pth"];

#[derive(Clone)]
pub(super) struct LocalRoot(String);

impl LocalRoot {
    /// Refuses special characters, because the path goes into scripts unquoted.
    pub fn new(root: PathBuf) -> Result<Self, Error> {
        let plain = root.to_str().filter(|text| text.chars().all(|c| c.is_alphanumeric() || "/._-+@".contains(c)));
        plain.map(|text| Self(text.to_owned())).ok_or_else(|| {
            let message = format!("local mode cannot work in {}", root.display());
            Error::new(message, "set PROOFBOX_HOME to a path without spaces or punctuation")
        })
    }

    pub fn root(&self) -> &Path {
        Path::new(&self.0)
    }

    pub fn path(&self, inside: &str) -> PathBuf {
        format!("{}{inside}", self.0).into()
    }

    fn inward(&self, text: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(text.len());
        for (at, byte) in text.iter().enumerate() {
            let continues_a_path = at > 0 && (text[at - 1].is_ascii_alphanumeric() || b"._".contains(&text[at - 1]));
            if !continues_a_path && FIXED.iter().any(|fixed| text[at..].starts_with(fixed.as_bytes())) {
                out.extend(self.0.as_bytes());
            }
            out.push(*byte);
        }
        out
    }

    pub fn inward_os(&self, text: &OsStr) -> OsString {
        OsString::from_vec(self.inward(text.as_bytes()))
    }

    pub fn outward(&self, mut text: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(text.len());
        while let Some((byte, rest)) = text.strip_prefix(self.0.as_bytes()).unwrap_or(text).split_first() {
            out.push(*byte);
            text = rest;
        }
        out
    }

    /// Rewrites the fixed paths in proofbox's own files, in the layers and beside them, to their local paths.
    pub fn adapt(&self, shown: &[ReadOnlyMount]) -> io::Result<()> {
        let layers = self.path(crate::job::LAYERS);
        self.rewrite(&layers, &layers, |path| {
            path.file_name().is_some_and(|name| NAMING_FILES.map(OsStr::new).contains(&name))
        })?;
        for ReadOnlyMount { source, target, kind } in shown {
            let (target, is_text) = (self.path(target), *kind == MountKind::Scripts);
            fs::create_dir_all(if is_text { &target } else { target.parent().unwrap_or(&target) })?;
            if is_text { self.rewrite(source, &target, |_| true)? } else { symlink(source, target)? }
        }
        Ok(())
    }

    fn rewrite(&self, from: &Path, to: &Path, wanted: impl Fn(&Path) -> bool) -> io::Result<()> {
        let writer = Writer::new(to, &[])?;
        items::walk(from, &mut |path, _, node| {
            if node.kind != Kind::File || !wanted(path) {
                return Ok(());
            }
            let text = self.inward(&fs::read(from.join(path))?);
            writer.put(
                path,
                Item::File {
                    mode: node.mode,
                    modified: node.modified,
                    size: text.len() as u64,
                    contents: &mut &text[..],
                },
            )
        })
    }
}
