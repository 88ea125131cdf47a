use std::ffi::OsString;
use std::io::IsTerminal;
use std::num::NonZeroU64;
use std::time::Duration;

use proofbox_model::units::{parse_duration, parse_size, show_duration, show_size};
use proofbox_model::{Limit, LimitSettings};
use proofbox_net::Rule;
use proofbox_sandbox::{Dirs, FolderRun, Limits, Operator, run_in_folder};

use super::{Mode, current_folder};
use crate::failure::{Exit, Failure};
use crate::render;

const TIMED_OUT: u8 = 124;
pub const OWN_FAILURE: u8 = 125;

#[derive(clap::Args)]
pub struct Args {
    /// [default: 30m; 12h on a terminal]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// [default: half of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,
    /// Processes and threads [default: 4096]
    #[arg(long, value_name = "NUMBER")]
    processes: Option<NonZeroU64>,
    /// What it may write [default: 32GiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    disk: Option<u64>,
    /// What it may print [default: 2GiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    output: Option<u64>,
    /// Let it reach this host, on ports 80 and 443 or the one given
    #[arg(long, value_name = "HOST[:PORT]")]
    allow: Vec<Rule>,
    /// Set a variable, or pass on one of yours
    #[arg(long, short, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Work on a copy of the project: slower to start, but folders can be renamed
    #[arg(long)]
    copy: bool,
    /// Keep its writes on disk, not in memory [default beside a Cargo.toml]
    #[arg(long)]
    on_disk: bool,
    #[arg(long, value_enum, default_value_t)]
    mode: Mode,
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Exit {
    sandboxed(args).map_err(|failure| Failure { status: OWN_FAILURE, ..failure })
}

fn sandboxed(args: Args) -> Exit {
    let Args { timeout, memory, processes, disk, output, allow, env, copy, on_disk, mode: Mode::Native, command } =
        args;
    let time = timeout.or_else(|| std::io::stdin().is_terminal().then_some(Duration::from_secs(12 * 3600)));
    let limits = Limits::new(&LimitSettings { time, memory, processes, disk, output });
    let variable = |given: &String| match given.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.into(), value.into())),
        _ => std::env::var_os(given)
            .map(|value| (given.into(), value))
            .ok_or_else(|| Failure::input(format!("{given:?} is not set; write --env NAME=VALUE"))),
    };
    let env = env.iter().map(variable).collect::<Result<_, _>>()?;
    let dirs = Dirs::from_environment()?;
    let run = FolderRun { command, cwd: current_folder()?, env, allow, limits, copy, on_disk };
    let exit = run_in_folder(&dirs, &Operator::load(&dirs)?, run)?;

    for (tried, why) in exit.traffic.iter().filter_map(|tried| Some((tried, tried.denied.as_ref()?))).take(10) {
        let host = format!("{}{}", tried.host, tried.port.map(|port| format!(":{port}")).unwrap_or_default());
        let remedy =
            if why.contains("cannot be reached") { String::new() } else { format!("; allow it with --allow {host}") };
        render::warn(&format!("the command did not get through to {host}: {why}{remedy}"));
    }
    if let Some(limit) = exit.limit {
        let (amount, flag) = match limit {
            Limit::Time => (show_duration(limits.time), "timeout"),
            Limit::Memory => (show_size(limits.memory), "memory"),
            Limit::Processes => (limits.processes.to_string(), "processes"),
            Limit::Disk => (show_size(limits.disk), "disk"),
            Limit::Output => (show_size(limits.output), "output"),
        };
        render::warn(&format!("the command hit the limit on {limit}, {amount}; raise it with --{flag}"));
    }
    Ok(match exit.limit {
        Some(Limit::Time) => TIMED_OUT,
        // The command may have finished before the last of its output was counted.
        Some(Limit::Output) => 137,
        _ => u8::try_from(exit.status).unwrap_or(OWN_FAILURE),
    })
}
