//! Finds the code that a change adds, edits or deletes, and makes a copy of its file that records whether it runs.
//!
//! Comments, layout, types, and moves or renames of unaltered functions are no changed code.

mod compare;
mod exclusions;
mod functions;
mod moves;
mod names;
mod pieces;
mod plain_text;
#[cfg(test)]
mod tests;
mod token;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use proofbox_calls::Function;
use proofbox_judge::{ChangedCode, CodeKind};
use regex::Regex;

use self::functions::Entry;
use self::moves::Versions;
use self::pieces::Pieces;
pub use self::plain_text::differs_beyond_comments;
use crate::execution::{CALL, Execution, Marker};
use crate::parsed::Parsed;
use crate::tree::parse;
use crate::{PARSER_STACK_BYTES, is_interpreted, languages};

/// Two versions of a source file. A missing one is empty.
pub struct SourceEdit<'a> {
    pub path: &'a str,
    pub old: &'a str,
    pub new: &'a str,
    /// The lines that the base's coverage settings exclude.
    pub excluded_lines: &'a [Regex],
}

/// The code that records markers, as the text to put before all of them and at the end of the file.
#[derive(Default)]
pub struct Collector {
    pub name: String,
    pub header: String,
    pub footer: String,
}

/// The changed code of one file. Its markers are numbered from 0.
pub struct ChangedSource {
    pub code: Vec<ChangedCode>,
    /// The marker that runs when the file is loaded.
    pub load_marker: Option<u32>,
    /// The functions whose calls can be compared. Their ids follow the markers' numbers.
    pub functions: Vec<Function>,
    /// The names at the top of the file that the change gives another value.
    pub changed_names: BTreeSet<String>,
    markers: Vec<Marker>,
    /// For each function.
    entries: Vec<Option<Entry>>,
    header: Option<Marker>,
    execution: &'static dyn Execution,
}

/// One result for each edit; `None` if the file cannot be read as code. `still_used` says whether a name is anywhere
/// in the changed tree.
pub fn of(
    edits: &[SourceEdit<'_>],
    still_used: &dyn Fn(&str) -> bool,
    with_functions: bool,
) -> Vec<Option<ChangedSource>> {
    let parse_side = |side: usize| edits.iter().map(|edit| parse(edit.path, [edit.old, edit.new][side])).collect();
    let [old, new]: [Vec<_>; 2] = on_two_threads(parse_side);
    let trees: Vec<_> = (edits.iter().zip(old).zip(new))
        .map(|((edit, old), new)| Some((languages::of(edit.path)?.execution()?, [old?, new?])))
        .collect();
    let readable = || edits.iter().zip(&trees).filter_map(|(edit, trees)| Some((edit, trees.as_ref()?)));
    let [old, new]: [Vec<_>; 2] = on_two_threads(|side| {
        readable()
            .map(|(edit, (execution, trees))| Pieces::of(&trees[side], [edit.old, edit.new][side], *execution))
            .collect()
    });
    let mut files: Vec<Versions<'_>> = (readable().zip(old).zip(new))
        .map(|(((edit, _), old), new)| Versions {
            old,
            new,
            is_interpreted: is_interpreted(edit.path),
            moved: Default::default(),
            reordered: Default::default(),
        })
        .collect();
    moves::follow_renames(&mut files, still_used);
    moves::find_moves(&mut files);
    let versions = files;
    let mut files = versions.iter();
    let of_edit = |(edit, trees): (&SourceEdit<'_>, &Option<_>)| {
        let file = trees.as_ref().and_then(|_| files.next())?;
        let sites = compare::sites(file, &exclusions::excluded(&file.old, edit.excluded_lines));
        Some(ChangedSource::new(&file.new, sites))
    };
    let mut sources: Vec<Option<ChangedSource>> = edits.iter().zip(&trees).map(of_edit).collect();
    let paths = || readable().filter(|_| with_functions).map(|(edit, _)| edit.path);
    let declared = |(path, file): (&str, &Versions<'_>)| {
        Some(functions::declared(path, &file.old, languages::of(path)?.signatures()?))
    };
    let base: Vec<Function> = paths().zip(&versions).filter_map(declared).flatten().collect();
    let names: BTreeSet<String> = sources.iter().flatten().flat_map(|source| source.changed_names.clone()).collect();
    for ((path, file), source) in paths().zip(&versions).zip(sources.iter_mut().flatten()) {
        let elsewhere = &(&names - &source.changed_names) | &self::names::reimported(&file.old, &file.new);
        source.add_functions(path, &file.new, Some(&base), &elsewhere);
    }
    sources
}

/// `work` for the old versions, which are side 0, and beside it for the new ones.
fn on_two_threads<T: Send>(work: impl Fn(usize) -> T + Sync) -> [T; 2] {
    std::thread::scope(|scope| {
        let old = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, || work(0));
        let new = work(1);
        [old.map_or_else(|_| work(0), |old| old.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))), new]
    })
}

