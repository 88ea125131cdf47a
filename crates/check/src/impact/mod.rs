//! What else uses some code: its callers, its importers, and the tests that reach it. No project code is executed.

pub(crate) mod index;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use proofbox_git::Tree;
use proofbox_report::text::nearest;
use proofbox_report::{Impact, Oid, Place, Symbol};
use proofbox_store::{Error, Store};
use proofbox_syntax::harness::is_harness;
use proofbox_syntax::is_source;
use proofbox_syntax::outline::{Definition, Outline, Reach};
use proofbox_syntax::symbols::is_called_through_type;
use proofbox_syntax::symbols::reach;

use crate::impact::index::Index;
use crate::stack::on_deep_stack;
use crate::subject::Subject;

/// How many definitions are followed in search of tests.
const MAX_FOLLOWED: usize = 500;
const MAX_CLASS_FILES: usize = 5;

pub(crate) struct TracedImpact {
    pub impact: Impact,
    /// The files of the classes that the code needs, those whose code may lead to it, and those that only import it.
    pub callers: Vec<String>,
}

struct Seed {
    path: String,
    definition: Definition,
    status: Option<&'static str>,
}

/// Each mention that may refer to this definition, with the definition that encloses the mention.
fn uses(index: &Index, path: &str, definition: &Definition) -> Result<Vec<(Place, Option<Definition>)>, Error> {
    // Constructors and operators are called by their type's name.
    let implicit = is_called_through_type(&definition.name);
    let (name, owner) = match definition.owner.as_deref() {
        Some(owner) if implicit => (owner, None),
        owner => (definition.name.as_str(), owner),
    };
    let is_unique = owner.is_some() && index.with(&format!("={name}"))?.len() <= 1;
    let can_mean_it = |file: &str, outline: &Outline| {
        let has_its_own = outline.definitions.iter().any(|other| other.name == name && other.owner.is_none());
        let knows_the_type = owner.is_none_or(|owner| outline.mentions.iter().any(|mention| mention.name == owner));
        file == path
            || is_unique
            || (!has_its_own && knows_the_type && reach(file, &outline.imports, path) > Reach::None)
    };
    let mut found = Vec::new();
    for (file, outline) in index.with(name)?.into_iter().filter(|(file, outline)| can_mean_it(file, outline)) {
        let is_alias =
            |local: &String| outline.aliases.iter().any(|(original, alias)| original == name && alias == local);
        for mention in outline.mentions.iter().filter(|mention| mention.name == name || is_alias(&mention.name)) {
            let within = mention.within.and_then(|place| outline.definitions.get(place));
            if file != path || within.is_none_or(|within| within.full_name() != definition.full_name()) {
                found.push((
                    Place { path: file.to_owned(), line: mention.line, name: within.map(Definition::full_name) },
                    within.cloned(),
                ));
            }
        }
    }
    Ok(found)
}

/// The impact of a file or folder in `commit`, or else in the work tree. `path` is absolute or relative to the root.
pub fn of_path(store: &Store, commit: Option<&Oid>, path: &Path, symbol: Option<&str>) -> Result<Impact, Error> {
    on_deep_stack(|| impact_here(store, commit, path, symbol))
}

fn impact_here(store: &Store, commit: Option<&Oid>, path: &Path, symbol: Option<&str>) -> Result<Impact, Error> {
    let repository = &store.git.repository;
    let tree = match commit {
        Some(commit) => store.git.tree_of(commit)?,
        None => repository.snapshot(&store.git)?.tree,
    };
    let (tree, whole) = (store.git.flatten(store.git.tree(&tree)?)?, repository.root.join(path));
    let real = commit.is_none().then(|| whole.canonicalize().ok()).flatten().unwrap_or(whole);
    let inside = |file: &&Path| real.strip_prefix(&repository.root).is_ok_and(|wanted| file.starts_with(wanted));
    let files: Vec<String> = tree
        .entries()
        .keys()
        .map(AsRef::as_ref)
        .filter(inside)
        .filter_map(Path::to_str)
        .filter(|file| is_source(file))
        .map(Into::into)
        .collect();
    if files.is_empty() {
        return Err(Error::Input(format!(
            "{} is no Python, Rust, JavaScript, TypeScript or Go source of this repository; name one, or a folder",
            path.display()
        )));
    }
    let index = Index::of(store, &tree)?;
    let of_file = |file: &String| {
        (index.outline(&tree, file).definitions.iter().cloned())
            .map(|definition| Seed { path: file.clone(), definition, status: None })
            .collect::<Vec<_>>()
    };
    let all: Vec<Seed> = files.iter().flat_map(of_file).filter(|seed| !seed.definition.is_test).collect();
    let names: Vec<String> = all.iter().map(|seed| seed.definition.full_name()).collect();
    let is_wanted = |seed: &Seed| {
        symbol.is_none_or(|name| {
            [seed.definition.name.clone(), seed.definition.full_name()].contains(&name.replace("::", "."))
        })
    };
    let seeds: Vec<Seed> = all.into_iter().filter(is_wanted).collect();
    if let Some(name) = symbol.filter(|_| seeds.is_empty()) {
        let hint = nearest(name, names.iter().map(String::as_str))
            .map_or("leave the name out".into(), |near| format!("did you mean {near}?"));
        return Err(Error::Input(format!("{} defines no {name}; {hint}", path.display())));
    }
    Ok(trace(&index, &tree, &files, seeds)?.impact)
}

