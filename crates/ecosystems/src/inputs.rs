//! Whether a change can alter what a suite's command does, given the files and folders that the command opened before.
//!
//! The kernel reports what is opened, but not that a program asked whether a path exists, or for its size or date. To ask,
//! a program needs the path, and it gets each name in that from a folder's listing or from something that it has read.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use proofbox_report::text::has_word;
use proofbox_report::{FileChange, Files};
use proofbox_syntax::harness::is_harness;
use proofbox_syntax::path::{below, extension, join, split};
use proofbox_syntax::pattern;

use crate::registry::is_manifest;
use crate::suite::Suite;

/// Watches cost time at each sandbox's start, and count against a limit that the user's editor shares.
const MAX_WATCHED_FOLDERS: usize = 4000;
const GIT: &str = ".git";
/// Python opens a module's bytecode in this folder instead of its source.
const BYTECODE: &str = "__pycache__";

/// The folders to watch in a tree that has these. None if there are too many.
pub fn watched_folders(folders: BTreeSet<PathBuf>) -> Vec<PathBuf> {
    if folders.len() > MAX_WATCHED_FOLDERS {
        return Vec::new();
    }
    let bytecode = folders.iter().map(|folder| folder.join(BYTECODE));
    bytecode.chain(folders.iter().cloned()).chain([GIT.into()]).collect()
}

/// The opened paths in the form that [`Inputs`] takes, with bytecode replaced by its source.
pub fn opened_sources(opened: BTreeSet<PathBuf>) -> BTreeSet<String> {
    let source = |path: PathBuf| {
        let path = path.to_string_lossy();
        match split(&path) {
            (folder, name) if split(folder).1 == BYTECODE => {
                join(split(folder).0, &format!("{}.py", name.split('.').next().unwrap_or(name)))
            }
            _ => path.into_owned(),
        }
    };
    opened.into_iter().map(source).collect()
}

/// What a command depends on.
pub struct Inputs<'a> {
    suite: &'a Suite,
    /// The tree on either side of the differences.
    files: &'a dyn Files,
    /// Files and folders. An opened folder counts as listed.
    opened: &'a BTreeSet<String>,
    /// The suite's commands and variables, and the opened files.
    texts: OnceCell<Vec<String>>,
}

impl<'a> Inputs<'a> {
    pub fn new(suite: &'a Suite, files: &'a dyn Files, opened: &'a BTreeSet<String>) -> Self {
        Self { suite, files, opened, texts: OnceCell::new() }
    }

