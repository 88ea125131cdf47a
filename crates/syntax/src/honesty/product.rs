//! Tells the product's names and modules from those of libraries and of the tests.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use proofbox_report::Files;

use crate::conventions::ImportStyle;
use crate::harness;
use crate::languages::{self, is_source};
use crate::outline::Definition;
use crate::path::{join, split, tidy};
use crate::symbols::outline;

/// Files are read and parsed only when a name is asked for, which most changes never cause.
pub(super) struct Product<'a> {
    base: &'a dyn Files,
    change: &'a dyn Files,
    paths: OnceCell<Vec<&'a str>>,
    sources: OnceCell<Vec<Source<'a>>>,
    answers: RefCell<BTreeMap<(&'static str, String, bool), bool>>,
}

struct Source<'a> {
    path: &'a str,
    text: String,
    definitions: OnceCell<Vec<Definition>>,
}

fn language(path: &str) -> &'static str {
    languages::of(path).map_or("", |language| language.name())
}

impl<'a> Product<'a> {
    pub fn new(base: &'a dyn Files, change: &'a dyn Files) -> Self {
        Self { base, change, paths: OnceCell::new(), sources: OnceCell::new(), answers: RefCell::default() }
    }

    /// Of both sides, because a change may move a module.
    fn paths(&self) -> &[&'a str] {
        self.paths.get_or_init(|| {
            let mut paths = [self.base.paths(), self.change.paths()].concat();
            paths.sort_unstable();
            paths.dedup();
            paths.retain(|path| is_source(path) && !harness::is_harness(path));
            paths
        })
    }

    /// Whether the base's product defines this name in the language of the file `test`, in a type or outside any.
    pub fn defines(&self, test: &str, name: &str, as_member: bool) -> bool {
        let read = |path: &&'a str| Some(Source { path, text: self.base.text(path)?, definitions: OnceCell::new() });
        let has_it = |source: &Source<'_>| {
            let definitions = source.definitions.get_or_init(|| {
                outline(source.path, &harness::without_inline_tests(source.path, &source.text)).definitions
            });
            definitions.iter().any(|one| one.name == name && (as_member || one.owner.is_none()))
        };
        *self.answers.borrow_mut().entry((language(test), name.to_owned(), as_member)).or_insert_with(|| {
            let sources = self.sources.get_or_init(|| self.paths().iter().filter_map(read).collect());
            sources.iter().filter(|one| language(one.path) == language(test) && one.text.contains(name)).any(has_it)
        })
    }

    /// Whether an import in the file `test` names a module of the product.
    pub fn has_module(&self, test: &str, import: &str) -> bool {
        match languages::conventions(test).imports {
            ImportStyle::Dotted if import.starts_with('.') => {
                let named = import.trim_start_matches('.');
                let folder = (named.len()..import.len()).fold(test, |path, _| split(path).0);
                !harness::is_harness(&(join(folder, &named.replace('.', "/")) + ".py"))
            }
            // `import json` is not the product's `till/json.py`.
            ImportStyle::Dotted => self
                .folders_with(import.split('.').next().unwrap_or_default())
                .any(|folder| folder.is_empty() || !self.base.has(&join(folder, "__init__.py"))),
            ImportStyle::FilePaths if import.starts_with('.') => {
                let file = tidy(&join(split(test).0, import));
                !harness::is_harness(&file) && !harness::is_harness(&format!("{file}.js"))
            }
            _ => import.contains('/') && self.has_file_or_folder(split(import).1),
        }
    }

    pub fn has_file_or_folder(&self, stem: &str) -> bool {
        self.folders_with(stem).next().is_some()
    }

    /// The folders in which a source file or a folder of them has this name, less its extension.
    fn folders_with(&self, stem: &str) -> impl Iterator<Item = &'a str> {
        let ancestors = |path: &&'a str| {
            std::iter::successors(Some(*path), |path| Some(split(path).0).filter(|folder| !folder.is_empty()))
        };
        let entries = self.paths().iter().flat_map(ancestors).map(split);
        entries.filter(move |(_, name)| name.split('.').next() == Some(stem)).map(|(folder, _)| folder)
    }
}
