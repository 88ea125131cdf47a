use std::io::IsTerminal;

use proofbox_landing::{Approval, Decisions, Readiness};
use proofbox_report::text::printable;
use proofbox_report::{Kind, Report};
use proofbox_sandbox::Dirs;
use proofbox_store::Store;
use proofbox_workspace::SandboxChoice;

use super::{agrees, answer, show, store_of, stored_report};
use crate::failure::{Exit, Failure, REFUSED};
use crate::progress::Indicator;
use crate::render::{self, Extent, inline};

#[derive(clap::Args)]
pub struct Args {
    /// A check's id, the start of it, or `last`
    id: String,
    /// Do not ask
    #[arg(long)]
    yes: bool,
    /// Accept this kind of reason for review; each must be
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    accept: Vec<Kind>,
    /// Land on this branch [default: the target]
    #[arg(long, value_name = "BRANCH")]
    onto: Option<String>,
    /// Print the report, with the decision, as JSON
    #[arg(long, requires = "yes")]
    json: bool,
}

pub fn run(args: Args) -> Exit {
    let dirs = Dirs::from_environment()?;
    let report = stored_report(&dirs, &args.id)?;
    let store = store_of(&dirs, &report.repository)?;
    let mut approval = Approval { onto: args.onto, accepted: args.accept, unattended: args.yes };
    if !args.yes {
        if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
            return Err(Failure::input("approval is asked for on a terminal; without one, give --yes"));
        }
        if !ask(&dirs, &store, &report, &mut approval)? {
            return Ok(REFUSED);
        }
    }
    let (branch, commit) = Decisions::of(&store).approve(&report, &approval)?;
    if args.json {
        render::print_json(&stored_report(&dirs, &report.id)?);
    } else {
        render::print(&format!("Landed on {} as {}. Nothing was pushed.\n", inline(&branch), commit.short()));
    }
    Ok(0)
}

fn ask(dirs: &Dirs, store: &Store, report: &Report, approval: &mut Approval) -> Result<bool, Failure> {
    let branch = match Decisions::of(store).readiness(report, approval.onto.as_deref())? {
        Readiness::Ready(branch) => branch,
        Readiness::Moved(branch) => {
            if agrees(&format!(
                "{} is not at this check's base, so it cannot land. Check it again on the tip?",
                inline(&branch)
            )) {
                let again = proofbox_check::replay(
                    store,
                    report,
                    Some(format!("refs/heads/{branch}")),
                    &SandboxChoice::default(),
                    None,
                    &Indicator::start(),
                )?;
                render::print(&format!("\n{}", render::report(&again, Extent::OneScreen)));
            }
            return Ok(false);
        }
    };
    render::print(&render::coloured_diff(&printable(&String::from_utf8_lossy(&show::evidence(
        dirs,
        &report.evidence,
        "diff",
    )?))));
    render::print(&format!("\n{}", render::report(report, Extent::Decision)));
    let open: Vec<String> =
        report.reasons().iter().filter(|kind| !approval.accepted.contains(kind)).map(Kind::to_string).collect();
    let approved = if open.is_empty() {
        agrees(&format!("Land it on {}?", inline(&branch)))
    } else {
        let typed = answer(&format!(
            "To land it on {}, accept each reason by typing its name ({}):",
            inline(&branch),
            open.join(" ")
        ));
        approval.accepted.extend(typed.split([' ', ',']).filter_map(|word| word.parse::<Kind>().ok()));
        report.reasons().iter().all(|kind| approval.accepted.contains(kind))
    };
    if !approved {
        Decisions::of(store).decline(report)?;
        render::print(&format!("Nothing landed. To tell the proposer why: proofbox reject {} --why TEXT\n", report.id));
    }
    Ok(approved)
}
