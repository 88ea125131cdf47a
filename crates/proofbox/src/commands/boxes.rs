use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use proofbox_boxes::{BoxCommand, BoxInfo, BoxSettings, Boxes, Start};
use proofbox_check::CheckRequest;
use proofbox_git::{Request, Source};
use proofbox_net::Rule;
use proofbox_report::units::parse_duration;
use proofbox_sandbox::boxes::Forward;
use proofbox_sandbox::{Console, Dirs, terminal_variables};
use proofbox_service::{Contribution, pass_on_contributors};
use proofbox_store::Store;

use super::flags::{EnvFlags, LONG, LimitFlags, ModeFlags, NetworkFlags};
use super::run::ending;
use super::{check, current_folder, store_here};
use crate::commands::run::ending::OWN_FAILURE;
use crate::failure::{Exit, Failure};
use crate::progress::Indicator;
use crate::render::{self, DIM, GREEN};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a box with the project checked out, set up and built
    New(Box<New>),
    /// Run a command in a box. Exits with its status, 124 on a time-out, 125 if proofbox failed
    Exec(Exec),
    /// Use the program in a box, in a browser, a terminal or a desktop; its services start by themselves
    Drive(super::drive::Args),
    /// Check what has changed in a box
    Check {
        name: String,
        /// Merge the change onto this, and check it there
        #[arg(long, value_name = "REV")]
        base: Option<String>,
        /// The message for the change, should it land
        #[arg(long, short)]
        message: Option<String>,
        /// A test that must have failed on the base, and must pass now
        #[arg(long, value_name = "TEST")]
        must_fix: Vec<String>,
        /// Run only the tests that the change can reach; such a check cannot land
        #[arg(long)]
        quick: bool,
        /// Print the report as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        mode: ModeFlags,
    },
    /// Show what has changed in a box
    Diff { name: String },
    /// Make a new box with the files of another
    Fork {
        name: String,
        new: String,
        /// Start from this snapshot, not from the files as they are
        #[arg(long, value_name = "NAME")]
        snapshot: Option<String>,
    },
    /// Remember a box's files, under a name or the next number
    Snapshot {
        name: String,
        snapshot: Option<String>,
        /// Take the place of a snapshot of that name
        #[arg(long, requires = "snapshot")]
        replace: bool,
    },
    /// Take a box's files back to a snapshot: the latest, or `start`. Its processes end
    Reset { name: String, snapshot: Option<String> },
    /// Copy a file or a folder into a box
    Put {
        name: String,
        from: PathBuf,
        /// [default: the current folder's place in the box]
        to: Option<PathBuf>,
    },
    /// Copy a file or a folder out of a box
    Get { name: String, from: PathBuf, to: PathBuf },
    /// Make a port of a box answer on this machine's loopback, until the box stops
    Forward {
        name: String,
        #[arg(value_parser = clap::value_parser!(u16).range(1..))]
        port: u16,
        /// The port on this machine; 0 for any that is free [default: the same]
        host_port: Option<u16>,
        /// Close it again
        #[arg(long, conflicts_with = "host_port")]
        close: bool,
    },
    /// Let a box reach more
    Allow {
        name: String,
        #[arg(value_name = "RULE", required_unless_present = "secret")]
        rules: Vec<Rule>,
        /// Let it use this secret of proofbox's config.toml
        #[arg(long, value_name = "NAME")]
        secret: Vec<String>,
    },
    /// Show what a box's background processes have printed
    Logs { name: String },
    /// List this repository's boxes
    List {
        /// Print them as a JSON array
        #[arg(long)]
        json: bool,
    },
    /// End a box's processes, and keep its files
    Stop { name: String },
    /// Remove boxes and their files
    Rm {
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
}

#[derive(clap::Args)]
pub struct New {
    name: String,
    /// Start from this commit [default: the work tree, on top of HEAD]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Stop after this long without a command or a forwarded connection
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = parse_duration)]
    idle: Duration,
    /// Set a variable for every command
    #[arg(long, short, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// Read all its HTTP traffic, so that `box exec --har` can write it
    #[arg(long)]
    trace: bool,
    /// Print the box as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    network: NetworkFlags,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    mode: ModeFlags,
}