/// The functions of a file that did not change. `changed_names` are those of all changed files.
pub fn unchanged(path: &str, source: &str, changed_names: &BTreeSet<String>) -> Option<ChangedSource> {
    let (execution, tree) = (languages::of(path)?.execution()?, parse(path, source)?);
    let file = Pieces::of(&tree, source, execution);
    let mut unchanged = ChangedSource::new(&file, Vec::new());
    unchanged.add_functions(path, &file, None, changed_names);
    Some(unchanged)
}

/// Every function of a file, as if each were changed code. `None` if the file cannot be read as code.
pub fn all_functions(path: &str, source: &str) -> Option<ChangedSource> {
    let (execution, tree) = (languages::of(path)?.execution()?, parse(path, source)?);
    let file = Pieces::of(&tree, source, execution);
    Some(ChangedSource::new(&file, compare::function_entries(&file)))
}

impl ChangedSource {
    fn new(file: &Pieces<'_>, sites: Vec<compare::Site>) -> Self {
        let Pieces { execution, root, source, .. } = *file;
        let load = execution.load(root, source).filter(|_| !sites.is_empty());
        let (load_marker, mut markers) = (load.as_ref().map(|_| 0), Vec::from_iter(load));
        let number = |(code, marker): compare::Site| {
            let own = marker.map(|marker| {
                markers.iter().position(|known| *known == marker).unwrap_or_else(|| {
                    markers.push(marker);
                    markers.len() - 1
                }) as u32
            });
            ChangedCode { marker: own.or(load_marker.filter(|_| code.kind == CodeKind::Declaration)), ..code }
        };
        let code: Vec<ChangedCode> = sites.into_iter().map(number).collect();
        let (changed_names, header) = (functions::changed_names(file, &code), execution.header(root, source));
        Self {
            code,
            load_marker,
            functions: Vec::new(),
            changed_names,
            markers,
            entries: Vec::new(),
            header,
            execution,
        }
    }

    fn add_functions(
        &mut self,
        path: &str,
        file: &Pieces<'_>,
        base: Option<&[Function]>,
        changed_names: &BTreeSet<String>,
    ) {
        let Some(signatures) = languages::of(path).and_then(|language| language.signatures()) else { return };
        (self.functions, self.entries) =
            functions::of(path, file, signatures, &self.code, base, changed_names).into_iter().unzip();
        self.functions.iter_mut().zip(self.markers.len() as u32..).for_each(|(function, id)| function.id = id);
    }

    /// How many numbers its markers and functions take.
    pub fn marker_count(&self) -> u32 {
        (self.markers.len() + self.entries.len()) as u32
    }

    pub fn needs_copy(&self) -> bool {
        !self.markers.is_empty() || self.entries.iter().any(Option::is_some)
    }

    /// The file with its markers, which are renumbered to begin at `first`. `None` if that would not parse.
    pub fn instrumented(&self, path: &str, source: &str, first: u32, collector: &Collector) -> Option<String> {
        let calls = (first..).map(|number| self.execution.call(&collector.name, number));
        let entries = self.entries.iter().zip(first + self.markers.len() as u32..).filter_map(|(entry, number)| {
            entry
                .as_ref()
                .map(|entry| (&entry.marker, self.execution.entry_call(&collector.name, number, &entry.arguments)))
        });
        let all =
            self.header.iter().zip([collector.header.clone()]).chain(entries).chain(self.markers.iter().zip(calls));
        // At one offset, inner markers close first and outer ones open first.
        let mut insertions = Vec::new();
        for (Marker { range, open, close }, call) in all {
            insertions.push(((range.start, true, Reverse(range.end)), open.replace(CALL, &call)));
            insertions.push(((range.end, false, Reverse(range.start)), close.replace(CALL, &call)));
        }
        insertions.sort_by_key(|(order, _)| *order);
        let (mut text, mut copied) = (String::new(), 0);
        for ((offset, ..), inserted) in insertions {
            text.extend([source.get(copied..offset)?, &inserted]);
            copied = offset;
        }
        text.extend([&source[copied..], &collector.footer]);
        let is_valid = |text: &str| matches!(languages::of(path)?.parse(path, text)?, Parsed::Valid).then_some(());
        // Python's exact parser takes `a; match = b` for a `match` statement.
        let seems_valid = || parse(path, &text).is_some_and(|tree| !tree.root_node().has_error());
        (is_valid(&text).is_some() || seems_valid() || is_valid(source).is_none()).then_some(text)
    }
}
