//! One project's commands, ready to run.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use proofbox_report::{Files, SuiteSettings};
use serde::{Deserialize, Serialize};

use crate::project::{Project, below, extension, join};
use crate::python::VENVS;
use crate::shell::quote;
use crate::tools::{self, OUT, PYTHON_PATH_FILE, READ_ALWAYS, TOOLS, WORK};

/// Folders of downloads, and of caches that notice a change by themselves. They are never cleared or copied.
pub const KEPT_FOLDERS: [&str; 6] = [".git", ".venv", "node_modules", ".yarn", "target", ".mypy_cache"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Suite {
    pub name: String,
    pub dir: String,
    /// The one that was detected in its folder, if any was.
    pub(crate) ecosystem: String,
    /// The repository named the test command itself.
    pub configured: bool,
    /// Runs on the base, with network.
    pub setup: Option<String>,
    /// Redoes, without network, what setup makes from the project's own sources.
    pub refresh: Option<String>,
    /// Runs on the base, with network, to fetch what `refresh` needs.
    pub prefetch_layer: Option<String>,
    pub builds: Vec<Build>,
    pub test: Option<String>,
    /// Its tests are independent, and may be spread over several sandboxes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub split: bool,
    /// The services that run beside the tests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    /// Globs of files that the tests write, and that are kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<String>,
    pub(crate) junit: Option<String>,
    pub(crate) env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Build {
    pub command: String,
    /// The tests need what it makes.
    pub needed: bool,
    pub advisory: bool,
}

impl Build {
    pub(crate) fn needed(command: String) -> Self {
        Self { command, needed: true, advisory: false }
    }
}

#[derive(Clone, Debug)]
pub struct TestScript {
    pub command: String,
    /// The commands that run in turn, each whatever became of the one before.
    pub parts: Vec<String>,
    pub script: String,
    pub env: BTreeMap<String, String>,
}

impl Suite {
    pub(crate) fn new(settings: SuiteSettings, configured: bool, refresh: Option<String>) -> Self {
        let given = |command: Option<String>| command.filter(|command| !command.trim().is_empty());
        let build = given(settings.build).map(Build::needed);
        let checks = |commands: Option<Vec<String>>, advisory| {
            commands.into_iter().flatten().filter_map(|command| given(Some(command))).map(move |command| Build {
                command,
                needed: false,
                advisory,
            })
        };
        Self {
            name: settings
                .name
                .unwrap_or_else(|| if settings.dir.is_empty() { ".".into() } else { settings.dir.clone() }),
            dir: settings.dir,
            ecosystem: String::new(),
            configured,
            refresh: given(refresh.or_else(|| settings.setup.clone())),
            setup: given(settings.setup),
            prefetch_layer: None,
            builds: build
                .into_iter()
                .chain(checks(settings.typecheck, false))
                .chain(checks(settings.advisory, true))
                .collect(),
            test: given(settings.test),
            split: settings.split.unwrap_or_default(),
            needs: settings.needs.unwrap_or_default(),
            artifacts: settings.artifacts.unwrap_or_default(),
            junit: settings.junit,
            env: settings.env,
        }
    }

    /// Whether a file may be in a language of this suite's.
    pub fn speaks(&self, path: &str) -> bool {
        let mut languages =
            crate::ECOSYSTEMS.iter().filter(|ecosystem| self.configured || ecosystem.name() == self.ecosystem);
        languages.any(|ecosystem| ecosystem.grammar(path).is_some())
    }

    /// The scripts and makefiles through which the test command runs. They are harness, wherever they lie.
    pub fn test_drivers(&self, files: &dyn Files) -> BTreeSet<String> {
        Self::drivers(files, &self.dir, self.test_script(files).map(|script| script.parts).unwrap_or_default())
    }

    /// The same for any commands, which run in `dir`.
    pub fn drivers(files: &dyn Files, dir: &str, mut texts: Vec<String>) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        while let Some(text) = texts.pop() {
            for word in text
                .split(|c: char| !c.is_alphanumeric() && !"./_-".contains(c))
                .map(|word| word.trim_start_matches("./"))
            {
                let name = match word {
                    "make" => "Makefile",
                    "just" => "justfile",
                    _ if crate::pattern!(r"(?i)\.(ba)?sh$|(^|[/_-])(test|check)s?([._-]|$)|^run_?tests?|(^|[/_-])(probe|smoke|e2e|verify)s?([/._-]|$)")
                        .is_match(word) =>
                    {
                        word
                    }
                    _ => continue,
                };
                let path = join(dir, name);
                if files.has(&path) && found.insert(path.clone()) && !crate::code::is_source(&path) {
                    texts.extend(files.text(&path));
                }
            }
        }
        found
    }

    /// A checkout, and no commands.
    pub fn bare() -> Self {
        Self::new(SuiteSettings::default(), false, None)
    }

    /// Makes a command that runs at the repository's root the first part of setup.
    pub fn set_up_after(&mut self, first: &str) {
        for command in [&mut self.setup, &mut self.refresh] {
            *command = Some(crate::devcontainer::then(first, command.as_deref()));
        }
    }

    pub fn without_checkers(&self) -> Self {
        Self { builds: self.builds.iter().filter(|build| build.needed).cloned().collect(), ..self.clone() }
    }

    /// Folders to put in front of `PATH`.
    pub fn path(&self) -> Vec<String> {
        let own = |folder: &str| format!("{WORK}/{}", join(&self.dir, folder));
        vec![
            format!("{TOOLS}/bin"),
            own(".venv/bin"),
            own("node_modules/.bin"),
            format!("{WORK}/node_modules/.bin"),
            "/sandbox/home/.local/bin".into(),
        ]
    }

    pub fn environment(&self, online: bool) -> BTreeMap<String, String> {
        let offline = if online { BTreeMap::new() } else { tools::offline_environment() };
        tools::environment().into_iter().chain(offline).chain(self.env.clone()).collect()
    }

    /// Unchanged files that must look new too. Macros can read other files without cargo's knowledge, so a crate
    /// is rebuilt when anything in it but Rust and prose changes.
    pub fn outdated_by<'a>(&self, files: &'a dyn Files, changed: &[String]) -> Vec<&'a str> {
        if !self.builds.iter().any(|build| build.command.contains("cargo")) {
            return Vec::new();
        }
        let crate_of = |path: &str| {
            let folders = path.rmatch_indices('/').map(|(at, _)| &path[..at]).chain([""]);
            folders.map(str::to_owned).find(|folder| files.has(&join(folder, "Cargo.toml")))
        };
        let unseen =
            changed.iter().filter(|path| !["rs", "md"].contains(&extension(path)) && !crate::is_manifest(path));
        let crates: BTreeSet<String> = unseen.filter_map(|path| crate_of(path)).collect();
        if crates.is_empty() {
            return Vec::new();
        }
        let in_crates =
            |path: &&str| extension(path) == "rs" && crates.iter().any(|folder| below(folder, path).is_some());
        files.paths().into_iter().filter(in_crates).collect()
    }

    /// `files` is the tree under test, whose own scripts `npm test` would run.
    pub fn test_script(&self, files: &dyn Files) -> Option<TestScript> {
        self.test_script_for_round(files, 0)
    }

    /// `round` counts the earlier runs of the whole suite on the same side.
    pub fn test_script_for_round(&self, files: &dyn Files, round: usize) -> Option<TestScript> {
        let command = self.test.clone()?;
        let mut env = self.environment(false);
        tools::add_reporting(&mut env);
        let parts = crate::js::script_parts(&Project { files, dir: &self.dir }, &command, &mut env)
            .unwrap_or_else(|| vec![command.clone()]);

        tools::add_hash_seed(&mut env, round);
        let drivers = Self::drivers(files, &self.dir, parts.clone());
        let scripts = drivers.iter().filter(|path| !crate::code::is_source(path)).filter_map(|path| files.text(path));
        for script in scripts.chain(parts.iter().cloned()) {
            for name in tools::python_variables_with_default(&script).filter(|name| !self.env.contains_key(*name)) {
                env.remove(name);
            }
        }

        let mut artifacts = self.artifacts.clone();
        if parts.iter().any(|part| crate::pattern!(r"playwright(\.js)? +test").is_match(part)) {
            // Playwright adds this reporter to the project's own.
            let reporting = [
                ("PW_TEST_REPORTER", "junit".into()),
                ("PLAYWRIGHT_JUNIT_OUTPUT_FILE", format!("{OUT}/playwright.junit")),
            ];
            env.extend(
                reporting.into_iter().filter(|_| self.junit.is_none()).map(|(name, value)| (name.into(), value)),
            );
            artifacts.push("test-results/*/*".into());
        }

        let mut script = format!(
            "for venv in {VENVS}; do [ -f \"$venv/pyvenv.cfg\" ] || continue\n\
            for site in \"$venv\"/lib/py*3*/site-packages; do [ -d \"$site\" ] && echo {} >\"$site/proofbox.pth\"; done\n\
            done\n",
            quote(PYTHON_PATH_FILE)
        );
        if self.configured || !artifacts.is_empty() {
            // The pause outlasts a tick of the file clock, so that every report is newer than this mark.
            let _ = writeln!(script, ": >{OUT}/began; sleep 0.01");
        }
        // The wrappers know a test run by this file, even where its variables were dropped.
        let _ = writeln!(script, ": >{OUT}/parts; proofbox_status=0");
        for part in &parts {
            let _ = writeln!(script, "(eval {}); status=$?; echo $status >>{OUT}/parts", quote(part));
            script += "[ $status = 0 ] || proofbox_status=$status\n";
        }
        if self.configured {
            let glob = self
                .junit
                .as_deref()
                .map_or("*.xml".into(), |glob| format!("./{}", glob.trim_start_matches("./").replace("**/", "*")));
            let copy =
                format!("for file; do cp \"$file\" \"{OUT}/found-$(echo \"$file\" | cksum | tr ' ' -).xml\"; done");
            let skipped = "-name node_modules -o -name .venv -o -name .git -o -name incremental";
            let find = format!("find . \\( {skipped} \\) -prune -o -type f -path {} -newer {OUT}/began", quote(&glob));
            // A runner's own report comes first, and the search takes as long as the project is large.
            let reports = ["jsonl", "junit", "jest", "cargo", "go"].iter().filter(|_| self.junit.is_none());
            let reports: String = reports.map(|kind| format!(" {OUT}/*.{kind}")).collect();
            let _ = writeln!(script, "told=; for file in{reports}; do [ -f \"$file\" ] && told=1; done");
            let _ = writeln!(script, "for file in {OUT}/*.nextest; do [ -f \"$file\" ] && told=; done");
            let _ = writeln!(script, "[ \"$told\" ] || {find} -exec sh -c {} sh {{}} + 2>/dev/null", quote(&copy));
        }
        if !artifacts.is_empty() {
            let _ = writeln!(
                script,
                "{} >{OUT}/{}",
                tools::artifacts_script(&artifacts, &format!("{OUT}/began")),
                tools::ARTIFACTS
            );
        }
        script += &format!("cat {READ_ALWAYS} 2>/dev/null\nexit $proofbox_status\n");
        Some(TestScript { command, parts, script, env })
    }
}

impl TestScript {
    /// The commands of this script that `changed` has nothing like, or whose failure it would ignore.
    pub fn dropped_in(&self, changed: &Self) -> Vec<String> {
        let program = |part: &str| {
            part.split_whitespace()
                .find(|word| !word.contains('=') && !["npx", "cross-env", "!"].contains(word))
                .map(str::to_owned)
        };
        let excuses = |part: &str| crate::pattern!(r"\|\|\s*(true|:|exit 0|echo)|;\s*(true|exit 0)").is_match(part);
        let kept = |old: &String| {
            changed
                .parts
                .iter()
                .any(|new| program(old).is_none_or(|program| new.contains(&program)) && (excuses(old) || !excuses(new)))
        };
        self.parts.iter().filter(|old| !crate::shell::is_trivial(old) && !kept(old)).cloned().collect()
    }
}
