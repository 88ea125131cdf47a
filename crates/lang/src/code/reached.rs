//! Which tests a change can reach. It is read from imports, and held against what the tests loaded on the base.
//! Wherever the two leave a doubt, the answer is every test.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use proofbox_judge::{Grain, Outcome, TestRun};
use proofbox_report::Files;

use super::is_source;
use super::symbols::Outline;
use crate::project::{extension, split};
use crate::{ECOSYSTEMS, Part, Suite, data, harness, is_manifest};

type Paths<'a> = BTreeSet<&'a str>;

/// The keys of a package.json that name files for the package's users, and not for its tools.
const ENTRY_POINTS: [&str; 8] = ["main", "module", "exports", "bin", "browser", "types", "files", "typings"];

pub(crate) struct BlindSpots {
    /// Whether a file loads code by a name that it does not spell out, or that leads we know not where.
    pub loads_anything: Box<dyn Fn(&Outline) -> bool>,
    /// Imports and names with which a file starts programs.
    pub starts_programs: &'static [&'static str],
}

impl Outline {
    pub(crate) fn names_any(&self, names: &[&str]) -> bool {
        let mentioned = self.mentions.iter().map(|mention| &mention.name);
        self.imports.iter().chain(mentioned).any(|name| names.contains(&name.as_str()))
    }
}

/// The name by which other files speak of one.
fn stem(path: &str) -> &str {
    match split(path).1.split('.').next().unwrap_or_default() {
        "__init__" | "__main__" | "index" => split(split(path).0).1,
        stem => stem,
    }
}

/// A README and its like. Any other page may be a template or the program's help.
fn is_prose(path: &str) -> bool {
    ["md", "rst", "adoc"].contains(&extension(path)) && !path.contains('/') && !stem(path).contains(char::is_lowercase)
}

struct Graph<'a> {
    outlines: &'a BTreeMap<String, Outline>,
    /// The files by each word of their imports, and by each folder that they lie in.
    by_word: HashMap<&'a str, Vec<&'a str>>,
    by_quoted: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Graph<'a> {
    fn new(outlines: &'a BTreeMap<String, Outline>) -> Self {
        let [mut by_word, mut by_quoted]: [HashMap<&str, Vec<&str>>; 2] = Default::default();
        for (path, outline) in outlines {
            outline.quoted.iter().for_each(|word| by_quoted.entry(word).or_default().push(path));
            let imported = outline.imports.iter().flat_map(|import| import.split(['/', '.']));
            let words: Paths<'_> = imported.chain(split(path).0.split('/')).collect();
            words.into_iter().for_each(|word| by_word.entry(word).or_default().push(path));
        }
        Self { outlines, by_word, by_quoted }
    }

    fn importers(&self, path: &str) -> Paths<'a> {
        // A Go module's root package has the module's name, and no folder's.
        let near: Paths<'a> = if extension(path) == "go" {
            self.outlines.keys().map(String::as_str).collect()
        } else {
            let words = path.split(['/', '.']).chain([""]);
            words.filter_map(|word| self.by_word.get(word)).flatten().copied().collect()
        };
        let ecosystem = ECOSYSTEMS.iter().find(|ecosystem| ecosystem.grammar(path).is_some());
        let runs_it =
            |from: &&str| *from != path && ecosystem.is_some_and(|one| one.may_run(from, &self.outlines[*from], path));
        // Many libraries load what a string names.
        let naming = self.by_quoted.get(stem(path)).into_iter().flatten().copied();
        let naming = naming.filter(|from| *from != path && !is_manifest(from) && !harness::names_tests(path));
        near.into_iter().filter(runs_it).chain(naming).collect()
    }

    /// The files and all that may run them; and of those, the ones that no file imports.
    fn closure(&self, seeds: impl IntoIterator<Item = &'a str>) -> (Paths<'a>, Paths<'a>) {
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
}

pub struct Question<'a> {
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

