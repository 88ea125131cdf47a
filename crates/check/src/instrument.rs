//! Makes a copy of a tree in which some source files have markers.

use std::collections::BTreeMap;
use std::path::PathBuf;

use proofbox_calls::Function;
use proofbox_ecosystems::product;
use proofbox_git::{GitStore, Tree};
use proofbox_judge::{ChangedCode, ChangedFile};
use proofbox_report::{Entry, Mode};
use proofbox_store::Error;
use proofbox_syntax::changed::ChangedSource;

pub(crate) struct Instrumenter<'t, 'a> {
    tree: &'t Tree<'a>,
    /// It comes from the tree's id, so the tree's own code cannot know it, and call the collector itself.
    pub name: String,
    /// The functions of all files that were added.
    pub functions: Vec<Function>,
    next_marker: u32,
    copies: Vec<(PathBuf, String)>,
}

impl<'t, 'a> Instrumenter<'t, 'a> {
    pub fn new(tree: &'t Tree<'a>) -> Self {
        Self {
            tree,
            name: format!("_pb{:.8}", tree.oid.as_str()),
            functions: Vec::new(),
            next_marker: 0,
            copies: Vec::new(),
        }
    }

    /// Returns the file with its markers' numbers in the whole tree. It has no markers if its copy would not parse.
    pub fn add(&mut self, path: &str, text: &str, source: ChangedSource) -> ChangedFile {
        let (first, count) = (self.next_marker, source.marker_count());
        let collector = product::collector(path, &self.name, first..first + count).filter(|_| source.needs_copy());
        let copy = collector.and_then(|collector| source.instrumented(path, text, first, &collector));
        let has_copy = copy.is_some();
        self.copies.extend(copy.map(|copy| (path.into(), copy)));
        self.next_marker += count;
        let number = |marker: Option<u32>| marker.filter(|_| has_copy).map(|marker| first + marker);
        let renumbered = |markers: &BTreeMap<u32, u32>| {
            markers.iter().filter_map(|(marker, line)| Some((number(Some(*marker))?, *line))).collect()
        };
        self.functions.extend(source.functions.into_iter().map(|function| Function {
            id: first + function.id,
            markers: renumbered(&function.markers),
            load_markers: renumbered(&function.load_markers),
            ..function
        }));
        ChangedFile {
            path: path.into(),
            load_marker: number(source.load_marker),
            code: source.code.into_iter().map(|code| ChangedCode { marker: number(code.marker), ..code }).collect(),
            ..ChangedFile::default()
        }
    }

    /// `None` if no file has markers.
    pub fn finish(self, git: &GitStore) -> Result<Option<Tree<'a>>, Error> {
        if self.copies.is_empty() {
            return Ok(None);
        }
        let blobs = git.write_blobs(&self.copies.iter().map(|(_, text)| text.as_bytes()).collect::<Vec<_>>())?;
        let edit = |((path, _), oid): ((PathBuf, String), _)| {
            let mode = self.tree.get(&path).map_or(Mode::File, |entry| entry.mode);
            (path, Some(Entry { mode, oid }))
        };
        let oid = git.edited(&self.tree.oid, &self.copies.into_iter().zip(blobs).map(edit).collect::<Vec<_>>())?;
        Ok(Some(self.tree.changed(&oid, &git.differences(&self.tree.oid, &oid)?)))
    }
}
