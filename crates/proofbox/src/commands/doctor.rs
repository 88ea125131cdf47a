use std::process::Command;

use proofbox_report::{SandboxMode, Verdict};
use proofbox_sandbox::doctor::{self, Probe};
use proofbox_sandbox::{Dirs, Error, Operator};
use serde_json::json;

use super::flags::mode_parser;
use crate::failure::Exit;
use crate::render::{self, GREEN, RED};

/// The first version with `merge-tree --write-tree`.
const OLDEST_GIT: (u32, u32) = (2, 38);

#[derive(clap::Args)]
pub struct Args {
    /// The mode to try [default: native, or that of proofbox's config.toml]
    #[arg(long, value_parser = mode_parser())]
    mode: Option<SandboxMode>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Exit {
    let dirs = Dirs::from_environment()?;
    let mut probes = vec![Probe { name: "git", result: git() }];
    match Operator::load(&dirs) {
        Ok(operator) => probes.extend(doctor::examine(&dirs, &operator, args.mode.unwrap_or(operator.mode))),
        Err(wrong) => probes.push(Probe { name: "config", result: Err(wrong) }),
    }
    let ready = probes.iter().all(|probe| probe.result.is_ok());
    if args.json {
        let probe = |probe: &Probe| match &probe.result {
            Ok(found) => json!({"name": probe.name, "ok": true, "message": found, "remedy": null}),
            Err(error) => json!({"name": probe.name, "ok": false, "message": error.message, "remedy": error.remedy}),
        };
        render::print_json(&json!({"schema": 1, "ok": ready, "probes": probes.iter().map(probe).collect::<Vec<_>>()}));
    } else {
        for Probe { name, result } in &probes {
            render::print(&match result {
                Ok(found) => format!("{GREEN}✓{GREEN:#} {name:<11} {found}\n"),
                Err(error) => {
                    format!("{RED}✗{RED:#} {name:<11} {error}\n    → {}\n", error.remedy.replace('\n', "\n      "))
                }
            });
        }
        render::print(if ready {
            "\nThis machine can run checks.\n"
        } else {
            "\nChecks will be inconclusive until that is mended.\n"
        });
    }
    Ok(if ready { 0 } else { Verdict::Inconclusive.exit_code() })
}

fn git() -> Result<String, Error> {
    let remedy = format!("install git {}.{} or later", OLDEST_GIT.0, OLDEST_GIT.1);
    let said = Command::new("git")
        .arg("version")
        .output()
        .map_err(|cause| Error::new(format!("cannot start git: {cause}"), &remedy))?;
    let version = String::from_utf8_lossy(&said.stdout).trim().trim_start_matches("git ").to_owned();
    let mut numbers = version.trim_start_matches("version ").split('.').map(|number| number.parse().unwrap_or(0));
    if (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) >= OLDEST_GIT {
        Ok(version)
    } else {
        Err(Error::new(format!("{version} is too old"), remedy))
    }
}