#[derive(clap::Args)]
pub struct Exec {
    name: String,
    /// [default: the box's; 12h on a terminal; none with --detach]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Return at once; its output goes to `box logs`
    #[arg(long, short, conflicts_with_all = ["har", "json"])]
    detach: bool,
    #[command(flatten)]
    env: EnvFlags,
    /// Write the box's HTTP traffic meanwhile to this file; the box needs --trace
    #[arg(long, value_name = "FILE")]
    har: Option<PathBuf>,
    /// Print the result as JSON; the command's output then goes to standard error
    #[arg(long)]
    json: bool,
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// Requires a value, because a box's variables are stored and must not capture the caller's own.
fn variable(given: &str) -> Result<(String, String), String> {
    let pair =
        given.split_once('=').filter(|(name, _)| !name.is_empty()).map(|(name, value)| (name.into(), value.into()));
    pair.ok_or_else(|| "write NAME=VALUE; to pass on one of yours, use --env of `box exec`".into())
}

pub fn run(command: Command) -> Exit {
    if let Command::Exec(args) = command {
        return exec(args).map_err(|failure| Failure { status: OWN_FAILURE, ..failure });
    }
    let (store, progress) = (store_here()?, Indicator::start());
    let here = || Ok::<_, Failure>(Boxes::of(&store).dir_in_box(&current_folder()?));
    let pass_on = |name: &str, to: Option<Contribution<'_>>| {
        Ok::<_, Failure>(pass_on_contributors(
            &Dirs::from_environment()?,
            &store.repository(),
            Contribution::Box(name),
            to,
        )?)
    };
    let said = match command {
        Command::New(args) => return new(&store, *args, progress),
        Command::Check { name, base, message, must_fix, quick, json, mode } => {
            let change = Request { source: Source::WorkTree, base, message };
            let request = CheckRequest { must_fix, quick, choice: mode.into(), ..CheckRequest::of(change) }
                .for_box(&store, &name, &progress)?;
            pass_on(&name, Some(Contribution::Tree(&store.resolve(&request.change)?.tree)))?;
            let report = proofbox_check::check(&store, &request, &progress)?;
            drop(progress);
            return Ok(check::print(&report, json));
        }
        Command::Diff { name } => {
            let diff = Boxes::of(&store).diff(&name, &progress)?;
            drop(progress);
            render::print_stored(&diff, render::coloured_diff);
            return Ok(0);
        }
        Command::Logs { name } => {
            render::print_stored(&Boxes::of(&store).log(&name)?, str::to_owned);
            return Ok(0);
        }
        Command::List { json } => return list(&store, json),
        Command::Fork { name, new, snapshot } => {
            pass_on(&name, Some(Contribution::Box(&new)))?;
            Boxes::of(&store).fork(&name, &new, snapshot.as_deref(), &progress).map(|_| None)?
        }
        Command::Snapshot { name, snapshot, replace } => {
            Some(Boxes::of(&store).snapshot(&name, snapshot.as_deref(), replace, &progress)?)
        }
        Command::Reset { name, snapshot } => {
            Some(format!("{name} is back at {}", Boxes::of(&store).reset(&name, snapshot.as_deref())?))
        }
        Command::Put { name, from, to } => Boxes::of(&store)
            .put(&name, &from, &here()?.join(to.unwrap_or_else(|| ".".into())), &progress)
            .map(|()| None)?,
        Command::Get { name, from, to } => {
            Boxes::of(&store).get(&name, &here()?.join(from), &to, &progress).map(|()| None)?
        }
        Command::Forward { name, port, close: true, .. } => Boxes::of(&store).unforward(&name, port).map(|()| None)?,
        Command::Forward { name, port, host_port, .. } => Some(format!(
            "127.0.0.1:{}",
            Boxes::of(&store).forward(&name, Forward { port, host_port: host_port.unwrap_or(port) }, &progress)?
        )),
        Command::Allow { name, rules, secret } => {
            Boxes::of(&store).allow(&name, rules, secret, &progress).map(|()| None)?
        }
        Command::Stop { name } => Boxes::of(&store).stop(&name).map(|()| None)?,
        Command::Rm { names } => names
            .iter()
            .try_for_each(|name| Boxes::of(&store).remove(name).map(|()| pass_on(name, None))?)
            .map(|()| None)?,
        Command::Drive(args) => {
            drop(progress);
            return super::drive::run(args);
        }
        Command::Exec(_) => None,
    };
    drop(progress);
    said.iter().for_each(|line| render::print(&format!("{line}\n")));
    Ok(0)
}

