//! The command line. It translates arguments and prints answers; the libraries do the rest.

mod agents;
mod commands;
mod failure;
mod logging;
mod progress;
mod reference;
mod render;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use commands::{
    approve, audit, backtest, boxes, check, compare, demo, diff, doctor, explain, export, fix, forget, gc, hook,
    impact, init, key, list, manual, measure, pr, preview, queue, reject, replay, run, servers, show, shuffle, verify,
    withdraw,
};

/// Runs a change and its base in throwaway sandboxes, and says what it fixed and broke.
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log each command that runs; twice, also their output and the caches. PROOFBOX_LOG does the same
    #[arg(long, short, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Check a change. Exits 0 for pass, 1 for fail, 2 for bad input, 3 for review, 4 for inconclusive
    Check(check::Args),
    /// Check a change, then mutate its lines, and have a model try to reproduce faults in it
    Review(Box<check::Review>),
    /// Have a model or an agent fix failing tests, with each attempt checked
    Fix(Box<fix::Args>),
    /// Check a pull request on GitHub or Gitea, and post the verdict
    Pr(Box<pr::Args>),
    /// Check past commits, each against its parent, to see what proofbox would have said
    Backtest(backtest::Args),
    /// Run a command in a sandbox, on a copy-on-write view of this project
    Run(Box<run::Args>),
    /// Sandboxes that keep their files and processes between commands
    #[command(subcommand)]
    Box(boxes::Command),
    /// Run the changed program, and open it on this machine's loopback
    Preview(preview::Args),
    /// List past checks, or recorded runs
    List(list::Args),
    /// Show a check's report or a recorded run, or a log or file of one
    Show(show::Args),
    /// Say what a kind of finding means, and what to do about it
    Explain(explain::Args),
    /// Show the change that a check tested
    Diff(diff::Args),
    /// Set checks or recorded runs on one base side by side
    Compare(compare::Args),
    /// Land checked changes on the target branch, through the merge queue
    Approve(approve::Args),
    /// List the approved changes that wait to land
    Queue(queue::Args),
    /// Take approved changes out of the merge queue
    Withdraw(withdraw::Args),
    /// Turn a checked change down, with a reason for its proposer
    Reject(reject::Args),
    /// Put a checked change on a new branch, or write a check as one HTML file
    Export(export::Args),
    /// List every decision
    Audit(audit::Args),
    /// Repeat a check or a recorded run from its recorded inputs, and show what differs
    Replay(replay::Args),
    /// Verify a token or an exported check, offline. Exits 0 for a sound pass, 3 for a sound review, 1 otherwise
    Verify(verify::Args),
    /// Serve the review page, the HTTP API and MCP
    Serve(Box<servers::Serve>),
    /// Give an agent proofbox's tools, over MCP on standard input and output
    Mcp(servers::Mcp),
    /// Check the proposals that appear in a folder, and write their reports beside them
    Inbox(servers::Inbox),
    /// What an agent's hooks call; `init --agent` sets them up
    #[command(subcommand)]
    Hook(hook::Command),
    /// Keys for agents and reviewers, and this machine's public key
    #[command(subcommand)]
    Key(key::Command),
    /// Show what uses a file or a symbol, and which tests reach it
    Impact(impact::Args),
    /// Run the tests in other orders, and name the test that pollutes another
    Shuffle(shuffle::Args),
    /// Count what a model's review finds in commits whose faults are known
    Measure(Box<measure::Args>),
    /// Write the detected commands to proofbox.toml, or set up a coding agent
    Init(init::Args),
    /// Try everything that sandboxes need on this machine
    Doctor(doctor::Args),
    /// Check a few changes to a small project
    Demo(demo::Args),
    /// Remove a check or a recorded run, with its evidence and files; the audit log stays
    Forget(forget::Args),
    /// Shrink the cache now, and remove records that are older than the retention
    Gc(gc::Args),
    /// Print a shell's completion script
    Completions(manual::Completions),
    /// Write manual pages
    Man(manual::Man),
}

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
    proofbox_sandbox::use_built_in_name_services();
    proofbox_sandbox::enter_if_helper(proofbox_probes::probe_handler);
    proofbox_python::enter_if_worker();
    let head_start = run::head_start();
    let cli = Cli::try_parse().unwrap_or_else(|wrong| {
        let _ = wrong.print();
        // `run` and `box exec` use their own failure status, because any other could be their command's.
        let is = |place, word| std::env::args_os().nth(place).is_some_and(|given| given == word);
        let in_run = wrong.use_stderr() && (is(1, "run") || (is(1, "box") && is(2, "exec")));
        std::process::exit(if in_run { run::OWN_FAILURE.into() } else { wrong.exit_code() })
    });
    let is_run = matches!(cli.command, Command::Run(_) | Command::Box(boxes::Command::Exec(_)));
    if let Err(failure) = logging::start(cli.verbose) {
        let status = failure.report();
        return ExitCode::from(if is_run { run::OWN_FAILURE } else { status });
    }
    let done = match cli.command {
        Command::Check(args) => check::run(args, None),
        Command::Review(args) => check::review(*args),
        Command::Fix(args) => fix::run(*args),
        Command::Pr(args) => pr::run(*args),
        Command::Backtest(args) => backtest::run(args),
        Command::Measure(args) => measure::run(*args),
        Command::Run(args) => run::run(*args, head_start),
        Command::Box(command) => boxes::run(command),
        Command::Preview(args) => preview::run(args),
        Command::Compare(args) => compare::run(&args),
        Command::List(args) => list::run(&args),
        Command::Show(args) => show::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Approve(args) => approve::run(&args),
        Command::Queue(args) => queue::run(&args),
        Command::Withdraw(args) => withdraw::run(&args),
        Command::Reject(args) => reject::run(&args),
        Command::Export(args) => export::run(args),
        Command::Audit(args) => audit::run(&args),
        Command::Replay(args) => replay::run(args),
        Command::Verify(args) => verify::run(&args),
        Command::Serve(args) => servers::serve(*args),
        Command::Mcp(args) => servers::mcp(args),
        Command::Inbox(args) => servers::inbox(args),
        Command::Hook(command) => hook::run(command),
        Command::Key(command) => key::run(command),
        Command::Impact(args) => impact::run(&args),
        Command::Shuffle(args) => shuffle::run(args),
        Command::Init(args) => init::run(&args),
        Command::Doctor(args) => doctor::run(&args),
        Command::Demo(args) => demo::run(&args),
        Command::Forget(args) => forget::run(&args),
        Command::Gc(args) => gc::run(&args),
        Command::Completions(args) => manual::completions(&args, Cli::command()),
        Command::Man(args) => manual::man(&args, Cli::command()),
    };
    ExitCode::from(done.unwrap_or_else(|failure| failure.report()))
}
