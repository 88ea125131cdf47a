use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use proofbox_check::{CheckOptions, CheckRequest, check_with};
use proofbox_forge::{Brand, Checked, Forge, ForgeLocation, Posting, Subject, WorkflowEvent};
use proofbox_report::{Kind, Oid, Verdict};
use proofbox_review::ModelReviewer;
use proofbox_sandbox::Operator;
use proofbox_store::{Progress, Store};

use super::flags::ModeFlags;
use super::models::ReviewFlags;
use super::outputs::{FormatFlags, write};
use super::{read_input, store_here};
use crate::failure::{Exit, Failure};
use crate::progress::Indicator;
use crate::render::Extent;

const MOVED_ON: &str = "the pull request has moved on since this check began, so nothing was posted";

#[derive(clap::Args)]
#[command(next_help_heading = "Pull requests")]
pub struct PullFlags {
    /// The remote that leads to the forge
    #[arg(long, value_name = "NAME", default_value = "origin")]
    remote: String,
    /// [default: github for github.com, else gitea]
    #[arg(long, value_parser = PossibleValuesParser::new(["github", "gitea"]).map(|name| if name == "github" { Brand::GitHub } else { Brand::Gitea }))]
    forge: Option<Brand>,
    /// The forge's address, if the remote's URL does not show it
    #[arg(long, value_name = "URL")]
    site: Option<String>,
    /// Where the status leads: a job's log, or the review page
    #[arg(long, value_name = "URL")]
    pub link: Option<String>,
    /// Review each change too; --model implies it
    #[arg(long = "review")]
    is_reviewed: bool,
    #[command(flatten)]
    review: ReviewFlags,
}

impl PullFlags {
    pub fn place(&self) -> ForgeLocation {
        ForgeLocation { remote: self.remote.clone(), brand: self.forge, site: self.site.clone() }
    }

    pub fn wants_review(&self) -> bool {
        self.is_reviewed || self.review.names_model()
    }

    pub fn reviewer(&self, operator: &Operator, mode: &ModeFlags) -> Result<Option<ModelReviewer>, Failure> {
        self.wants_review().then(|| self.review.reviewer(operator, mode.mode)).transpose()
    }
}

#[derive(clap::Args)]
#[command(after_help = "The token comes from GITHUB_TOKEN, GH_TOKEN or GITEA_TOKEN.")]
pub struct Args {
    /// The pull request's number, or its URL
    #[arg(required_unless_present = "event")]
    number: Option<String>,
    /// Take the pull request or the merge group from this event of GitHub Actions
    #[arg(long, value_name = "FILE", conflicts_with_all = ["number", "accept"])]
    event: Option<PathBuf>,
    /// Only check it
    #[arg(long)]
    no_post: bool,
    /// Post nothing, and write what there is to post to this file
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Run nothing, and post what --save wrote; it exits 0 if that worked, whatever the verdict
    #[arg(long, value_name = "FILE", conflicts_with_all = ["save", "no_post"])]
    post: Option<PathBuf>,
    /// Accept this kind of reason for review; with all of them accepted, the status is a success
    #[arg(long, value_name = "KIND", conflicts_with_all = ["save", "no_post"], requires = "head")]
    accept: Vec<Kind>,
    /// The commit that you have read, by 10 digits or more; if the pull request is at another, nothing is done
    #[arg(long, value_name = "COMMIT")]
    head: Option<String>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pull: PullFlags,
    #[command(flatten)]
    mode: ModeFlags,
    #[command(flatten)]
    formats: FormatFlags,
}

/// What the command is about. A workflow's run names that only through the result that it saved.
enum Target {
    Named(Subject),
    OfRun(proofbox_forge::Run),
}

fn target(args: &Args, forge: &Forge) -> Result<Target, Failure> {
    let Some(file) = &args.event else {
        return Ok(Target::Named(Subject::pull(forge.number_in(args.number.as_deref().unwrap_or_default())?)));
    };
    let wrong = |why: String| Failure::input(format!("cannot use the event {}: {why}", file.display()));
    Ok(match WorkflowEvent::read(&read_input(file)?).map_err(wrong)? {
        WorkflowEvent::Change(subject) => Target::Named(subject),
        WorkflowEvent::Run(run) => Target::OfRun(run),
    })
}

