//! Finds the unchanged files whose functions may lead to a change, and the literals in which the two sides differ.

use std::collections::{BTreeMap, BTreeSet};

use proofbox_calls::{Hints, Value};
use proofbox_ecosystems::calls::harness_for;
use proofbox_ecosystems::product::is_product;
use proofbox_report::Files;
use proofbox_syntax::changed::SourceEdit;
use proofbox_syntax::path::split;
use proofbox_syntax::{literals, pattern};

use crate::subject::Subject;

/// Each of these gets markers, and has to be compiled anew.
const MAX_RECORDED_FILES: usize = 12;
const MAX_FILES: usize = 40;

/// `changed` are the paths of the files with changed functions or constants. `callers` are those that the index names.
pub(crate) fn files(subject: &Subject<'_>, changed: &[&str], callers: &[String]) -> Vec<String> {
    let (Subject { base, tree, .. }, mut seen) =
        (subject, BTreeSet::from_iter(changed.iter().map(|path| path.to_string())));
    let languages: BTreeSet<&str> = changed.iter().filter_map(|path| Some(harness_for(path)?.0)).collect();
    if languages.is_empty() {
        return Vec::new();
    }
    let is_compiled = |path: &str| harness_for(path).is_some_and(|(_, harness)| harness.is_compiled());
    // A compiled language's constructors may stand anywhere in the package.
    let folders: BTreeSet<&str> = changed.iter().filter(|path| is_compiled(path)).map(|path| split(path).0).collect();
    let all = if folders.is_empty() { Vec::new() } else { tree.paths() };
    let beside = all.into_iter().filter(|path| folders.contains(split(path).0)).map(String::from);
    let callers = callers.iter().cloned().chain(beside);
    let is_wanted = |path: &String| {
        harness_for(path).is_some_and(|(name, _)| languages.contains(name))
            && is_product(base, path)
            && seen.insert(path.clone())
    };
    let (compiled, recorded): (Vec<String>, Vec<String>) =
        callers.filter(is_wanted).partition(|path| is_compiled(path));
    recorded.into_iter().take(MAX_RECORDED_FILES).chain(compiled.into_iter().take(MAX_FILES)).collect()
}

pub(crate) fn hints(edits: &[SourceEdit<'_>]) -> Hints {
    let mut hints = Hints::default();
    for edit in edits {
        let (mut removed, mut added): (_, Vec<Value>) = (literals::in_file(edit.path, edit.old), Vec::new());
        for literal in literals::in_file(edit.path, edit.new) {
            match removed.iter().position(|old| *old == literal) {
                Some(place) => _ = removed.remove(place),
                None => added.push(literal),
            }
        }
        let mut counts: BTreeMap<&str, i32> = BTreeMap::new();
        for (text, step) in [(edit.old, -1), (edit.new, 1)] {
            let code = text
                .lines()
                .filter(|line| !pattern!(r"^\s*(#|//|/?\*|(async )?def |function |import |from )").is_match(line));
            code.flat_map(|line| pattern!(r"[A-Za-z_]\w*").find_iter(line))
                .for_each(|word| *counts.entry(word.as_str()).or_default() += step);
        }
        hints.words.extend(counts.into_iter().filter(|(_, count)| *count != 0).map(|(word, _)| word.into()));
        hints.added.extend(added);
        hints.removed.extend(removed);
    }
    hints
}
