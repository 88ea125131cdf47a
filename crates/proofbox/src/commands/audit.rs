use proofbox_sandbox::Dirs;
use proofbox_store::Records;

use super::stored_report;
use crate::failure::Exit;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// Only the decisions on this check and on its replays
    id: Option<String>,
    /// Print them as a JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Exit {
    let dirs = Dirs::from_environment()?;
    let records = Records::open(&dirs)?;
    let whole_id = |id: &str| match stored_report(&dirs, id) {
        Ok(report) => Ok(report.id),
        Err(unknown) => records.audited(id)?.ok_or(unknown),
    };
    let decisions = match args.id.as_deref().map(whole_id).transpose()? {
        Some(id) => records.decisions_with_replays(&id)?,
        None => records.decisions(None)?,
    };
    if args.json {
        render::print_json(&decisions);
    } else {
        decisions.iter().for_each(|decision| {
            render::print(&format!("{}  {}  {}\n", decision.at, decision.check, render::decision(decision)))
        });
    }
    Ok(0)
}