pub(crate) fn outlines(store: &Store, tree: &Tree<'_>) -> Result<BTreeMap<String, Outline>, Error> {
    Index::of(store, tree)?.all()
}

/// `None` if the change touches no product source.
pub(crate) fn of_change(store: &Store, subject: &Subject<'_>) -> Result<Option<TracedImpact>, Error> {
    let files: Vec<String> = subject
        .differences
        .iter()
        .map(|change| change.name())
        .filter(|path| is_source(path) && !is_harness(path))
        .collect();
    if files.is_empty() {
        return Ok(None);
    }
    let (index, mut seeds) = (Index::of(store, &subject.tree)?, Vec::new());
    for path in &files {
        // Digests from the index may be another release's, so both versions are parsed.
        let [old, new] = &[&subject.base, &subject.tree].map(|tree| index::outline(tree, path).definitions);
        let named = |all: &[Definition], one: &Definition| {
            all.iter()
                .filter(|other| other.full_name() == one.full_name())
                .map(|other| other.digest)
                .collect::<Vec<_>>()
        };
        let changed = new
            .iter()
            .filter(|is| !named(old, is).contains(&is.digest))
            .map(|is| (is, if named(old, is).is_empty() { "added" } else { "modified" }));
        let removed = old.iter().filter(|was| named(new, was).is_empty()).map(|was| (was, "removed"));
        seeds.extend(changed.chain(removed).filter(|(one, _)| !one.is_test).map(|(one, status)| Seed {
            path: path.clone(),
            definition: one.clone(),
            status: Some(status),
        }));
    }
    trace(&index, &subject.tree, &files, seeds).map(Some)
}

/// The files of the classes that the definitions or their own classes name, and of those classes' bases.
fn files_of_classes(index: &Index, tree: &Tree<'_>, seeds: &[Seed]) -> Result<Vec<String>, Error> {
    let own = seeds.iter().take(MAX_CLASS_FILES).flat_map(|seed| {
        seed.definition.owner.iter().chain([&seed.definition.name]).map(|name| (seed.path.clone(), name.clone()))
    });
    let (mut queue, mut files): (VecDeque<(String, String)>, Vec<String>) = (own.collect(), Vec::new());
    while let Some((path, name)) = queue.pop_front().filter(|_| files.len() < MAX_CLASS_FILES) {
        let outline = index.outline(tree, &path);
        let is_inside = |within: usize| outline.definitions.get(within).is_some_and(|one| one.name == name);
        for mention in outline
            .mentions
            .iter()
            .filter(|one| one.name.starts_with(char::is_uppercase) && one.within.is_some_and(is_inside))
        {
            let defining = index.with(&format!("={}", mention.name))?.into_iter().map(|(file, _)| file.to_owned());
            let mut imported = defining.filter(|file| {
                *file != path && !is_harness(file) && reach(&path, &outline.imports, file) > Reach::None
            });
            if let Some(file) = imported.next().filter(|file| !files.contains(file)) {
                queue.push_back((file.clone(), mention.name.clone()));
                files.push(file);
            }
        }
    }
    Ok(files)
}

fn trace(index: &Index, tree: &Tree<'_>, files: &[String], seeds: Vec<Seed>) -> Result<TracedImpact, Error> {
    let mut importers = BTreeSet::new();
    for file in files {
        // A package is imported by its folder's name, or by a bare `.`.
        let names = Path::new(file).with_extension("");
        for word in names.iter().rev().take(2).map(|name| name.to_string_lossy()).chain(["".into()]) {
            let found = index.with(&format!("/{word}"))?.into_iter();
            importers.extend(
                found
                    .filter(|(path, outline)| path != file && reach(path, &outline.imports, file) == Reach::File)
                    .map(|(path, _)| path.to_owned()),
            );
        }
    }
    let symbol = |seed: &Seed| Symbol {
        name: seed.definition.full_name(),
        path: seed.path.clone(),
        line: seed.definition.line,
        status: seed.status.map(Into::into),
        callers: Vec::new(),
    };
    let mut symbols: Vec<Symbol> = seeds.iter().map(symbol).collect();
    let mut callers = files_of_classes(index, tree, &seeds)?;
    let mut followed: BTreeSet<(String, String)> =
        symbols.iter().map(|symbol| (symbol.path.clone(), symbol.name.clone())).collect();
    let mut queue: VecDeque<(String, Definition)> =
        seeds.into_iter().map(|seed| (seed.path, seed.definition)).collect();
    let mut tests = BTreeSet::new();
    for turn in 0..MAX_FOLLOWED {
        let Some((path, definition)) = queue.pop_front() else { break };
        callers.push(path.clone());
        for (place, within) in uses(index, &path, &definition)? {
            match within {
                Some(test) if test.is_test => _ = tests.insert(Place { line: test.line, ..place.clone() }),
                Some(caller) if followed.insert((place.path.clone(), caller.full_name())) => {
                    queue.push_back((place.path.clone(), caller))
                }
                _ => {}
            }
            symbols.get_mut(turn).into_iter().for_each(|symbol| symbol.callers.push(place.clone()));
        }
    }
    callers.extend(importers.iter().cloned());
    Ok(TracedImpact {
        impact: Impact {
            symbols,
            importers: importers.into_iter().collect(),
            tests: tests.into_iter().collect(),
            truncated: !queue.is_empty(),
        },
        callers,
    })
}
