//! The pipeline's rules, with real git, layers and records. A scripted back end stands in for the sandboxes, so these
//! tests need no namespaces and no toolchain.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use proofbox_check::{CheckOptions, CheckRequest, check_with};
use proofbox_git::{Request, Source};
use proofbox_report::{Isolation, Kind, Limit, Report, Verdict};
use proofbox_sandbox::{Backend, Dirs, Error, Job, Live, Ran, SandboxSpec, Workspace};
use proofbox_store::{Progress, Store};

const POLICY: &str = "setup = 'run-setup'\nbuild = 'run-build'\ntest = 'run-tests'\n";

/// A project is one file, `product.txt`. Its build fails if that says `unbuildable`, its sandbox cannot be made if it
/// says `unlucky`, and a test fails if it says the test's name, or if the test is down. With `renames`, the second
/// test needs a copied workspace, where it takes a minute.
#[derive(Default)]
struct ScriptedBackend {
    /// Each command, and the first word of the product that it ran on.
    commands: Mutex<Vec<String>>,
    down: Mutex<Vec<&'static str>>,
}

impl Backend for ScriptedBackend {
    fn run(&self, job: &Job<'_>, is_overdue: &dyn Fn(Duration) -> bool) -> Result<Ran, Error> {
        let layers: Vec<PathBuf> = match job.site.workspace {
            Workspace::InPlace(layer) => vec![layer.into()],
            Workspace::Stacked { layers, keep, .. } => {
                keep.map(Into::into).into_iter().chain(layers.to_vec()).collect()
            }
        };
        let product = layers.iter().find_map(|layer| fs::read_to_string(layer.join("work/product.txt")).ok()).unwrap();
        let command = ["setup", "build", "tests"].into_iter().find(|name| job.script.contains(&format!("run-{name}")));
        self.commands.lock().unwrap().push(format!("{}:{}", command.unwrap(), product.split(' ').next().unwrap()));
        let renames = command == Some("tests") && product.contains("renames");
        let is_copied = matches!(job.site.workspace, Workspace::Stacked { copied_except: Some(_), .. });
        let time = if renames && is_copied { Duration::from_secs(60) } else { Duration::from_millis(1) };
        let cannot_rename = renames && !is_copied;
        let fails = |test: &str| {
            product.contains(test) || self.down.lock().unwrap().contains(&test) || (cannot_rename && test == "rounds")
        };
        let line =
            |(test, number): (&str, u8)| format!("{}ok {number} - {test}\n", if fails(test) { "not " } else { "" });
        let (has_failed, output) = match command {
            Some("tests") if product.contains("unlucky") => return Err(Error::new("the machine is gone", "find it")),
            Some("tests") => (
                fails("adds") || fails("rounds"),
                format!("TAP version 13\n1..2\n{}", [("adds", 1), ("rounds", 2)].map(line).concat()),
            ),
            _ => (command == Some("build") && product.contains("unbuildable"), String::new()),
        };
        Ok(Ran {
            status: has_failed.into(),
            limit: is_overdue(time).then_some(Limit::Time),
            time,
            output: (output + if cannot_rename { "# EXDEV\n" } else { "" }).into(),
            reports: BTreeMap::new(),
            opened: Some((command != Some("setup")).then(|| "product.txt".into()).into_iter().collect()),
            seen: Default::default(),
            isolation: Isolation::default(),
        })
    }

    fn open(&self, _: &SandboxSpec<'_>) -> Result<Box<dyn Live>, Error> {
        Err(Error::new("the scripted back end has no lasting sandboxes", "use a real one"))
    }

    fn fingerprint(&self) -> String {
        "scripted".into()
    }

    fn home_files(&self) -> Vec<(PathBuf, String)> {
        Vec::new()
    }
}

struct Silent;

impl Progress for Silent {
    fn step(&self, _: &str) {}

    fn warn(&self, _: &str) {}
}

struct Project {
    folder: tempfile::TempDir,
    backend: Arc<ScriptedBackend>,
}

impl Project {
    fn new() -> Self {
        let project = Self { folder: tempfile::tempdir().unwrap(), backend: Arc::default() };
        fs::create_dir(project.root()).unwrap();
        project.git("init --quiet --initial-branch=main");
        project.write("proofbox.toml", POLICY).write("product.txt", "base").commit();
        project
    }