/// `None` if the pull request is known to have moved on.
fn saved(
    file: &Path,
    target: &Target,
    store: &Store,
    forge: &Forge,
    progress: &dyn Progress,
) -> Result<Option<Checked>, Failure> {
    let wrong = |why: String| Failure::input(format!("cannot post {}: {why}", file.display()));
    let checked = Checked::read(&read_input(file)?).map_err(wrong)?;
    match target {
        Target::OfRun(run) => Ok(forge.vet(store, run, checked, progress)?),
        Target::Named(subject) if checked.subject() == *subject => Ok(Some(checked)),
        Target::Named(subject) => Err(wrong(format!("it is not about pull request {}", subject.number))),
    }
}

pub fn run(args: Args) -> Exit {
    let store = store_here()?;
    let forge = Forge::open(&store, &args.pull.place())?;
    let (target, posts) = (target(&args, &forge)?, !args.no_post && args.save.is_none());
    posts.then(|| forge.needs_token()).transpose()?;
    args.formats.prepare(args.json)?;
    args.save.iter().try_for_each(|file| write(file, b""))?;
    let (posting, progress) = (Posting { link: args.pull.link.clone(), accepted: args.accept }, Indicator::start());
    let checked = match args.post.as_ref().map(|file| saved(file, &target, &store, &forge, &progress)).transpose()? {
        Some(None) => {
            progress.warn(MOVED_ON);
            return Ok(0);
        }
        read => read.flatten(),
    };
    let mut failure = None;
    let validate =
        |head: &Oid| match args.head.as_ref().filter(|read| read.len() < 10 || !head.as_str().starts_with(*read)) {
            Some(read) if read.len() < 10 => Err(Failure::input(format!(
                "--head {read} is too short to rule out another commit; give at least 10 digits"
            ))),
            Some(read) => Err(Failure::input(format!(
                "the pull request is at {}, not at {read}; read what it has now",
                head.short()
            ))),
            None => Ok(()),
        };
    let checked = match (checked, &target) {
        (Some(checked), _) => validate(&checked.head).map(|()| checked)?,
        (None, Target::OfRun(_)) => return Err(Failure::input("a workflow_run can only post a result; add --post")),
        (None, Target::Named(subject)) => {
            let (reviewer, pull) = (args.pull.reviewer(&store.operator, &args.mode)?, forge.pull(subject, &progress)?);
            validate(&pull.head)?;
            posts.then(|| forge.announce(&pull, &posting, &progress)).transpose()?;
            let report = forge.fetch(&store, &pull, &progress).and_then(|change| {
                let options =
                    CheckOptions { reviewer: reviewer.as_ref().map(|one| one as _), ..CheckOptions::default() };
                check_with(&store, &CheckRequest::recorded(change, args.mode.into()), &options, &progress)
            });
            let checked = report.and_then(|report| Checked::new(&store, &pull, report));
            checked.unwrap_or_else(|error| Checked::failed(&pull, failure.insert(error)))
        }
    };
    args.save.iter().try_for_each(|file| write(file, serde_json::json!(checked).to_string().as_bytes()))?;
    let posted = posts.then(|| forge.post(&checked, &posting, &progress)).transpose();
    if matches!(posted, Ok(Some(false))) {
        progress.warn(MOVED_ON);
    }
    drop(progress);
    let status =
        checked.report.as_ref().map(|report| args.formats.emit(report, args.json, Extent::OneScreen)).transpose()?;
    failure.map_or(posted, Err)?;
    if args.post.is_some() {
        return Ok(0);
    }
    status.ok_or_else(|| Failure {
        message: checked.error.unwrap_or_default(),
        status: Verdict::Inconclusive.exit_code(),
    })
}
