//! Finds the changed code that needs a run, and makes the instrumented tree that records whether it gets one.

use std::collections::BTreeSet;

use proofbox_calls::Catalog;
use proofbox_ecosystems::product::{CoverageSettings, is_note, is_product};
use proofbox_ecosystems::{Suite, Tracing};
use proofbox_git::Tree;
use proofbox_judge::{ChangedFile, TestName};
use proofbox_report::text::{decoded, has_word};
use proofbox_report::{FileSummary, Files, Policy};
use proofbox_store::{Error, Store};
use proofbox_syntax::changed::{self, SourceEdit};
use proofbox_syntax::{honesty, is_source, pattern};

use crate::globs;
use crate::instrument::Instrumenter;
use crate::stages::callers;
use crate::subject::Subject;

#[derive(Default)]
pub(crate) struct Instrumentation<'a> {
    pub files: Vec<ChangedFile>,
    pub written_tests: Vec<TestName>,
    /// The functions around the change, in all languages. Empty if calls are not compared.
    pub catalog: Catalog,
    /// `None` if no file has markers.
    tree: Option<Tree<'a>>,
}

impl<'a> Instrumentation<'a> {
    /// The instrumented tree, unless the suite has no use for it and would only take longer.
    pub fn tree_for(&self, suite: &Suite, is_untouched: bool) -> Option<&Tree<'a>> {
        let is_spoken = self.files.iter().any(|file| file.has_markers() && suite.speaks(&file.path));
        self.tree.as_ref().filter(|_| is_spoken || !(is_untouched || suite.builds.iter().any(|build| build.needed)))
    }

    pub fn tracing(&self, has_markers: bool) -> Tracing {
        let (marked, others): (Vec<&ChangedFile>, Vec<_>) =
            self.files.iter().partition(|file| file.load_marker.is_some());
        let tests = self.written_tests.chunk_by(|one, next| one.path == next.path).map(|tests| &tests[0].path);
        let all =
            others.into_iter().map(|file| &file.path).chain(tests).chain(marked.into_iter().map(|file| &file.path));
        Tracing { watched: all.cloned().collect(), has_markers }
    }
}

/// Two versions of a changed file. A missing one is empty.
struct Versions<'a> {
    path: &'a str,
    old: Vec<u8>,
    new: Vec<u8>,
}

impl Versions<'_> {
    /// Both as source code. The base's generated files are measured only as a whole.
    fn sources(&self) -> Option<[&str; 2]> {
        let (old, new) = (std::str::from_utf8(&self.old).ok()?, std::str::from_utf8(&self.new).ok()?);
        let is_generated = old.lines().take(10).any(|line| pattern!(r"DO NOT EDIT|@generated").is_match(line));
        (is_source(self.path) && !is_generated).then_some([old, new])
    }

    fn differ(&self) -> bool {
        match std::str::from_utf8(&self.old).and(std::str::from_utf8(&self.new)) {
            Ok(_) => changed::differs_beyond_comments(self.path, &decoded(&self.old), &decoded(&self.new)),
            Err(_) => self.old != self.new,
        }
    }
}

/// `summaries` list a renamed file once. `callers` gives the files that may lead to the change, if calls are compared.
pub(crate) fn read<'a>(
    store: &Store,
    policy: &Policy,
    subject: &Subject<'a>,
    summaries: &[FileSummary],
    callers: Option<&dyn Fn() -> Vec<String>>,
) -> Result<Instrumentation<'a>, Error> {
    let (Subject { base, tree, .. }, ignored) = (subject, globs::of_policy("lines", &policy.lines_ignore)?);
    let (mut products, mut written_tests) = (Vec::new(), Vec::new());
    for FileSummary { path, from, .. } in summaries.iter().filter(|file| !ignored.is_match(&file.path)) {
        let old_path = from.as_ref().unwrap_or(path);
        let versions = || Versions {
            path,
            old: base.read(old_path).unwrap_or_default(),
            new: tree.read(path).unwrap_or_default(),
        };
        if is_source(path) {
            let Versions { old, new, .. } = versions();
            written_tests.extend(honesty::added_tests(path, &decoded(&old), &decoded(&new)));
        }
        // The base says where projects are, or a change could hide code in a folder of examples of its own.
        if is_product(base, path) {
            let was_product = is_product(base, old_path) && !ignored.is_match(old_path);
            products.push(if was_product { versions() } else { Versions { old: Vec::new(), ..versions() } });
        }
    }

    let mut settings = CoverageSettings::of(base);
    let sources: Vec<_> = (products.iter())
        .filter_map(|file| Some((file.path, file.sources()?, settings.for_source(file.path))))
        .collect();
    let edits: Vec<SourceEdit<'_>> = sources
        .iter()
        .map(|(path, [old, new], (_, excluded_lines))| SourceEdit { path, old, new, excluded_lines })
        .collect();
    let is_used = |name: &str| {
        let mut code = tree.paths().into_iter().filter(|path| is_source(path) || is_product(base, path));
        code.any(|path| tree.text(path).is_some_and(|text| has_word(&text, name)))
    };
    let mut measurable = sources.iter().zip(changed::of(&edits, &is_used, callers.is_some())).peekable();
    let (mut instrumenter, mut files) = (Instrumenter::new(tree), Vec::new());
    let mut changed_names = BTreeSet::new();
    for versions in &products {
        let found = measurable.next_if(|((path, ..), _)| *path == versions.path);
        let is_excluded = found.as_ref().is_some_and(|((_, _, (is_excluded, _)), _)| *is_excluded);
        match found {
            _ if !tree.has(versions.path) => {}
            Some((_, Some(source))) if source.code.is_empty() => {}
            Some(((path, [_, text], _), Some(source))) => {
                changed_names.extend(source.changed_names.iter().cloned());
                let (file, lines) = (instrumenter.add(path, text, source), text.lines().collect::<Vec<_>>());
                let quoted = |line: &u32| Some((*line, (*lines.get(*line as usize - 1)?).to_owned()));
                let text = file.code.iter().flat_map(|code| &code.lines).filter_map(quoted).collect();
                files.push(ChangedFile { text, is_excluded, ..file });
            }
            // Nothing can be read of an empty file.
            _ if versions.new.is_empty() || is_note(versions.path, &versions.new) || !versions.differ() => {}
            _ => files.push(ChangedFile {
                path: versions.path.into(),
                is_excluded,
                is_interpreted: proofbox_syntax::is_interpreted(versions.path),
                ..ChangedFile::default()
            }),
        }
    }
    let mut catalog = Catalog { collector: instrumenter.name.clone(), ..Catalog::default() };
    if let Some(callers) = callers
        && (!changed_names.is_empty() || instrumenter.functions.iter().any(|function| function.is_changed()))
    {
        let changed: Vec<&str> = files.iter().filter(|file| file.has_markers()).map(|file| &*file.path).collect();
        catalog.hints = callers::hints(&edits);
        for path in callers::files(subject, &changed, &callers())
            .iter()
            .filter(|path| files.iter().all(|file| file.path != **path))
        {
            let file =
                Versions { path, old: base.read(path).unwrap_or_default(), new: tree.read(path).unwrap_or_default() };
            let found =
                file.sources().and_then(|[_, text]| Some((text, changed::unchanged(path, text, &changed_names)?)));
            found.into_iter().for_each(|(text, source)| drop(instrumenter.add(path, text, source)));
        }
        catalog.functions = instrumenter.functions.drain(..).map(|function| (function.id, function)).collect();
    }
    Ok(Instrumentation { files, written_tests, catalog, tree: instrumenter.finish(&store.git)? })
}