    fn root(&self) -> PathBuf {
        self.folder.path().join("repository")
    }

    fn git(&self, words: &str) {
        let mut git = Command::new("git");
        git.args("-c user.name=test -c user.email=test@localhost".split(' ')).args(words.split(' '));
        assert!(git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(self.root()).status().unwrap().success());
    }

    fn write(&self, path: &str, text: &str) -> &Self {
        fs::write(self.root().join(path), text).unwrap();
        self
    }

    fn commit(&self) {
        self.git("add --all");
        self.git("commit --quiet --message=Commit");
    }

    /// Checks the work tree with this product. Also returns the commands that ran, sorted.
    fn check(&self, product: &str) -> (Report, String) {
        self.write("product.txt", product);
        let store = Store::open(&Dirs::under(&self.folder.path().join("state")), &self.root()).unwrap();
        let request = CheckRequest::of(Request { source: Source::WorkTree, base: None, message: None });
        let options = CheckOptions { backend: Some(self.backend.clone()), ..CheckOptions::default() };
        let report = check_with(&store, &request, &options, &Silent).unwrap();
        let mut commands = std::mem::take(&mut *self.backend.commands.lock().unwrap());
        commands.sort();
        (report, commands.join(" "))
    }
}

#[test]
fn the_base_is_set_up_built_and_tested_once() {
    let project = Project::new();
    let (first, commands) = project.check("first");
    assert_eq!((first.verdict, first.tests.passed, first.token.is_some()), (Verdict::Pass, 2, true));
    assert_eq!(commands, "build:base build:first setup:base tests:base tests:first");
    assert_eq!(project.check("second").1, "build:second tests:second");
}

#[test]
fn a_passing_changes_results_serve_its_commit_as_a_base() {
    let project = Project::new();
    project.check("first");
    project.commit();
    assert_eq!(project.check("second").1, "build:first build:second tests:second");
}

#[test]
fn a_regression_is_confirmed_on_the_base_before_it_is_blamed() {
    let project = Project::new();
    project.check("first");
    let (report, commands) = project.check("second rounds");
    assert_eq!(
        (report.verdict, &report.tests.regressed[..], report.token),
        (Verdict::Fail, &["rounds".into()][..], None)
    );
    assert!(commands.contains("tests:base") && commands.contains("tests:second tests:second"), "{commands}");
}

#[test]
fn a_failure_that_is_cached_on_the_base_excuses_nothing_once_it_is_over() {
    let project = Project::new();
    project.backend.down.lock().unwrap().push("rounds");
    let (during, _) = project.check("first");
    assert_eq!((during.verdict, &during.tests.still_failing[..]), (Verdict::Pass, &["rounds".into()][..]));
    project.backend.down.lock().unwrap().clear();
    assert_eq!(project.check("second rounds").0.verdict, Verdict::Fail);
}

#[test]
fn a_quick_failure_on_the_wrong_workspace_does_not_set_the_hang_timeout() {
    let project = Project::new();
    project.write("product.txt", "base renames").commit();
    let (report, _) = project.check("first renames");
    assert_eq!((report.verdict, report.tests.passed), (Verdict::Pass, 2), "{:?}", report.findings);
}

#[test]
fn a_syntax_error_runs_nothing_and_a_broken_build_no_test() {
    let project = Project::new();
    let (report, commands) = project.check("first unbuildable");
    assert_eq!((report.findings[0].kind, &*commands), (Kind::Compile, "build:base build:first setup:base"));
    let (report, commands) = project.write("broken.py", "def (").check("second");
    assert_eq!((report.verdict, report.findings[0].kind, &*commands), (Verdict::Fail, Kind::Syntax, ""));
}

#[test]
fn a_lost_sandbox_is_inconclusive_and_caches_no_result() {
    let project = Project::new();
    let (report, _) = project.check("first unlucky");
    assert_eq!((report.verdict, report.findings[0].kind), (Verdict::Inconclusive, Kind::Sandbox));
    assert_eq!(project.check("second").1, "build:second tests:base tests:second");
}
