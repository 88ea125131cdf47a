//! The shell script that runs a suite's tests with the reporters attached.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use proofbox_report::Files;
use proofbox_syntax::{is_source, pattern};

use crate::artifacts::{ARTIFACTS, artifacts_script};
use crate::folders;
use crate::mounts::OUT;
use crate::project::Project;
use crate::registry::{ECOSYSTEMS, runners};
use crate::shell::{self, quote};
use crate::suite::Suite;
use crate::toolchains::all;
use crate::trace::Tracing;
use crate::traits::ecosystem::TestSetup;
use crate::traits::toolchain::ReporterVariable;

#[derive(Clone, Debug)]
pub struct TestScript {
    pub command: String,
    /// The commands that run in turn, each even if the one before failed.
    pub parts: Vec<String>,
    pub script: String,
    pub env: BTreeMap<String, String>,
}

impl Suite {
    /// The scripts and makefiles through which the test command runs. They are harness, wherever they lie.
    pub fn test_drivers(&self, files: &dyn Files) -> BTreeSet<String> {
        Self::drivers(files, &self.dir, self.test_script(files).map(|script| script.parts).unwrap_or_default())
    }

    /// `files` is the tree under test, whose own scripts `npm test` would run.
    pub fn test_script(&self, files: &dyn Files) -> Option<TestScript> {
        self.traced_test_script(files, 0, &Tracing::default())
    }

    /// `round` counts the earlier runs of the whole suite on the same side.
    pub fn traced_test_script(&self, files: &dyn Files, round: usize, tracing: &Tracing) -> Option<TestScript> {
        let command = self.test.clone()?;
        let project = Project { files, dir: &self.dir };
        let mut env = self.environment(false);
        add_reporting(&mut env);
        let unfold = |command: &str| {
            let unfolded = ECOSYSTEMS.iter().find_map(|ecosystem| ecosystem.unfold(&project, command, &mut env));
            unfolded.unwrap_or_else(|| vec![command.to_owned()])
        };
        let commands = if self.has_declared_tests { shell::and_parts(&command) } else { vec![command.as_str()] };
        let parts: Vec<String> = commands.into_iter().flat_map(unfold).collect();
        let drivers = Self::drivers(files, &self.dir, parts.clone());
        let drivers = drivers.iter().filter(|path| !is_source(path)).filter_map(|path| files.text(path)).collect();
        let mut setup = TestSetup {
            suite: self,
            round,
            parts: &parts,
            drivers,
            env,
            prelude: String::new(),
            artifacts: self.artifacts.clone(),
        };
        ECOSYSTEMS.iter().for_each(|ecosystem| ecosystem.attach(&mut setup));

        let TestSetup { mut env, prelude: mut script, artifacts, .. } = setup;
        env.extend(tracing.variables());
        script += &tracing.begin();
        // A linter or a threshold may reject the markers, and must not keep the tests from running.
        let keeps_going = tracing.has_markers && !calls_only_a_runner(&parts);
        let settings = [("MAKEFLAGS", "i"), ("PROOFBOX_SKIPS_LINTERS", "1")];
        env.extend(settings.into_iter().filter(|_| keeps_going).map(|(name, value)| (name.into(), value.into())));
        if self.configured || !artifacts.is_empty() {
            // The pause outlasts a tick of the file clock, so that every report is newer than this mark.
            let _ = writeln!(script, ": >{OUT}/began; sleep 0.01");
        }
        // The wrappers know a test run by this file, even where its variables were dropped.
        let _ = writeln!(script, ": >{OUT}/parts; proofbox_status=0");
        for part in &parts {
            let part = if keeps_going { shell::and_parts(part).join("\n") } else { part.clone() };
            let _ = writeln!(script, "(eval {}); status=$?; echo $status >>{OUT}/parts", quote(&part));
            script += "[ $status = 0 ] || proofbox_status=$status\n";
        }
        script += &tracing.end();
        if self.configured {
            script += &self.junit_search();
        }
        if !artifacts.is_empty() {
            let _ = writeln!(script, "{} >{OUT}/{}", artifacts_script(&artifacts, &format!("{OUT}/began")), ARTIFACTS);
        }
        script += "exit $proofbox_status\n";
        Some(TestScript { command, parts, script, env })
    }

    /// Lines of shell that copy the JUnit files of this run to the folder for reports.
    fn junit_search(&self) -> String {
        let glob = self
            .junit
            .as_deref()
            .map_or("*.xml".into(), |glob| format!("./{}", glob.trim_start_matches("./").replace("**/", "*")));
        let copy = format!("for file; do cp \"$file\" \"{OUT}/found-$(echo \"$file\" | cksum | tr ' ' -).xml\"; done");
        let skipped = folders::find_expression(
            all(|toolchain| toolchain.package_folders).chain(all(|toolchain| toolchain.compiler_caches)),
        );
        let find = format!("find . \\( {skipped} \\) -prune -o -type f -path {} -newer {OUT}/began", quote(&glob));
        // The search is slow in a large project, so it is skipped if a runner wrote its own report.
        let reports = |needs_junit: bool| -> String {
            let runners = runners().filter(|runner| self.junit.is_none() && runner.needs_junit_files() == needs_junit);
            runners.map(|runner| format!(" {OUT}/*.{}", runner.report_kind())).collect()
        };
        format!(
            "told=; for file in{}; do [ -f \"$file\" ] && told=1; done\n\
            for file in{}; do [ -f \"$file\" ] && told=; done\n\
            [ \"$told\" ] || {find} -exec sh -c {} sh {{}} + 2>/dev/null\n",
            reports(false),
            reports(true),
            quote(&copy)
        )
    }
}

/// Switches the reporters on, keeping what the project itself put in the same variables.
fn add_reporting(env: &mut BTreeMap<String, String>) {
    for ReporterVariable { name, value, separator, .. } in all(|toolchain| toolchain.reporter_variables) {
        let joined = env.get(name).map_or(value.to_owned(), |theirs| format!("{value}{separator}{theirs}"));
        env.insert(name.into(), joined);
    }
    env.insert("PROOFBOX_REPORT".into(), "wanted".into());
    env.insert("PROOFBOX_JUNIT".into(), format!("{OUT}/own.xml"));
}

fn calls_only_a_runner(parts: &[String]) -> bool {
    let other = pattern!(r"\b(make|just|tox|nox|(ba)?sh|npm|pnpm|yarn|turbo|nx|lerna|run-[sp]|c8|nyc)\b|cov|-race");
    matches!(parts, [only] if shell::plain_words(only).is_some() && !other.is_match(only))
}

impl TestScript {
    /// Whether it starts one test runner, and no linter, coverage tool or race detector that markers would mislead.
    pub fn tolerates_markers(&self) -> bool {
        calls_only_a_runner(&self.parts)
    }

    pub fn drives_browser(&self) -> bool {
        let drivers =
            pattern!(r"\b(playwright|cypress|karma|wdio|wtr|web-test-runner|testcafe|nightwatch|ng test)\b|--browser");
        self.parts.iter().any(|part| drivers.is_match(part))
    }

    /// The commands of this script that `changed` no longer runs, or whose failure it would ignore.
    pub fn dropped_in(&self, changed: &Self) -> Vec<String> {
        shell::dropped(&self.parts, &changed.parts)
    }
}
