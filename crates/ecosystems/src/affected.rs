//! Which tests a change can affect, by the imports and by what the tests loaded on the base. In case of doubt, all.

use std::collections::{BTreeMap, BTreeSet};

use proofbox_judge::{Grain, TestRun};
use proofbox_report::Files;
use proofbox_report::text::has_word;
use proofbox_syntax::import_graph::{ImportGraph, Paths, stem};
use proofbox_syntax::outline::Outline;
use proofbox_syntax::path::{extension, split};
use proofbox_syntax::{harness, is_source};

use crate::part::Part;
use crate::project::Project;
use crate::registry::{ECOSYSTEMS, is_manifest};
use crate::suite::Suite;

/// A page at the root with a name in capitals, such as README.md. Any other page may be a template or the program's help.
fn is_prose(path: &str) -> bool {
    ["md", "rst", "adoc"].contains(&extension(path)) && !path.contains('/') && !stem(path).contains(char::is_lowercase)
}

pub struct AffectedTests<'a> {
    pub suite: &'a Suite,
    pub tree: &'a dyn Files,
    pub changed: &'a BTreeSet<String>,
    /// A whole run on the base.
    pub base: &'a TestRun,
    /// Where the tree's symbolic links point.
    pub linked: &'a [String],
    /// Test files and packages that are wanted in any case.
    pub wanted: BTreeSet<&'a str>,
}

