use std::path::PathBuf;

use proofbox_check::{CheckOptions, CheckRequest, check_with};
use proofbox_git::{Request, Source};
use proofbox_report::{Edits, Proposal, Report};

use super::flags::ModeFlags;
use super::models::ReviewFlags;
use super::outputs::FormatFlags;
use super::{read_change, read_input, store_here};
use crate::failure::{Exit, Failure};
use crate::progress::Indicator;
use crate::render::{self, Extent};

#[derive(clap::Args)]
pub struct Args {
    /// A commit or branch, merged onto the base if need be [default: the work tree; if that is clean, HEAD]
    #[arg(value_name = "REV", group = "change")]
    revision: Option<String>,
    /// Check a diff; - reads standard input
    #[arg(long, value_name = "FILE", group = "change")]
    patch: Option<PathBuf>,
    /// Check a JSON proposal; - reads standard input
    #[arg(long, value_name = "FILE", group = "change")]
    proposal: Option<PathBuf>,
    /// What to compare with [default: the target branch for a commit, HEAD otherwise]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The message of the commit that `approve` makes of uncommitted edits, a patch or a proposal
    #[arg(long, value_name = "TEXT", conflicts_with = "revision")]
    message: Option<String>,
    /// A test that must have failed on the base, and must pass now
    #[arg(long, value_name = "TEST")]
    must_fix: Vec<String>,
    /// Run only the tests that the change can reach; such a check cannot land
    #[arg(long)]
    quick: bool,
    /// Use this policy in place of the base's proofbox.toml; the best verdict is then review
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    mode: ModeFlags,
    #[command(flatten)]
    formats: FormatFlags,
}

#[derive(clap::Args)]
pub struct Review {
    #[command(flatten)]
    check: Args,
    #[command(flatten)]
    review: ReviewFlags,
}

pub fn review(Review { check, review }: Review) -> Exit {
    run(check, Some(&review))
}

pub fn run(args: Args, review: Option<&ReviewFlags>) -> Exit {
    let mut change = Request {
        source: args.revision.map_or(Source::WorkTree, Source::Revision),
        base: args.base,
        message: args.message,
    };
    let (mut must_fix, mut quick) = (args.must_fix, args.quick);
    if let Some(file) = &args.patch {
        change.source = Source::Edits(Edits::Patch(read_change(file)?));
    } else if let Some(file) = &args.proposal {
        let proposal = Proposal::parse(&read_change(file)?).map_err(Failure::input)?;
        must_fix.extend(proposal.must_fix);
        quick |= proposal.quick;
        change = Request {
            source: Source::Edits(proposal.edits),
            base: change.base.or(proposal.base),
            message: change.message.or(proposal.message),
        };
    }
    let store = store_here()?;
    let named = |file: PathBuf| {
        Ok::<_, Failure>((file.display().to_string(), proofbox_report::text::decoded(&read_input(&file)?)))
    };
    let reviewer = review.map(|flags| flags.reviewer(&store.operator, args.mode.mode)).transpose()?;
    let request = CheckRequest {
        config: args.config.map(named).transpose()?,
        must_fix,
        quick,
        choice: args.mode.into(),
        ..CheckRequest::of(change)
    };
    args.formats.prepare(args.json)?;
    let options = CheckOptions { reviewer: reviewer.as_ref().map(|reviewer| reviewer as _), ..CheckOptions::default() };
    let report = check_with(&store, &request, &options, &Indicator::start())?;
    args.formats.emit(&report, args.json, Extent::OneScreen)
}

/// Returns the verdict's exit status.
pub fn print(report: &Report, json: bool) -> u8 {
    if json {
        render::print_json(report);
    } else {
        render::print(&render::report(report, Extent::OneScreen));
    }
    report.verdict.exit_code()
}
