use std::ffi::OsString;

use proofbox_boxes::BoxSettings;
use proofbox_check::CheckRequest;
use proofbox_git::{Request, Source};
use proofbox_report::{SandboxMode, Verdict};
use proofbox_review::{Fix, Fixed, Fixer};
use proofbox_sandbox::Dirs;
use proofbox_workspace::SandboxChoice;

use super::flags::{EnvFlags, LONG, ModeFlags, NetworkFlags};
use super::models::ModelFlags;
use super::{store_here, store_of, stored_report};
use crate::failure::{Exit, Failure};
use crate::progress::Indicator;
use crate::render::{self, DIM, Extent, colour_of, inline};

#[derive(clap::Args)]
pub struct Args {
    /// A commit or branch, which is checked first [default: the work tree; if that is clean, HEAD]
    #[arg(value_name = "REV")]
    revision: Option<String>,
    /// What to compare that with
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// In place of that, fix what failed in this check or review; `last` is the newest
    #[arg(long, value_name = "ID", conflicts_with_all = ["revision", "base"])]
    from: Option<String>,
    /// A failing test or probe to fix [default: what the change broke; if nothing, all that fails]
    #[arg(long, value_name = "TEST")]
    must_fix: Vec<String>,
    /// How many attempts there may be
    #[arg(long, value_name = "NUMBER", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=20))]
    rounds: u32,
    /// Print the attempts and the best one's report as JSON
    #[arg(long)]
    json: bool,
    /// An agent, in place of a model. It gets its task on standard input, in PROOFBOX_TASK, and for an argument {task}
    #[arg(last = true, conflicts_with = "model")]
    command: Vec<OsString>,
    #[command(flatten)]
    env: EnvFlags,
    #[command(flatten)]
    models: ModelFlags,
    #[command(flatten)]
    network: NetworkFlags,
    #[command(flatten)]
    mode: ModeFlags,
}

pub fn run(args: Args) -> Exit {
    let dirs = Dirs::from_environment()?;
    let earlier = args.from.as_ref().map(|id| stored_report(&dirs, id)).transpose()?;
    let store = earlier.as_ref().map_or_else(store_here, |report| store_of(&dirs, &report.repository))?;
    let (operator, choice) = (&store.operator, SandboxChoice::from(args.mode));
    if choice.mode.unwrap_or(operator.mode) == SandboxMode::Local {
        return Err(Failure::input("local mode would give the fixer a shell on this machine; use another mode"));
    }
    let fixer = if args.command.is_empty() {
        let missing = || {
            Failure::input(
                "there is nobody to do the fixing; name a model with --model, or an agent's command after --",
            )
        };
        Fixer::Model(args.models.model_for(operator.models.fixer.as_ref(), operator)?.ok_or_else(missing)?)
    } else {
        Fixer::Command(args.command)
    };
    let text = |text: OsString| text.to_string_lossy().into_owned();
    let env = args.env.values()?.into_iter().map(|(name, value)| (text(name), text(value))).collect();
    let (access, progress) = (args.network.access(false)?, Indicator::start());
    let change =
        Request { source: args.revision.map_or(Source::WorkTree, Source::Revision), base: args.base, message: None };
    let check = || {
        proofbox_check::check(&store, &CheckRequest { choice: choice.clone(), ..CheckRequest::of(change) }, &progress)
    };
    let of = earlier.map_or_else(check, Ok)?;
    let of = store
        .records()?
        .review_with_fault(&of.repository, &of.change(), None)?
        .filter(|review| review.base == of.base)
        .unwrap_or(of);
    let choice = CheckRequest::like(&store, &of, &choice)?.choice;
    let settings = BoxSettings { choice, access, limits: Default::default(), idle: LONG, env };
    let fix =
        Fix { fixer, of: &of, wanted: args.must_fix, rounds: args.rounds, budget: args.models.budget(), settings };
    let fixed = fix.run(&store, &progress)?;
    drop(progress);
    if args.json {
        render::print_json(&fixed);
    } else if fixed.attempts.is_empty() {
        render::print(&format!(
            "{}\nNo test fails, so there is nothing to fix.\n",
            render::report(&of, Extent::OneScreen)
        ));
    } else {
        print(&fixed);
    }
    let unfixed = if fixed.attempts.is_empty() { of.verdict } else { Verdict::Fail };
    Ok(fixed.best.map_or(unfixed, |best| best.verdict).exit_code())
}

fn print(fixed: &Fixed) {
    for (attempt, number) in fixed.attempts.iter().zip(1..) {
        let check = attempt.verdict.zip(attempt.check.as_ref());
        let check = check.map(|(verdict, id)| format!("{0}{verdict:<12}{0:#}  {id}  ", colour_of(verdict)));
        render::print(&format!(
            "{DIM}attempt {number}{DIM:#}  {}{}\n",
            check.unwrap_or_default(),
            inline(&attempt.summary)
        ));
    }
    render::print(&match &fixed.best {
        Some(best) => format!(
            "\n{}\nIt waits for you: `proofbox diff {1}`, then `proofbox approve {1}`.\n",
            render::report(best, Extent::OneScreen),
            best.id
        ),
        None => {
            let last = fixed.attempts.iter().rev().find_map(|attempt| attempt.check.as_ref());
            let hint = last.map(|id| format!(" `proofbox show {id} --log transcript-fixer` has what was tried."));
            format!("\nNo attempt can land.{}\n", hint.unwrap_or_default())
        }
    });
}
