//! Which changed files need a run, and what the base excludes from coverage.

use std::collections::BTreeMap;
use std::ops::Range;

use globset::{Glob, GlobSet, GlobSetBuilder};
use proofbox_report::{Files, POLICY_FILE};
use proofbox_syntax::changed::Collector;
use proofbox_syntax::harness::is_harness;
use proofbox_syntax::path::{below, extension, in_folder_named, join, split};
use proofbox_syntax::{data, is_source, pattern};
use regex::Regex;

use crate::folders;
use crate::project::Project;
use crate::registry::{ECOSYSTEMS, is_manifest};

/// Folders at the top of a project that hold nothing of its product.
const SIDE_FOLDERS: [&str; 22] = [
    "doc",
    "docs",
    "documentation",
    "example",
    "examples",
    "_examples",
    "samples",
    "demo",
    "demos",
    "bench",
    "benches",
    "benchmark",
    "benchmarks",
    "fuzz",
    "changelog",
    "changelog.d",
    "changelogs",
    "newsfragments",
    "releasenotes",
    "release-notes",
    "release_notes",
    "licenses",
];

fn is_project(files: &dyn Files, dir: &str) -> bool {
    let mut markers = ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.project_markers());
    dir.is_empty() || markers.any(|name| files.has(&join(dir, name)))
}

/// The folders around a path, from the repository's root inwards.
fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    [""].into_iter().chain(path.match_indices('/').map(|(at, _)| &path[..at]))
}

fn is_prose_or_media(path: &str, at_root: bool) -> bool {
    let (name, extension) = (split(path).1, extension(path).to_lowercase());
    let is_notice = pattern!(
        r"^(?i:readme|licen[sc]e|copying|notice|authors|contributors|changes|changelog|history|news|codeowners|citation)([._-][\w.-]+)?$"
    );
    let is_media = pattern!(
        r"^(png|jpe?g|gif|svg|ico|webp|avif|bmp|pdf|woff2?|ttf|otf|eot|mp[34]|webm|wav|ogg|po|pot|mo|ipynb|log|[1-9])$"
    );
    let is_prose = ["md", "markdown", "rst", "adoc"].contains(&&*extension)
        || (at_root && extension == "txt")
        || (is_notice.is_match(name) && ["", "txt", "cff"].contains(&&*extension));
    is_media.is_match(&extension) || (is_prose && !in_folder_named(path, &["templates", "prompts"]))
}

/// Whether a file is part of what the project ships and runs. Tests, documentation, examples, pictures, manifests and
/// the settings of developers' tools are not. A file of an unknown kind is.
pub fn is_product(files: &dyn Files, path: &str) -> bool {
    let (dir, name) = split(path);
    let at_root = is_project(files, dir);
    let is_side_folder = |folder: &str| {
        let (above, name) = split(folder);
        SIDE_FOLDERS.iter().any(|known| known.eq_ignore_ascii_case(name)) && is_project(files, above)
    };
    let is_shared_tooling = pattern!(
        r"^((codecov|mkdocs|appveyor|azure-pipelines|cspell|lefthook|Taskfile|environment)\.ya?ml|(renovate|cspell)\.json5?|(_?typos|REUSE|cliff|towncrier|lychee|taplo)\.toml|[Jj]ustfile|Jenkinsfile|flake\.nix)$"
    );
    let is_other = path == POLICY_FILE
        || is_harness(path)
        || is_manifest(path)
        || data::is_lock(path)
        || folders::is_installed(path)
        || path.split('/').any(|part| part.starts_with('.'))
        || folders_of(path).any(is_side_folder)
        || (!is_source(path) && is_prose_or_media(path, at_root))
        || (at_root && is_shared_tooling.is_match(name))
        || ECOSYSTEMS.iter().any(|ecosystem| ecosystem.is_tooling(name, at_root));
    !is_other
}

/// Whether a file without an extension is only a note: it is no script, and is not named or placed like settings.
pub fn is_note(path: &str, contents: &[u8]) -> bool {
    !split(path).1.contains('.')
        && !contents.starts_with(b"#!")
        && !pattern!(r"^([A-Z]\w*file|crontab|config)$").is_match(split(path).1)
        && !in_folder_named(path, &["bin", "scripts", "etc", "conf", "config", "nginx", "templates"])
}

