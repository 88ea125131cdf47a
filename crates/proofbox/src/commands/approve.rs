use std::io::IsTerminal;

use proofbox_landing::{Approval, Decisions, Readiness, readiness};
use proofbox_report::text::printable;
use proofbox_report::{Kind, Report};
use proofbox_sandbox::Dirs;
use proofbox_store::{Error, Store};

use super::{agrees, answer, queue, show, store_of, stored_report};
use crate::failure::{Exit, Failure, REFUSED};
use crate::render::{self, Extent, inline};

#[derive(clap::Args)]
pub struct Args {
    /// Checks' ids, the starts of them, or `last`. They land in this order
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    /// Do not ask
    #[arg(long)]
    yes: bool,
    /// Accept this kind of reason for review; each must be
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    accept: Vec<Kind>,
    /// Land on this branch [default: the target]
    #[arg(long, value_name = "BRANCH")]
    onto: Option<String>,
    /// Push the branch after each landing, never by force
    #[arg(long)]
    push: bool,
    /// Print the report, with the decision, as JSON; for several ids, an array of them
    #[arg(long, requires = "yes")]
    json: bool,
}

pub fn run(args: &Args) -> Exit {
    let (dirs, mut reports) = (Dirs::from_environment()?, Vec::<Report>::new());
    for id in &args.ids {
        let report = stored_report(&dirs, id)?;
        if reports.first().is_some_and(|first| first.repository != report.repository) {
            return Err(Failure::input(format!("check {id} is of another repository; approve it by itself")));
        } else if reports.iter().all(|known| known.id != report.id) {
            reports.push(report);
        }
    }
    let store = store_of(&dirs, &reports[0].repository)?;
    let has_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    if !args.yes && !has_terminal {
        return Err(Failure::input("approval is asked for on a terminal; without one, give --yes"));
    }
    // Every question comes first, so that a person who breaks off has queued nothing.
    let approvals: Vec<_> = reports.iter().map(|report| approval_of(&store, report, args)).collect();
    let mut queued = Vec::new();
    for (report, approval) in reports.iter().zip(approvals) {
        match approval.and_then(|approval| approval.map(|one| Decisions::of(&store).approve(report, &one)).transpose())
        {
            Ok(Some(())) => queued.push(report.id.clone()),
            Ok(None) => {}
            Err(Error::Refused(why)) => queue::warn_not_landed(&report.id, &why),
            Err(error) => return Err(error.into()),
        }
    }
    let have_landed = queue::land(&store, &queued, args.json)? && queued.len() == reports.len();
    if args.json {
        let decided = reports.iter().map(|report| stored_report(&dirs, &report.id)).collect::<Result<Vec<_>, _>>()?;
        if args.ids.len() == 1 { render::print_json(&decided[0]) } else { render::print_json(&decided) }
    }
    Ok(if have_landed { 0 } else { REFUSED })
}

/// `None` if the person declines.
fn approval_of(store: &Store, report: &Report, args: &Args) -> Result<Option<Approval>, Error> {
    let mut approval =
        Approval { onto: args.onto.clone(), accepted: args.accept.clone(), unattended: args.yes, push: args.push };
    if args.yes {
        return Ok(Some(approval));
    }
    let (branch, fit) = readiness(store, report, args.onto.as_deref())?;
    let diff =
        show::evidence(&store.dirs, &report.evidence, "diff").map_err(|failure| Error::Missing(failure.message))?;
    render::print(&render::coloured_diff(&printable(&String::from_utf8_lossy(&diff))));
    render::print(&format!("\n{}", render::report(report, Extent::Decision)));
    let branch = inline(&branch);
    match fit {
        Readiness::Ready => {}
        Readiness::Behind => {
            render::print(&format!("\n{branch} has moved on. This lands only if it also holds on the tip.\n"))
        }
        Readiness::Unmergeable(removal) => {
            render::print(&format!("\nAs {branch} is now, this cannot land: {}.\n", inline(&removal.why)));
        }
    }
    let pushing = if args.push || store.operator.push { " and push it" } else { "" };
    let is_open = |kind: &&Kind| !approval.accepted.contains(kind);
    let open: Vec<String> = report.reasons().iter().filter(is_open).map(Kind::to_string).collect();
    let approved = if open.is_empty() {
        agrees(&format!("Land it on {branch}{pushing}?"))
    } else {
        let open = open.join(" ");
        let typed =
            answer(&format!("To land it on {branch}{pushing}, accept each reason by typing its name ({open}):"));
        approval.accepted.extend(typed.split([' ', ',']).filter_map(|word| word.parse::<Kind>().ok()));
        report.reasons().iter().all(|kind| approval.accepted.contains(kind))
    };
    if !approved {
        Decisions::of(store).decline(report)?;
        render::print(&format!(
            "It will not land. To tell the proposer why: proofbox reject {} --why TEXT\n",
            report.id
        ));
    }
    Ok(approved.then_some(approval))
}