impl AffectedTests<'_> {
    /// Why every test must run, if that is clear without reading any source.
    pub fn why_unknown(&self) -> Option<String> {
        let Self { suite, changed, base, .. } = self;
        let is_other =
            |path: &&String| !is_prose(path) && (!is_source(path) || is_manifest(path) || !suite.speaks(path));
        let compiles =
            suite.builds.iter().find(|build| build.needed && !(suite.only_compiles() && suite.can_skip_test_files()));
        if let Some(path) = changed.iter().find(is_other) {
            Some(format!("any test may depend on {path}"))
        } else if let Some(build) = compiles {
            Some(format!("they run what `{}` makes", build.command))
        } else if !suite.needs.is_empty() {
            Some("any test may reach it through a service".into())
        } else if base.grain == Grain::Whole || !base.complete {
            Some("their runner cannot be told to leave some out".into())
        } else {
            None
        }
    }

    /// The part that skips the tests which the change cannot affect, or why every test must run.
    pub fn answer(&self, outlines: &BTreeMap<String, Outline>) -> Result<Part, String> {
        let Self { tree, changed, base, .. } = self;
        let homes: Paths<'_> = base.tests.iter().filter_map(|test| test.home().map(String::as_str)).collect();
        let home_of = |path: &str| homes.get(path).or_else(|| homes.get(split(path).0)).copied();
        let graph = ImportGraph::new(outlines, is_manifest);
        let (reached, tops) = graph.closure(changed.iter().map(String::as_str).filter(|path| !is_prose(path)));
        // A program that one test has started may serve others.
        let may_start = base.loads.is_empty() || base.loads.values().any(|load| load.starts_programs);
        let (blind, blind_tops) = graph.closure(graph.opaque_files(*tree, |path| self.suite.speaks(path), may_start));
        let is_new_test = |path: &str| changed.contains(path) && harness::names_tests(path);
        // A runner loads its settings and fixtures without any import.
        let is_unimported = |path: &&&str| home_of(path).is_none() && !is_new_test(path) && harness::is_harness(path);
        let is_fixture = |path: &&&str| harness::is_shared_fixture(path);
        if let Some(path) = reached.union(&blind).collect::<Vec<_>>().into_iter().find(is_fixture) {
            return Err(format!("the change may reach {path}"));
        } else if let Some(path) = tops.iter().chain(&blind_tops).find(is_unimported) {
            return Err(format!("the change may reach {path}, which the runner may load for any test"));
        }
        if let Some(why) = self.route_without_imports(
            &reached,
            &reached.union(&blind).copied().filter(|path| home_of(path).is_none()).collect(),
        ) {
            return Err(why);
        }
        for path in changed.iter().filter(|path| !is_prose(path) && !is_new_test(path)) {
            if graph.closure([path.as_str()]).0.iter().all(|path| home_of(path).is_none() && !is_new_test(path)) {
                return Err(format!("no test is seen to import {path}"));
            }
        }
        let mut kept: Paths<'_> = reached.union(&blind).filter_map(|path| home_of(path)).collect();
        kept.extend(base.loads.iter().filter(|(_, load)| load.starts_programs).filter_map(|(file, _)| home_of(file)));
        kept.extend(&self.wanted);
        // Strings name modules too: in doc tests, for mocks, as paths.
        let has_prose = changed.iter().any(|path| is_prose(path));
        for path in outlines.keys().filter(|path| has_prose || homes.contains(path.as_str())) {
            let text = tree.text(path).unwrap_or_default();
            let is_named =
                |one: &&String| if is_prose(one) { text.contains(split(one).1) } else { has_word(&text, stem(one)) };
            match (
                changed.iter().filter(|one| is_prose(one) || homes.contains(path.as_str())).find(is_named),
                homes.get(path.as_str()),
            ) {
                (Some(_), Some(home)) => _ = kept.insert(home),
                (Some(prose), None) if !is_manifest(path) => return Err(format!("{path} may read {prose}")),
                _ => {}
            }
        }
        // Test files that are not source code, such as doc tests, have no imports, so they always run.
        kept.extend(homes.iter().filter(|home| tree.has(home) && !outlines.contains_key(**home)));
        for (file, load) in base.loads.iter().filter(|(file, _)| !kept.contains(file.as_str())) {
            if let Some(path) =
                load.paths.iter().find(|path| reached.contains(path.as_str()) || changed.contains(*path))
            {
                let who = if file.is_empty() { "the runner" } else { file };
                return Err(format!("{who} loads {path} without an import that shows it"));
            }
        }
        let new = changed.iter().filter(|path| is_new_test(path) && tree.has(path)).cloned();
        Ok(Part::without(
            homes.difference(&kept).map(|home| (*home).to_owned()).collect(),
            kept.iter().map(|home| (*home).to_owned()).chain(new).collect(),
        ))
    }

    /// Why any test might get to the change, though no import leads there. `modules` are the files that could take
    /// it there, less the tests.
    fn route_without_imports(&self, reached: &Paths<'_>, modules: &Paths<'_>) -> Option<String> {
        let Self { suite, tree, changed, base, linked, .. } = self;
        let is_linked = |path: &&&str| {
            let ends = linked.iter().map(|to| split(to.trim_end_matches('/')).1);
            ends.into_iter().any(|end| [".", ".."].contains(&end) || path.split('/').any(|name| name == end))
        };
        if let Some(path) = reached.iter().find(is_linked) {
            return Some(format!("a link may lead to {path}"));
        } else if base.loads.get("").is_some_and(|load| load.starts_programs) {
            return Some("the runner or a shared fixture starts programs".into());
        } else if let Some(page) =
            changed.iter().find(|path| is_prose(path) && base.loads.values().any(|load| load.paths.contains(*path)))
        {
            return Some(format!("the tests read {page}"));
        } else if !base.loads.is_empty() {
            return None;
        }
        // If the runner does not report what it loads, its command and its settings are searched.
        let project = Project { files: *tree, dir: &suite.dir };
        let settings = |path: &str| ECOSYSTEMS.iter().find_map(|ecosystem| ecosystem.runner_settings(&project, path));
        let texts: Vec<String> = tree.paths().into_iter().filter_map(settings).chain(suite.test.clone()).collect();
        let is_named = |path: &&&str| {
            let names = [split(path).1.to_owned(), format!("/{}", stem(path))];
            texts.iter().any(|text| {
                names.iter().any(|name| {
                    text.match_indices(name).any(|(at, _)| {
                        !text[at + name.len()..].starts_with(|c: char| c.is_alphanumeric() || "/_-".contains(c))
                    })
                })
            })
        };
        modules.iter().find(is_named).map(|path| format!("the runner's command or settings name {path}"))
    }
}
