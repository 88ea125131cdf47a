pub mod ending;
mod python;

pub use ending::OWN_FAILURE;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;

use proofbox_boxes::{Boxes, RunRequest, Start};
use proofbox_report::{LimitSettings, SandboxMode};
use proofbox_sandbox::{Console, Dirs, FolderRun, HeadStart, Limits, Operator, run_in_folder};
use proofbox_workspace::{SandboxChoice, grants};
use serde_json::json;

use super::flags::{EnvFlags, LONG, LimitFlags, ModeFlags, NetworkFlags};
use super::{current_folder, store_here};
use crate::failure::{Exit, Failure};
use crate::progress::Indicator;
use crate::render::{self, Extent};

#[derive(clap::Args)]
pub struct Args {
    /// Then check what it changed
    #[arg(long)]
    propose: bool,
    /// The message for that change, should it land
    #[arg(long, short, requires = "propose")]
    message: Option<String>,
    /// A test that must have failed on the base, and must pass now
    #[arg(long, value_name = "TEST", requires = "propose")]
    must_fix: Vec<String>,
    /// Store the command, its inputs and its output, for show, replay and compare
    #[arg(long)]
    record: bool,
    /// Record, and store the files like this that it writes
    #[arg(long, value_name = "GLOB")]
    keep: Vec<String>,
    /// Write its HTTP traffic to this file, which --mock can give again
    #[arg(long, value_name = "FILE")]
    har: Option<PathBuf>,
    #[command(flatten)]
    env: EnvFlags,
    /// Work on a copy of the project: slower to start, but folders can be renamed
    #[arg(long)]
    copy: bool,
    /// Keep its writes on disk, not in memory [default beside a Cargo.toml]
    #[arg(long)]
    on_disk: bool,
    /// Print the result as JSON; the command's output then goes to standard error
    #[arg(long)]
    json: bool,
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    network: NetworkFlags,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    mode: ModeFlags,
    #[command(flatten)]
    python: python::Flags,
}

/// Starts building a sandbox early if the command line looks like a plain run. A wrong guess only costs time.
pub fn head_start() -> HeadStart {
    let mut words = std::env::args_os().skip(1).take_while(|word| word != "--");
    let is_plain = words.next().is_some_and(|command| command == "run")
        && words.all(|word| !["--mode", "--propose", "--record", "--keep", "--help"].iter().any(|flag| word == *flag));
    if is_plain { HeadStart::take() } else { HeadStart::default() }
}

pub fn run(args: Args, head_start: HeadStart) -> Exit {
    sandboxed(args, head_start).map_err(|failure| Failure { status: OWN_FAILURE, ..failure })
}

fn sandboxed(args: Args, head_start: HeadStart) -> Exit {
    let dirs = Dirs::from_environment()?;
    let operator = Operator::load(&dirs)?;
    let (mode, choice) = (args.mode.mode.unwrap_or(operator.mode), SandboxChoice::from(args.mode.clone()));
    let stores = args.propose || args.record || !args.keep.is_empty();
    if mode == SandboxMode::Python {
        if stores
            || args.har.is_some()
            || !args.network.is_empty()
            || !args.env.named().is_empty()
            || choice.image.is_some()
        {
            return Err(Failure::input(
                "python mode has no files, variables or network; leave those flags out, or use native mode",
            ));
        }
        return python::run(&dirs, &operator, &args.command, args.python, &args.limits.into(), args.json);
    } else if !args.python.is_empty() {
        return Err(Failure::input("--input and --state are for restricted Python; add --mode python"));
    }
    let har = ending::HarFile::open(args.har.as_deref())?;
    let (access, mut limits) = (args.network.access(har.is_some())?, LimitSettings::from(args.limits));
    let limited = limits.memory.is_some() || limits.processes.is_some() || limits.disk.is_some();
    if mode == SandboxMode::Local && (limited || !access.allow.is_empty() || access.trace) {
        return Err(Failure::input(
            "local mode limits only time and output, and sees no traffic; leave the other flags out, or use native mode",
        ));
    }
    limits.time = limits.time.or((args.propose || std::io::stdin().is_terminal()).then_some(LONG));

    if mode == SandboxMode::Native && !stores && choice.image.is_none() && choice.runtime.is_none() {
        let (network, limits) = (access.policy(&operator, None, true)?, Limits::new(&limits));
        network.leak_risk(None).inspect(|risk| render::warn(risk));
        let (cwd, env, grants) = (current_folder()?, args.env.values()?, grants(&network.secrets)?);
        let run = FolderRun {
            command: args.command,
            cwd,
            env,
            network,
            grants,
            limits,
            copy: args.copy,
            on_disk: args.on_disk,
            spare_stdout: args.json,
            head_start,
        };
        let outcome = run_in_folder(&dirs, &operator, run)?;
        har.map(|file| file.write(&outcome)).transpose()?;
        args.json.then(|| render::print_json(&ending::json(&outcome)));
        if outcome.status == 127 {
            render::warn("plain `run` installs nothing; a box, --propose and --record have the project's dependencies");
        }
        return Ok(ending::tell(&outcome, &limits, None));
    }

    drop(head_start);
    let store = store_here()?;
    let (record, dir) = (args.record || !args.keep.is_empty(), Boxes::of(&store).dir_in_box(&current_folder()?));
    let request = RunRequest {
        command: args.command,
        dir,
        env: args.env.named(),
        choice,
        access,
        limits,
        record,
        keep: args.keep,
        propose: args.propose,
    };
    let prepared = Boxes::of(&store).prepare_run(&Start::WorkTree(None), request, &Indicator::start())?;
    let (limits, mut console) = (prepared.limits(), Console::open(args.json)?);
    let (finished, signal) = (prepared.run(&mut console, Console::terminal(args.json)), console.signal());
    drop(console);
    let mut finished = finished?;
    finished.outcome.status = signal.map_or(finished.outcome.status, |signal| 128 + signal);
    let status = ending::tell(&finished.outcome, &limits, None);
    let kept = format!("its work is kept in the box {0}: `proofbox box check {0}`", finished.box_name());
    let with_box = |failure: Failure| {
        if args.propose { Failure { message: format!("{}; {kept}", failure.message), ..failure } } else { failure }
    };

    har.map(|file| file.write(&finished.outcome)).transpose().map_err(with_box)?;
    let mut record =
        record.then(|| finished.record(&Indicator::start())).transpose().map_err(|error| with_box(error.into()))?;
    record.iter().for_each(|record| render::warn(&format!("recorded; `proofbox show {}`", record.id)));
    let mut report = None;
    if args.propose && signal.is_some() {
        render::warn(&format!("the command was interrupted; {kept}"));
    } else if args.propose {
        report = proofbox_check::propose(
            &store,
            &mut finished,
            args.message,
            args.must_fix,
            record.as_mut(),
            &Indicator::start(),
        )
        .map_err(|error| with_box(error.into()))?;
        report.is_none().then(|| render::warn("the command changed nothing, so there is nothing to check"));
    }
    if args.json {
        let mut json = ending::json(&finished.outcome);
        (json["record"], json["check"]) = (json!(record), json!(report));
        render::print_json(&json);
    } else if let Some(report) = &report {
        render::print(&render::report(report, Extent::OneScreen));
    }
    Ok(status)
}
