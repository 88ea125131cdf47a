use std::sync::Mutex;
use std::time::Duration;

use proofbox_check::PreviewRequest;
use proofbox_git::{Request, Source};
use proofbox_report::units::{parse_duration, show_duration};
use proofbox_sandbox::Dirs;
use proofbox_sandbox::boxes::Forward;
use proofbox_store::Progress;

use super::flags::ModeFlags;
use super::{store_here, store_of, stored_report};
use crate::failure::Exit;
use crate::progress::Indicator;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// A commit, a branch, a check's id or `last` [default: the work tree]
    #[arg(value_name = "REV|ID")]
    change: Option<String>,
    /// What to merge it onto, and to take the policy from [default: as for `check`]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// How long it runs
    #[arg(long = "for", visible_alias = "timeout", value_name = "TIME", default_value = "30m", value_parser = parse_duration)]
    time: Duration,
    /// Open this port of the sandbox [default: those by which services are ready]
    #[arg(long)]
    port: Vec<u16>,
    /// Start the program with this command, after the services of proofbox.toml
    #[arg(long, value_name = "COMMAND", requires = "port")]
    run: Option<String>,
    #[command(flatten)]
    mode: ModeFlags,
}

/// Shows a spinner until the program runs.
struct UntilReady(Mutex<Option<Indicator>>);

impl Progress for UntilReady {
    fn step(&self, doing: &str) {
        self.0.lock().iter().flat_map(|shown| shown.iter()).for_each(|indicator| indicator.step(doing));
    }

    fn output(&self, line: &str) {
        self.0.lock().iter().flat_map(|shown| shown.iter()).for_each(|indicator| indicator.output(line));
    }

    fn warn(&self, message: &str) {
        render::warn(message);
    }
}

pub fn run(args: Args) -> Exit {
    let (dirs, mut store) = (Dirs::from_environment()?, store_here()?);
    let check =
        args.change.as_ref().filter(|name| store.commit(name).is_err()).and_then(|id| stored_report(&dirs, id).ok());
    let source = match check {
        Some(report) => {
            store = store_of(&dirs, &report.repository)?;
            Source::Recorded(report.change())
        }
        None => args.change.map_or(Source::WorkTree, Source::Revision),
    };
    let change = Request { source, base: args.base, message: None };
    let request =
        PreviewRequest { change, choice: args.mode.into(), time: args.time, ports: args.port, command: args.run };
    let progress = UntilReady(Mutex::new(Some(Indicator::start())));
    let announce = |forwards: &[Forward]| {
        drop(progress.0.lock().map(|mut shown| shown.take()));
        render::warn(&format!("it runs for {}, or until Ctrl+C; what it writes is dropped", show_duration(args.time)));
        for moved in forwards.iter().filter(|open| open.port != open.host_port) {
            render::warn(&format!(
                "this machine's port {} is taken, so that one is at {}",
                moved.port, moved.host_port
            ));
        }
        render::print(
            &forwards.iter().map(|open| format!("http://127.0.0.1:{}\n", open.host_port)).collect::<String>(),
        );
    };
    proofbox_check::preview(&store, &request, &progress, &announce)?;
    render::warn("the preview's time is up");
    Ok(0)
}
