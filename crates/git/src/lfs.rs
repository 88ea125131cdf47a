//! Git LFS. A tree holds pointers, and the repository's own LFS store holds the contents that have been fetched.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use proofbox_report::{Entry, Oid};
use sha2::{Digest, Sha256};

use crate::edits::Index;
use crate::{Error, GitStore, Tree, command};

/// The limit in Git LFS's specification.
const MAX_POINTER_BYTES: usize = 1024;

struct Pointer {
    sha256: String,
    size: u64,
}

impl Pointer {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok().filter(|text| text.len() < MAX_POINTER_BYTES)?;
        let mut lines = text.strip_prefix("version https://git-lfs.github.com/spec/v1\n")?.lines();
        let sha256 = lines.next()?.strip_prefix("oid sha256:")?.to_owned();
        let size = lines.next()?.strip_prefix("size ")?.parse().ok()?;
        (sha256.len() == 64 && sha256.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(Self { sha256, size })
    }

    fn stands_for(&self, file: &Path) -> bool {
        file.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() == self.size)
            && sha256_of(file).is_ok_and(|digest| digest == self.sha256)
    }
}

fn sha256_of(file: &Path) -> io::Result<String> {
    let (mut reader, mut hasher) = (BufReader::new(File::open(file)?), Sha256::new());
    while let chunk @ [_, ..] = reader.fill_buf()? {
        let length = chunk.len();
        hasher.update(chunk);
        reader.consume(length);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

impl GitStore {
    fn lfs_objects(&self) -> PathBuf {
        self.repository.common.join("lfs/objects")
    }

    fn pointer_in(&self, entry: &Entry) -> Option<Pointer> {
        entry.mode.is_file().then(|| Pointer::parse(&self.blob(&entry.oid).ok()?))?
    }

    fn contents_of(&self, pointer: &Pointer) -> Option<PathBuf> {
        let name = &pointer.sha256;
        let file = self.lfs_objects().join(&name[..2]).join(&name[2..4]).join(name);
        file.metadata().is_ok_and(|found| found.len() == pointer.size).then_some(file)
    }

    /// The pointers that the tree's attributes give to LFS, each with the file that holds its contents, if there is one.
    fn lfs_files(&self, tree: &Oid) -> Result<Vec<(PathBuf, Option<PathBuf>)>, Error> {
        if !self.lfs_objects().is_dir() {
            return Ok(Vec::new());
        }
        let files = self.tree(tree)?;
        let listed = self.memo(tree, "lfs", || self.with_lfs_attribute(&files))?;
        let with_contents = |path: PathBuf| {
            let pointer = self.pointer_in(&files.get(&path)?)?;
            Some((path, self.contents_of(&pointer)))
        };
        Ok(command::fields(&listed).map(command::path).filter_map(with_contents).collect())
    }

    /// Differs whenever a checkout of the tree would get the contents of other pointers.
    pub fn lfs_fingerprint(&self, tree: &Oid) -> Result<String, Error> {
        let missing =
            self.lfs_files(tree)?.into_iter().filter(|(_, contents)| contents.is_none()).map(|(path, _)| path);
        Ok(format!("{} {:?}", self.lfs_objects().is_dir(), Vec::from_iter(missing)))
    }

    fn with_lfs_attribute(&self, tree: &Tree<'_>) -> Result<Vec<u8>, Error> {
        let (index, paths) = (Index::of(self, &tree.oid)?, tree.entries().keys().map(PathBuf::as_path));
        let ask = index.git().args(["check-attr", "--cached", "-z", "--stdin", "filter"]);
        let answer = ask.input(command::listed(paths)).bytes()?;
        // Each answer has a path, the attribute and its value.
        let fields: Vec<&[u8]> = answer.split(|byte| *byte == 0).collect();
        Ok(fields.chunks_exact(3).filter(|one| one[2] == b"lfs").flat_map(|one| [one[0], b"\0"].concat()).collect())
    }

    /// Replaces the pointers that were just written into a checkout, and tells its `index` not to look at those files.
    pub(crate) fn fill_lfs_files(
        &self,
        tree: &Oid,
        only: Option<&[&Path]>,
        into: &Path,
        index: &Path,
    ) -> Result<(), Error> {
        let files: Vec<_> =
            self.lfs_files(tree)?.into_iter().filter_map(|(path, contents)| Some((path, contents?))).collect();
        for (path, contents) in files.iter().filter(|(path, _)| only.is_none_or(|only| only.contains(&&**path))) {
            if contents.file_name().is_none_or(|name| sha256_of(contents).is_ok_and(|digest| *digest != *name)) {
                let remedy = format!("remove {}, and run `git lfs fetch`", contents.display());
                return Err(Error::Input(format!("Git LFS has a damaged copy of {}; {remedy}", path.display())));
            }
            io::copy(&mut File::open(contents)?, &mut File::create(into.join(path))?)?;
        }
        if !files.is_empty() {
            let git = self.git().env("GIT_INDEX_FILE", fs::canonicalize(index)?).env("GIT_WORK_TREE", into);
            let git = git.args(["-C"]).args([into]).args(["update-index", "--assume-unchanged", "-z", "--stdin"]);
            git.input(command::listed(files.iter().map(|(path, _)| path.as_path()))).bytes()?;
        }
        Ok(())
    }

    /// Whether an entry is a pointer whose contents are not on this machine.
    pub fn lacks_lfs_contents(&self, entry: &Entry) -> bool {
        self.pointer_in(entry).is_some_and(|pointer| self.contents_of(&pointer).is_none())
    }

    /// Whether an entry is a pointer to what this file holds.
    pub fn points_to(&self, entry: &Entry, file: &Path) -> bool {
        self.lfs_objects().is_dir() && self.pointer_in(entry).is_some_and(|pointer| pointer.stands_for(file))
    }
}
