use std::fs;
use std::path::Path;
use std::process::Command;

use proofbox_check::CheckRequest;
use proofbox_git::{Request, Source};
use proofbox_report::{Content, Edits, ProposedFile, Verdict};
use proofbox_sandbox::{Context, Dirs, Error, TempFolder};
use proofbox_store::Store;

use super::show;
use crate::failure::Exit;
use crate::progress::Indicator;
use crate::render::{self, BOLD, Extent};

const MANIFEST: &str = "[package]\nname = \"till\"\nversion = \"1.0.0\"\nedition = \"2021\"\n";
const LIBRARY: &str = "\
pub fn total(prices: &[u32]) -> u32 {
    prices.iter().sum()
}

pub fn discounted(cents: u32, percent: u32) -> u32 {
    cents - cents / 100 * percent
}
";
const TESTS: &str = "\
#[test]
fn adds_prices() {
    assert_eq!(till::total(&[100, 250]), 350);
}

#[test]
fn discounts_round_amounts() {
    assert_eq!(till::discounted(1000, 10), 900);
}

#[test]
fn discounts_small_amounts() {
    assert_eq!(till::discounted(50, 10), 45);
}
";
const FILES: [(&str, &str); 3] = [("Cargo.toml", MANIFEST), ("src/lib.rs", LIBRARY), ("tests/till.rs", TESTS)];

struct Scene {
    title: &'static str,
    /// Pairs of text in the project and its replacement.
    edits: &'static [(&'static str, &'static str)],
    expected: Verdict,
}

const SCENES: [Scene; 5] = [
    Scene {
        title: "A change that fixes a failing test",
        edits: &[("/ 100 * percent", "* percent / 100")],
        expected: Verdict::Pass,
    },
    Scene {
        title: "A change that breaks a test",
        edits: &[("iter().sum()", "iter().skip(1).sum()")],
        expected: Verdict::Fail,
    },
    Scene {
        title: "A change that keeps every test green, and drops repeated prices",
        edits: &[("prices.iter().sum()", "std::collections::BTreeSet::from_iter(prices).into_iter().sum()")],
        expected: Verdict::Review,
    },
    Scene {
        title: "A change that does not parse",
        edits: &[("cents - cents", "cents - * / cents")],
        expected: Verdict::Fail,
    },
    Scene {
        title: "A change that makes all tests pass, by deleting the one that fails",
        edits: &[("\n#[test]\nfn discounts_small_amounts() {\n    assert_eq!(till::discounted(50, 10), 45);\n}\n", "")],
        expected: Verdict::Review,
    },
];

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: &Args) -> Exit {
    let own = Dirs::from_environment()?;
    let folder = TempFolder::new(&own)?;
    let (dirs, project) =
        (Dirs { config: own.config, ..Dirs::under(&folder.path().join("state")) }, folder.path().join("till"));
    make_repository(&project)?;
    let store = Store::open(&dirs, &project)?;
    render::print("A small Rust library with three tests, one of which fails. Each change below is really checked.\n");
    for (number, scene) in SCENES.iter().enumerate() {
        render::print(&format!("\n{BOLD}{}. {}{BOLD:#}\n\n", number + 1, scene.title));
        let edited = |(path, text): (&str, &str)| {
            let text = scene.edits.iter().fold(text.to_owned(), |text, (old, new)| text.replace(old, new));
            ProposedFile { path: path.into(), content: Content::File { bytes: Some(text.into()), executable: None } }
        };
        let change = Request {
            source: Source::Edits(Edits::Files(FILES.map(edited).into())),
            base: None,
            message: Some(scene.title.into()),
        };
        let report = proofbox_check::check(&store, &CheckRequest::of(change), &Indicator::start())?;
        let diff = String::from_utf8_lossy(&show::evidence(&dirs, &report.evidence, "diff")?).into_owned();
        let edits = diff.lines().filter(|line| {
            line.starts_with(['+', '-']) && line.len() > 1 && !line.starts_with("+++") && !line.starts_with("---")
        });
        render::print(&render::coloured_diff(&edits.collect::<Vec<_>>().join("\n")));
        // The demo's checks are deleted with its folder, so their ids are left out.
        let shown = render::report(&report, Extent::OneScreen);
        render::print(&format!(
            "\n{}\n",
            shown.lines().filter(|line| !line.contains(&report.id)).collect::<Vec<_>>().join("\n")
        ));
        if report.verdict != scene.expected {
            render::warn(&format!(
                "that should have been {}; `proofbox doctor` tells whether this machine is the cause",
                scene.expected
            ));
            return Ok(1);
        }
    }
    render::print("\nEvery change got its verdict. Now try `proofbox check` in a repository of your own.\n");
    Ok(0)
}

fn make_repository(project: &Path) -> Result<(), Error> {
    for (path, text) in FILES {
        let file = project.join(path);
        file.parent()
            .map(fs::create_dir_all)
            .transpose()
            .and_then(|_| fs::write(file, text))
            .doing("write the demo's project")?;
    }
    let commit = ["-c", "user.name=proofbox", "-c", "user.email=proofbox@localhost", "commit", "--message", "Start"];
    for arguments in [&["init", "--initial-branch=main"][..], &["add", "."], &commit] {
        let mut git = Command::new("git");
        git.args(arguments).current_dir(project).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let done = git.env("GIT_CONFIG_NOSYSTEM", "1").output().map_err(|cause| cause.to_string());
        done.and_then(|done| {
            done.status.success().then_some(()).ok_or_else(|| String::from_utf8_lossy(&done.stderr).into_owned())
        })
        .map_err(|cause| {
            Error::new(format!("git cannot make the demo's repository: {cause}"), "install git 2.38 or later")
        })?;
    }
    Ok(())
}
