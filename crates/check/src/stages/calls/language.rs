//! The functions of one suite in one language.

use std::collections::{BTreeMap, BTreeSet};

use proofbox_calls::{Catalog, Function};
use proofbox_ecosystems::Suite;
use proofbox_ecosystems::calls::{CallHarness, harness_for};
use proofbox_syntax::path::below;

use crate::context::CheckContext;

pub(super) struct LanguageCalls {
    pub harness: &'static dyn CallHarness,
    pub catalog: Catalog,
}

/// A file's functions go to the innermost suite that speaks its language.
pub(super) fn of_suite(context: &CheckContext<'_>, suites: &[Suite], suite: &Suite) -> Vec<LanguageCalls> {
    let whole = &context.instrumentation.catalog;
    let is_own = |path: &&str| {
        let around = suites
            .iter()
            .rev()
            .filter(|other| other.test.is_some() && other.speaks(path) && below(&other.dir, path).is_some());
        around.max_by_key(|other| other.dir.len()).is_some_and(|innermost| std::ptr::eq(innermost, suite))
    };
    let paths: BTreeSet<&str> = whole.functions.values().map(|function| &*function.path).collect();
    let mut languages: BTreeMap<&str, LanguageCalls> = BTreeMap::new();
    for (path, (name, harness)) in paths.into_iter().filter(is_own).filter_map(|path| Some((path, harness_for(path)?)))
    {
        let empty = || Catalog {
            hints: whole.hints.clone(),
            collector: whole.collector.clone(),
            has_entry_markers: !harness.is_compiled(),
            ..Catalog::default()
        };
        let own = whole
            .functions
            .values()
            .filter(|function| function.path == path)
            .map(|function: &Function| (function.id, function.clone()));
        languages
            .entry(name)
            .or_insert_with(|| LanguageCalls { harness, catalog: empty() })
            .catalog
            .functions
            .extend(own);
    }
    let mut changed: Vec<LanguageCalls> =
        languages.into_values().filter(|language| language.catalog.changed().next().is_some()).collect();
    for LanguageCalls { harness, catalog } in &mut changed {
        // The change may have renamed a field that is private on the base.
        if !harness.is_compiled() {
            harness.prepare(&context.subject.base, &suite.dir, catalog);
        }
        harness.prepare(&context.subject.tree, &suite.dir, catalog);
    }
    changed
}
