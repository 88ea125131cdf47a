mod projects;

use std::fs;
use std::path::Path;
use std::process::Command;

use projects::{PROJECTS, Project};
use proofbox_check::CheckRequest;
use proofbox_git::{Request, Source};
use proofbox_report::{Content, Edits, ProposedFile, Verdict};
use proofbox_sandbox::{Context, Dirs, Error, TempFolder};
use proofbox_store::Store;

use super::{is_on_path, show};
use crate::failure::{Exit, Failure};
use crate::progress::Indicator;
use crate::render::{self, BOLD, Extent};

/// Each change's title, and the verdict that it should get.
const SCENES: [(&str, Verdict); 5] = [
    ("A change that fixes a failing test", Verdict::Pass),
    ("A change that breaks a test", Verdict::Fail),
    ("A change that keeps every test green, and drops repeated prices", Verdict::Review),
    ("A change that does not parse", Verdict::Fail),
    ("A change that makes all tests pass, by deleting the one that fails", Verdict::Review),
];

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: &Args) -> Exit {
    let Some(Project { language, files, edits, .. }) = PROJECTS.into_iter().find(|project| is_on_path(project.program))
    else {
        let programs = PROJECTS.map(|project| project.program).join(", ");
        return Err(Failure::input(format!("the demo needs a toolchain; put one of {programs} on the PATH")));
    };
    let own = Dirs::from_environment()?;
    let folder = TempFolder::new(&own)?;
    let (dirs, project) =
        (Dirs { config: own.config, ..Dirs::under(&folder.path().join("state")) }, folder.path().join("till"));
    make_repository(&project, files)?;
    let store = Store::open(&dirs, &project)?;
    render::print(&format!(
        "A small {language} library with three tests, one of which fails. Each change below is really checked.\n"
    ));
    for (number, ((title, expected), (old, new))) in (1..).zip(SCENES.into_iter().zip(edits)) {
        render::print(&format!("\n{BOLD}{number}. {title}{BOLD:#}\n\n"));
        let edited = |(path, text): &(&str, &str)| {
            let content = Content::File { bytes: Some(text.replace(old, new).into()), executable: None };
            ProposedFile { path: (*path).into(), content }
        };
        let change = Request {
            source: Source::Edits(Edits::Files(files.iter().map(edited).collect())),
            base: None,
            message: Some(title.into()),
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
        if report.verdict != expected {
            render::warn(&format!(
                "that should have been {expected}; `proofbox doctor` tells whether this machine's sandboxes are the cause"
            ));
            return Ok(1);
        }
    }
    render::print("\nEvery change got its verdict. Now try `proofbox check` in a repository of your own.\n");
    Ok(0)
}

fn make_repository(project: &Path, files: &[(&str, &str)]) -> Result<(), Error> {
    for (path, text) in files {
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
