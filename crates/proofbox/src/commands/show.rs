use proofbox_report::{Evidence, RunRecord};
use proofbox_sandbox::Dirs;
use proofbox_store::{EvidenceStore, Recorded};

use super::{exported, stored_record};
use crate::failure::{Exit, Failure};
use crate::render::{self, Extent};

#[derive(clap::Args)]
pub struct Args {
    /// The id of a check or a recorded run, the start of it, `last`, `last-run`, or an exported file
    #[arg(default_value = "last")]
    id: String,
    /// Print this log of it, or other evidence such as a picture
    #[arg(long, value_name = "NAME", group = "part")]
    log: Option<String>,
    /// Print this file, which a run kept
    #[arg(long, value_name = "PATH", group = "part")]
    file: Option<String>,
    /// Print it as JSON
    #[arg(long, group = "part")]
    json: bool,
    /// Print a part of a check in another form
    #[arg(long, value_enum, group = "part")]
    format: Option<Format>,
    #[command(flatten)]
    formats: super::outputs::FormatFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The changed lines, and whether each ran
    Lcov,
    /// A test for each difference in behaviour
    Tests,
}

pub fn run(args: &Args) -> Exit {
    let dirs = Dirs::from_environment()?;
    let part = args.log.clone().or_else(|| Some(format!("file:{}", args.file.as_ref()?)));
    if let Some(name) = part {
        render::print_stored(&evidence_of(&dirs, &args.id, &name)?, str::to_owned);
        return Ok(0);
    }
    let from_file = exported(&args.id)?.map(|bundle| Recorded::Check(Box::new(bundle.report)));
    let record = from_file.map_or_else(|| stored_record(&dirs, &args.id), Ok)?;
    if let Some(Format::Lcov) = args.format {
        let lines = if let Recorded::Check(report) = &record { report.lines.as_ref() } else { None };
        let lines =
            lines.ok_or_else(|| Failure::input("no lines were measured in it; name a check whose tests ran"))?;
        render::print_stored(proofbox_forge::formats::lcov(lines).as_bytes(), str::to_owned);
        return Ok(0);
    }
    if let Some(Format::Tests) = args.format {
        let tests = if let Recorded::Check(report) = &record { proofbox_forge::formats::tests(report) } else { None };
        let tests = tests.ok_or_else(|| {
            Failure::input("it found no difference in behaviour; name a check that has a `difference` finding")
        })?;
        render::print_stored(tests.as_bytes(), str::to_owned);
        return Ok(0);
    }
    match &record {
        Recorded::Check(report) => {
            args.formats.prepare(args.json)?;
            args.formats.emit(report, args.json, Extent::Whole)?;
        }
        _ if args.json => render::print_json(&record),
        Recorded::Run(run) => print_run(&dirs, run),
    }
    Ok(0)
}

pub fn print_run(dirs: &Dirs, run: &RunRecord) {
    let outputs = run.evidence.iter().filter(|one| ["stdout", "stderr"].contains(&one.name.as_str()));
    let outputs = outputs.map(|one| EvidenceStore::new(dirs).get(&one.sha256).unwrap_or_default());
    render::print(&render::run::record(run, &outputs.collect::<Vec<_>>()));
}

fn named<'a>(all: &'a [Evidence], name: &str) -> Result<&'a Evidence, Failure> {
    all.iter().find(|evidence| evidence.name == name).ok_or_else(|| {
        let names: Vec<&str> = all.iter().map(|evidence| evidence.name.as_str()).collect();
        Failure::input(format!("it has no log {name:?}; it has {}", names.join(", ")))
    })
}

pub fn evidence(dirs: &Dirs, all: &[Evidence], name: &str) -> Result<Vec<u8>, Failure> {
    Ok(EvidenceStore::new(dirs).get(&named(all, name)?.sha256)?)
}

/// `id` names a record or an exported file.
pub fn evidence_of(dirs: &Dirs, id: &str, name: &str) -> Result<Vec<u8>, Failure> {
    match exported(id)? {
        Some(bundle) => bundle.evidence(named(&bundle.report.evidence, name)?).map_err(Failure::input),
        None => evidence(dirs, stored_record(dirs, id)?.evidence(), name),
    }
}
