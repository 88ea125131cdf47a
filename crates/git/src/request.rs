//! The ways to name a change, and the base that each one implies.

use proofbox_report::{Change, Edits, Oid, SourceKind, check_path};

use crate::command::both;
use crate::{Error, GitStore, Snapshot};

#[derive(Debug)]
pub struct Request {
    pub source: Source,
    pub base: Option<String>,
    pub message: Option<String>,
}

#[derive(Debug)]
pub enum Source {
    /// The work tree against HEAD; if it is clean, HEAD against the target.
    WorkTree,
    /// Against the target.
    Revision(String),
    /// Against HEAD.
    Edits(Edits),
    /// A change that was checked before, against its own base.
    Recorded(Change),
}

impl GitStore {
    pub fn resolve(&self, request: &Request) -> Result<Change, Error> {
        let repository = &self.repository;
        let named = request.base.as_deref().map(|base| repository.commit(base.trim())).transpose()?;
        let mut change = match &request.source {
            Source::Revision(name) => {
                let target = || named.map_or_else(|| repository.target().map(|(_, tip)| tip), Ok);
                let (base, commit) = both(target, || repository.commit(name).inspect(|commit| _ = self.folder(commit)));
                let commit = commit?;
                self.of_commit(Some(base?), commit, name)?
            }
            Source::Recorded(change) => match named.filter(|base| *base != change.base) {
                Some(base) => {
                    let tree =
                        self.merged(&base, &self.stand_in_commit(&change.tree, &change.base)?, &change.source)?;
                    Change { base, tree, ..change.clone() }
                }
                None => change.clone(),
            },
            Source::WorkTree => {
                let (head, snapshot) = both(
                    || repository.has_no_conflicts().and_then(|()| repository.commit("HEAD")),
                    || repository.snapshot(self),
                );
                let (head, Snapshot { tree, excluded }) = (head?, snapshot?);
                // Checks are told apart by their source, so it names the branch.
                let branch = repository.git().args(["symbolic-ref", "-q", "--short", "HEAD"]).bytes().ok();
                let branch = branch.map(|name| String::from_utf8_lossy(&name).trim().to_owned());
                let source =
                    &branch.as_ref().map_or("the work tree".into(), |branch| format!("the work tree of {branch}"));
                let change = match named {
                    base if tree == self.tree_of(&head)? => {
                        self.of_commit(base, head, branch.as_deref().unwrap_or("HEAD"))?
                    }
                    Some(base) => {
                        let tree = self.merged(&base, &self.stand_in_commit(&tree, &head)?, source)?;
                        Change::new(base, tree, source)
                    }
                    None => Change::new(head, tree, source),
                };
                Change { excluded, ..change }
            }
            Source::Edits(edits) => {
                let base = named.map_or_else(|| repository.commit("HEAD"), Ok)?;
                let ((tree, message), source) = match edits {
                    Edits::Patch(patch) => (self.patched(&base, patch)?, "a patch"),
                    Edits::Files(files) => ((self.with_files(&base, files)?, None), "a proposal"),
                };
                Change { message, source_kind: SourceKind::Anonymous, ..Change::new(base, tree, source) }
            }
        };
        // The branch may be gone since it was first checked. Its commits cannot be searched then, so only the tree
        // lands.
        if let Some(commit) = &change.commit
            && self.object(commit.as_str())?.is_none()
        {
            change.commit = None;
        }
        change.message = request.message.clone().or(change.message);
        for file in self.differences(&change.base, &change.tree)?.iter().filter(|file| file.new.is_some()) {
            check_path(&file.name())?;
        }
        Ok(change)
    }

    /// `name` becomes the change's source.
    pub fn of_commit(&self, base: Option<Oid>, commit: Oid, name: &str) -> Result<Change, Error> {
        let base = base.map_or_else(|| self.repository.target().map(|(_, tip)| tip), Ok)?;
        let (tree, message) = (self.merged(&base, &commit, name)?, self.commit(&commit)?.message);
        Ok(Change { commit: Some(commit), message, ..Change::new(base, tree, name) })
    }
}