    /// The first of the differences that the command may notice. `is_common_folder` says whether both trees have a folder.
    pub fn first_changed<'d>(
        &self,
        differences: &'d [FileChange],
        is_common_folder: &dyn Fn(&str) -> bool,
    ) -> Option<&'d FileChange> {
        // Through its index and its objects, git sees every file without opening it.
        let uses_git = self.opened.iter().any(|path| below(GIT, path).is_some_and(|name| name != "config"));
        let is_read = |change: &&FileChange| {
            let (path, mut entries) = (change.name(), change.old.iter().chain(&change.new));
            uses_git
                || self.opened.contains(&path)
                || is_manifest(&path)
                || split(&path).1 == ".gitattributes"
                || entries.any(|entry| !entry.mode.is_file())
        };
        let may_be_looked_up = |change: &&FileChange| {
            let path = change.name();
            let (mut folder, name) = split(&path);
            if change.is_edit() {
                return self.can_find(folder) && (self.names(name) || self.asks_for_sizes_or_dates());
            }
            while !folder.is_empty() && !is_common_folder(folder) {
                folder = split(folder).0;
            }
            // Frameworks look for files in folders whose names only they know.
            let is_page = ["md", "rst", "adoc"].contains(&extension(&path));
            (below(&self.suite.dir, &path).is_some() && !is_page) || self.can_find(folder)
        };
        differences.iter().find(is_read).or_else(|| differences.iter().find(may_be_looked_up))
    }

    /// Whether the command has been in a folder, or has come by its path. Tools know the names of their hidden folders.
    fn can_find(&self, folder: &str) -> bool {
        let is_within = |path: &String| path == folder || below(folder, path).is_some();
        let (above, name) = split(folder);
        is_within(&self.suite.dir)
            || self.opened.iter().any(is_within)
            || (self.can_find(above) && (self.opened.contains(above) || name.starts_with('.') || self.names(name)))
    }

    fn commands(&self) -> Vec<String> {
        let Suite { builds, lints, env, .. } = self.suite;
        let tests = self.suite.test_script(self.files).map(|script| script.parts).unwrap_or_default();
        let builds = builds.iter().map(|build| build.command.clone());
        let lints = lints.iter().flat_map(|lint| self.suite.lint_parts(self.files, lint));
        tests.into_iter().chain(builds).chain(lints).chain(env.values().cloned()).collect()
    }

    fn names(&self, name: &str) -> bool {
        let read = || self.opened.iter().filter_map(|path| self.files.text(path)).chain(self.commands()).collect();
        self.texts.get_or_init(read).iter().any(|text| has_word(text, name))
    }

    fn asks_for_sizes_or_dates(&self) -> bool {
        let in_code = pattern!(
            r"st_size|[mc][tT]ime|getsize|\b[lL]?[sS]tat(Sync)?\(|\bmetadata\(|filesize|Files?\.size|[lL]astModified"
        );
        let in_shell = pattern!(r"\b(make|rake|ninja|stat|du|ls|find|rsync)\b|(\[|\btest) (! )?-s | -(nt|ot) ");
        let commands = self.commands();
        let scripts = Suite::drivers(self.files, &self.suite.dir, commands.clone());
        let mut shell = scripts.iter().filter_map(|path| self.files.text(path)).chain(commands);
        let mut tests = self.opened.iter().filter(|path| is_harness(path)).filter_map(|path| self.files.text(path));
        shell.any(|text| in_shell.is_match(&text) || in_code.is_match(&text))
            || tests.any(|text| in_code.is_match(&text))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proofbox_report::{Entry, Mode, Oid, SuiteSettings};

    use super::*;

    /// Whether the tests in `api`, whose source is `test`, may notice a change. Its first character is `+` for an added
    /// file, `-` for a deleted one, `~` for an edit, `x` for a new mode, and `@` for an edited link.
    fn notices(command: &str, test: &str, also_opened: &[&str], change: &str) -> bool {
        let settings = SuiteSettings { dir: "api".into(), test: Some(command.into()), ..SuiteSettings::default() };
        let files = BTreeMap::from([("api/test_it.py".to_owned(), test.to_owned())]);
        let opened = ["api", "api/test_it.py"].iter().chain(also_opened).map(PathBuf::from).collect();
        let modes = match &change[..1] {
            "+" => [None, Some(Mode::File)],
            "-" => [Some(Mode::File), None],
            "x" => [Some(Mode::File), Some(Mode::Executable)],
            "@" => [Some(Mode::Symlink); 2],
            _ => [Some(Mode::File); 2],
        };
        let [old, new] = modes.map(|mode| Some(Entry { mode: mode?, oid: Oid::parse(&"1".repeat(40))? }));
        let differences = [FileChange { path: change[1..].into(), old, new }];
        let (suite, opened) = (Suite::new(settings, true, None), opened_sources(opened));
        Inputs::new(&suite, &files, &opened).first_changed(&differences, &|folder| !folder.contains("new")).is_some()
    }

    #[test]
    fn what_was_opened_or_listed_is_an_input_and_the_rest_is_not() {
        for (opened, change) in [
            ("docs/a.md", "~docs/a.md"),
            ("docs", "+docs/b.md"),
            ("docs", "-docs/a.md"),
            ("docs", "xdocs/a.md"),
            ("docs", "+docs/new/b.md"),
            ("web/a.js", "+web/package-scope"),
            ("tools/__pycache__/rates.cpython-312.pyc", "~tools/rates.py"),
            (".git/index", "~docs/a.md"),
        ] {
            assert!(notices("pytest", "", &[opened], change) && !notices("pytest", "", &[], change), "{change}");
        }
        assert!(!notices("pytest -s .", "", &["", "docs", ".git/config"], "~docs/a.md"));
    }

    #[test]
    fn some_changes_reach_every_command() {
        for change in [
            "~web/package.json",
            "~web/.gitattributes",
            "@web/link",
            "+conftest.py",
            "+.cargo/config.toml",
            "+api/locale/de.mo",
        ] {
            assert!(notices("pytest", "", &[], change), "{change}");
        }
    }

    #[test]
    fn a_path_that_a_command_can_find_may_be_looked_up_without_being_opened() {
        for (command, test, listed, change) in [
            ("pytest", "exists(f'../docs/{page}.md')", "api", "-docs/a.md"),
            ("pytest", "exists(join(folder, 'LICENSE'))", "", "-web/LICENSE"),
            ("pytest", "assert weight('../docs/a.md') < 9", "api", "~docs/a.md"),
            ("pytest", "assert page.stat().st_size < 9", "docs", "~docs/a.md"),
            ("make test", "", "api", "~schema.txt"),
            ("test -s ../docs/$PAGE", "", "api", "~docs/a.md"),
        ] {
            assert!(notices(command, test, &[listed], change) && !notices("pytest", "", &[], change), "{test}");
        }
        assert!(!notices("pytest", "assert page.stat().st_size < 9", &[], "~web/index.js"));
    }
}