fn new(store: &Store, args: New, progress: Indicator) -> Exit {
    let (access, env) = (args.network.access(args.trace)?, args.env.into_iter().collect());
    let settings = BoxSettings { choice: args.mode.into(), access, limits: args.limits.into(), idle: args.idle, env };
    let made = Boxes::of(store).create(
        &args.name,
        &args.base.map_or(Start::WorkTree(None), Start::Commit),
        &settings,
        &progress,
    )?;
    drop(progress);
    if args.json {
        render::print_json(&made);
    } else {
        render::warn(&format!(
            "made {0} on {1}; work in it with `proofbox box exec {0} -- COMMAND`",
            made.name,
            made.base.short()
        ));
    }
    Ok(0)
}

fn exec(args: Exec) -> Exit {
    let (store, har) = (store_here()?, ending::HarFile::open(args.har.as_deref())?);
    let terminal = Console::terminal(args.json).filter(|_| !args.detach);
    let command = BoxCommand {
        argv: args.command,
        dir: Boxes::of(&store).dir_in_box(&current_folder()?),
        env: terminal_variables().chain(args.env.values()?).collect(),
        time: args.timeout.or(terminal.map(|_| LONG)),
        terminal,
        detach: args.detach,
        needs_trace: har.is_some(),
    };
    let (accepted, limits) = Boxes::of(&store).start(&args.name, &command, &Indicator::start())?;
    if args.detach {
        let status = u8::try_from(accepted.detached()?).unwrap_or(OWN_FAILURE);
        (status != 0).then(|| {
            render::warn(&format!("the command ended at once; `proofbox box logs {}` has its output", args.name))
        });
        return Ok(status);
    }
    let mut console = Console::open(args.json)?;
    let (outcome, signal) = (accepted.follow(&mut console), console.signal());
    drop(console);
    let mut outcome = outcome?;
    outcome.status = signal.map_or(outcome.status, |signal| 128 + signal);
    har.map(|file| file.write(&outcome)).transpose()?;
    args.json.then(|| render::print_json(&ending::json(&outcome)));
    Ok(ending::tell(&outcome, &limits, Some(&args.name)))
}

fn list(store: &Store, json: bool) -> Exit {
    let boxes = Boxes::of(store).list()?;
    let width = boxes.iter().map(|one| one.name.len()).max().unwrap_or(0);
    let line = |BoxInfo { name, running, mode, base, created, snapshots, forwards, .. }: &BoxInfo| {
        let (style, state) = if *running { (GREEN, "running") } else { (DIM, "stopped") };
        let snapshots =
            if snapshots.len() > 1 { format!("  snapshots: {}", snapshots[1..].join(", ")) } else { String::new() };
        let ports: String =
            forwards.iter().map(|open| format!("  127.0.0.1:{} → {}", open.host_port, open.port)).collect();
        format!(
            "{name:<width$}  {style}{state}{style:#}  {mode:<6}  on {}  {DIM}{created}{DIM:#}{snapshots}{ports}\n",
            base.short()
        )
    };
    match &boxes[..] {
        _ if json => render::print_json(&boxes),
        [] => render::warn("no boxes yet; make one with `proofbox box new NAME`"),
        _ => render::print(&boxes.iter().map(line).collect::<String>()),
    }
    Ok(0)
}
