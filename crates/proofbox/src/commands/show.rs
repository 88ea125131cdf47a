use proofbox_gate::EvidenceStore;
use proofbox_model::Report;
use proofbox_sandbox::Dirs;

use super::stored_report;
use crate::failure::{Exit, Failure};
use crate::render::{self, Extent};

#[derive(clap::Args)]
pub struct Args {
    /// A check's id, the start of it, or `last`
    #[arg(default_value = "last")]
    id: String,
    /// Print this log of the check
    #[arg(long, value_name = "NAME", conflicts_with = "json")]
    log: Option<String>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Exit {
    let dirs = Dirs::from_environment()?;
    let report = stored_report(&dirs, &args.id)?;
    match &args.log {
        Some(name) => render::print_stored(&evidence(&dirs, &report, name)?, str::to_owned),
        None if args.json => render::print_json(&report),
        None => render::print(&render::report(&report, Extent::Whole)),
    }
    Ok(0)
}

pub fn evidence(dirs: &Dirs, report: &Report, name: &str) -> Result<Vec<u8>, Failure> {
    let Some(found) = report.evidence.iter().find(|evidence| evidence.name == name) else {
        let names: Vec<&str> = report.evidence.iter().map(|evidence| evidence.name.as_str()).collect();
        return Err(Failure::input(format!("check {} has no log {name:?}; it has {}", report.id, names.join(", "))));
    };
    Ok(EvidenceStore::new(dirs).get(&found.sha256)?)
}