impl Question<'_> {
    /// What can be told without reading any source.
    pub fn is_beyond_telling(&self) -> Option<String> {
        let Self { suite, changed, base, .. } = self;
        let is_other =
            |path: &&String| !is_prose(path) && (!is_source(path) || is_manifest(path) || !suite.speaks(path));
        let compiles = suite.builds.iter().find(|build| build.needed && !build.command.starts_with("go test "));
        if let Some(path) = changed.iter().find(is_other) {
            Some(format!("any test may depend on {path}"))
        } else if let Some(build) = compiles {
            Some(format!("they run what `{}` makes", build.command))
        } else if base.grain == Grain::Whole || !base.complete {
            Some("their runner cannot be told to leave some out".into())
        } else {
            None
        }
    }

    /// The part without the tests that are out of the change's reach, or why there is none.
    pub fn answer(&self, outlines: &BTreeMap<String, Outline>) -> Result<Part, String> {
        let Self { tree, changed, base, .. } = self;
        let homes: Paths<'_> = base.tests.iter().filter_map(|test| test.home().map(String::as_str)).collect();
        let home_of = |path: &str| homes.get(path).or_else(|| homes.get(split(path).0)).copied();
        let graph = Graph::new(outlines);
        let (reached, tops) = graph.closure(changed.iter().map(String::as_str).filter(|path| !is_prose(path)));
        let (blind, blind_tops) = graph.closure(self.blind(outlines));
        let is_new_test = |path: &str| changed.contains(path) && harness::names_tests(path);
        // A runner loads its settings and fixtures without any import.
        let is_unimported = |path: &&&str| home_of(path).is_none() && !is_new_test(path) && harness::is_harness(path);
        let is_fixture = |path: &&&str| split(path).1 == "conftest.py";
        if let Some(path) = reached.union(&blind).collect::<Vec<_>>().into_iter().find(is_fixture) {
            return Err(format!("the change may reach {path}"));
        } else if let Some(path) = tops.iter().chain(&blind_tops).find(is_unimported) {
            return Err(format!("the change may reach {path}, which the runner may load for any test"));
        }
        if let Some(why) = self
            .has_another_way(&reached, &reached.union(&blind).copied().filter(|path| home_of(path).is_none()).collect())
        {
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
        // What is no source, such as a doc test, has no imports to go by.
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
        let part = Part::without(
            homes.difference(&kept).map(|home| (*home).to_owned()).collect(),
            kept.iter().map(|home| (*home).to_owned()).chain(new).collect(),
        );
        if base.tests.iter().all(|test| part.leaves_out(test) || test.outcome != Outcome::Passed) {
            Err("the change reaches none that passes on the base".into())
        } else {
            Ok(part)
        }
    }

    /// Why any test might get to the change, though no import leads there. `modules` are the files that could take
    /// it there, less the tests.
    fn has_another_way(&self, reached: &Paths<'_>, modules: &Paths<'_>) -> Option<String> {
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
        // Where the runner does not tell what it loads by itself, its command and its settings do.
        let settings = |path: &str| {
            let is_settings = split(path).1 == "package.json"
                || split(path).1.contains(".config.")
                || split(path).1.contains("rc.")
                || path.ends_with("rc");
            let text = is_settings.then(|| tree.text(path)).flatten()?;
            let is_own = split(path) == (suite.dir.as_str(), "package.json");
            let package = data::value(path, &text).filter(|_| is_own);
            let tools = package.map(|package| {
                let of_tools = data::entries(&package).filter(|(key, _)| !ENTRY_POINTS.contains(&key.as_str()));
                of_tools.map(|(_, value)| value.to_string()).collect()
            });
            Some(tools.unwrap_or(text))
        };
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

    fn blind<'a>(&self, outlines: &'a BTreeMap<String, Outline>) -> Vec<&'a str> {
        let mut blind = Vec::new();
        // What one test has started may serve others.
        let may_start = self.base.loads.is_empty() || self.base.loads.values().any(|load| load.starts_programs);
        for ecosystem in ECOSYSTEMS {
            let own = outlines.iter().filter(|(path, _)| ecosystem.grammar(path).is_some() && self.suite.speaks(path));
            if own.clone().next().is_none() {
                continue;
            }
            let spots = ecosystem.blind_spots(self.tree);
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

fn has_word(text: &str, word: &str) -> bool {
    let is_edge = |next: Option<char>| next.is_none_or(|c| !c.is_alphanumeric() && c != '_');
    !word.is_empty()
        && text
            .match_indices(word)
            .any(|(at, _)| is_edge(text[..at].chars().next_back()) && is_edge(text[at + word.len()..].chars().next()))
}