/// The code that records these markers of a source file.
pub fn collector(path: &str, name: &str, markers: Range<u32>) -> Option<Collector> {
    let owner = ECOSYSTEMS.iter().find(|ecosystem| ecosystem.language().is_some_and(|language| language.owns(path)))?;
    owner.collector(name, markers)
}

/// What a tree's own coverage settings leave out. Each folder's are read once.
pub struct CoverageSettings<'a> {
    files: &'a dyn Files,
    by_folder: BTreeMap<String, (GlobSet, Vec<Regex>)>,
}

impl<'a> CoverageSettings<'a> {
    pub fn of(files: &'a dyn Files) -> Self {
        Self { files, by_folder: BTreeMap::new() }
    }

    /// Settings that cannot be understood exclude nothing.
    fn read(project: &Project<'_>) -> (GlobSet, Vec<Regex>) {
        let (mut globs, mut lines) = (GlobSetBuilder::new(), Vec::new());
        for exclusions in ECOSYSTEMS.iter().map(|ecosystem| ecosystem.coverage_exclusions(project)) {
            let paths = exclusions.paths.iter().map(|glob| glob.trim_start_matches("./").trim_end_matches('/'));
            let with_contents = paths.flat_map(|glob| [glob.to_owned(), format!("{glob}/**")]);
            with_contents.filter_map(|glob| Glob::new(&glob).ok()).for_each(|glob| _ = globs.add(glob));
            lines.extend(exclusions.lines.iter().filter_map(|pattern| Regex::new(pattern).ok()));
        }
        (globs.build().unwrap_or_default(), lines)
    }

    /// Whether all of a source file is excluded, and the patterns of its excluded lines.
    pub fn for_source(&mut self, path: &str) -> (bool, Vec<Regex>) {
        let (files, mut is_excluded, mut patterns) = (self.files, false, Vec::new());
        for dir in folders_of(path).filter(|dir| is_project(files, dir)) {
            let (globs, lines) =
                self.by_folder.entry(dir.into()).or_insert_with(|| Self::read(&Project { files, dir }));
            is_excluded |= below(dir, path).is_some_and(|inner| globs.is_match(inner));
            patterns.extend(lines.iter().cloned());
        }
        (is_excluded, patterns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(files: &[(&str, &str)]) -> BTreeMap<String, String> {
        files.iter().map(|(path, text)| ((*path).into(), (*text).into())).collect()
    }

    #[test]
    fn a_file_of_an_unknown_kind_needs_a_run() {
        let files = tree(&[("web/package.json", "{}")]);
        for path in [
            "a.py",
            "src/docs/views.py",
            "db/a.sql",
            "templates/mail.md",
            "config.yaml",
            "bin/deploy",
            "web/vite.config.ts",
            "src/history.rb",
        ] {
            assert!(is_product(&files, path), "{path}");
        }
        for path in [
            "README.md",
            "LICENSE",
            "docs/conf.py",
            "web/examples/a.js",
            "web/tsconfig.json",
            "a.d.ts",
            ".github/ci.yml",
            "tests/a.sql",
        ] {
            assert!(!is_product(&files, path), "{path}");
        }
    }

    #[test]
    fn a_file_without_an_extension_is_a_note_unless_something_says_otherwise() {
        assert!(is_note("TODO", b"Tidy up.") && !is_note("deploy", b"#!/bin/sh") && !is_note("Dockerfile", b"FROM a"));
    }

    #[test]
    fn each_tools_settings_exclude_files() {
        let files = tree(&[
            (".coveragerc", "[run]\nomit =\n  */migrations/*\n[report]\nexclude_also =\n  def __repr__\n"),
            (
                "web/package.json",
                r#"{"c8": {"exclude": ["scripts"]}, "jest": {"coveragePathIgnorePatterns": ["/generated/"]}}"#,
            ),
            (
                "web/vitest.config.ts",
                "export default { test: { exclude: ['src/a.ts'], coverage: { exclude: ['src/main.ts'] } } }",
            ),
        ]);
        let mut settings = CoverageSettings::of(&files);
        let excluded =
            ["migrations/1.py", "a/migrations/1.py", "web/scripts/a.js", "web/src/generated/a.js", "web/src/main.ts"];
        assert!(excluded.iter().all(|path| settings.for_source(path).0));
        assert!(["a.py", "scripts/a.js", "web/src/a.ts"].iter().all(|path| !settings.for_source(path).0));
        assert!(settings.for_source("a.py").1[0].is_match("    def __repr__(self):"));
    }
}
