use proofbox_gate::{EvidenceStore, Recorded};
use proofbox_model::{Evidence, RunRecord};
use proofbox_sandbox::Dirs;

use super::stored_record;
use crate::failure::{Exit, Failure};
use crate::render::{self, Extent};

#[derive(clap::Args)]
pub struct Args {
    /// The id of a check or a recorded run, the start of it, `last` or `last-run`
    #[arg(default_value = "last")]
    id: String,
    /// Print this log of it
    #[arg(long, value_name = "NAME", group = "part")]
    log: Option<String>,
    /// Print this file, which a run kept
    #[arg(long, value_name = "PATH", group = "part")]
    file: Option<String>,
    /// Print it as JSON
    #[arg(long, group = "part")]
    json: bool,
}

pub fn run(args: &Args) -> Exit {
    let dirs = Dirs::from_environment()?;
    let record = stored_record(&dirs, &args.id)?;
    match (args.log.clone().or_else(|| Some(format!("file:{}", args.file.as_ref()?))), &record) {
        (Some(name), _) => render::print_stored(&evidence(&dirs, record.evidence(), &name)?, str::to_owned),
        _ if args.json => render::print_json(&record),
        (None, Recorded::Check(report)) => render::print(&render::report(report, Extent::Whole)),
        (None, Recorded::Run(run)) => print_run(&dirs, run),
    }
    Ok(0)
}

pub fn print_run(dirs: &Dirs, run: &RunRecord) {
    let outputs = run.evidence.iter().filter(|one| ["stdout", "stderr"].contains(&one.name.as_str()));
    let outputs = outputs.map(|one| EvidenceStore::new(dirs).get(&one.sha256).unwrap_or_default());
    render::print(&render::run::record(run, &outputs.collect::<Vec<_>>()));
}

pub fn evidence(dirs: &Dirs, all: &[Evidence], name: &str) -> Result<Vec<u8>, Failure> {
    let Some(found) = all.iter().find(|evidence| evidence.name == name) else {
        let names: Vec<&str> = all.iter().map(|evidence| evidence.name.as_str()).collect();
        return Err(Failure::input(format!("it has no log {name:?}; it has {}", names.join(", "))));
    };
    Ok(EvidenceStore::new(dirs).get(&found.sha256)?)
}
