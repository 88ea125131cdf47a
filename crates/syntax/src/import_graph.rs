//! Which files may run which others, as far as their imports show.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use proofbox_report::Files;

use crate::conventions::ImportStyle;
use crate::harness;
use crate::languages::{self, LANGUAGES};
use crate::outline::Outline;
use crate::path::split;

pub type Paths<'a> = BTreeSet<&'a str>;

/// The name under which a file is imported.
pub fn stem(path: &str) -> &str {
    let stem = split(path).1.split('.').next().unwrap_or_default();
    let is_index = LANGUAGES.iter().any(|language| language.conventions().index_files.contains(&stem));
    if is_index { split(split(path).0).1 } else { stem }
}

pub struct ImportGraph<'a> {
    outlines: &'a BTreeMap<String, Outline>,
    /// The files by each word of their imports, and by each folder that they lie in.
    by_word: HashMap<&'a str, Vec<&'a str>>,
    by_quoted: HashMap<&'a str, Vec<&'a str>>,
    /// Manifests name modules without loading them.
    is_manifest: fn(&str) -> bool,
}

impl<'a> ImportGraph<'a> {
    pub fn new(outlines: &'a BTreeMap<String, Outline>, is_manifest: fn(&str) -> bool) -> Self {
        let [mut by_word, mut by_quoted]: [HashMap<&str, Vec<&str>>; 2] = Default::default();
        for (path, outline) in outlines {
            outline.quoted.iter().for_each(|word| by_quoted.entry(word).or_default().push(path));
            let imported = outline.imports.iter().flat_map(|import| import.split(['/', '.']));
            let words: Paths<'_> = imported.chain(split(path).0.split('/')).collect();
            words.into_iter().for_each(|word| by_word.entry(word).or_default().push(path));
        }
        Self { outlines, by_word, by_quoted, is_manifest }
    }

    fn importers(&self, path: &str) -> Paths<'a> {
        // A module's root package has the module's name, and no folder's.
        let near: Paths<'a> = if languages::conventions(path).imports == ImportStyle::PackagePaths {
            self.outlines.keys().map(String::as_str).collect()
        } else {
            let words = path.split(['/', '.']).chain([""]);
            words.filter_map(|word| self.by_word.get(word)).flatten().copied().collect()
        };
        let language = languages::of(path);
        let runs_it =
            |from: &&str| *from != path && language.is_some_and(|one| one.may_run(from, &self.outlines[*from], path));
        // Many libraries load what a string names.
        let naming = self.by_quoted.get(stem(path)).into_iter().flatten().copied();
        let naming = naming.filter(|from| *from != path && !(self.is_manifest)(from) && !harness::names_tests(path));
        near.into_iter().filter(runs_it).chain(naming).collect()
    }

    /// The files and all that may run them; and of those, the ones that no file imports.
    pub fn closure(&self, seeds: impl IntoIterator<Item = &'a str>) -> (Paths<'a>, Paths<'a>) {
        let (mut all, mut tops, mut pending) = (Paths::new(), Paths::new(), Vec::from_iter(seeds));
        while let Some(path) = pending.pop() {
            if all.insert(path) {
                let importers = self.importers(path);
                tops.extend(importers.is_empty().then_some(path));
                pending.extend(importers);
            }
        }
        (all, tops)
    }

    /// The wanted files that may run code which their imports do not show. With `may_start`, starting a program counts.
    pub fn opaque_files(&self, files: &dyn Files, is_wanted: impl Fn(&str) -> bool, may_start: bool) -> Vec<&'a str> {
        let mut blind = Vec::new();
        for language in LANGUAGES {
            let own = self.outlines.iter().filter(|(path, _)| language.grammar(path).is_some() && is_wanted(path));
            if own.clone().next().is_none() {
                continue;
            }
            let spots = language.blind_spots(files);
            let is_blind = |outline: &Outline| {
                spots.as_ref().is_none_or(|spots| {
                    outline.is_unread
                        || (spots.loads_anything)(outline)
                        || (may_start && outline.names_any(spots.starts_programs))
                })
            };
            blind.extend(own.filter(|(_, outline)| is_blind(outline)).map(|(path, _)| path.as_str()));
        }
        blind
    }
}
