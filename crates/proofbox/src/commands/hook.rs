//! `hook stop`: checks an agent's work when it is about to stop.

use std::io::IsTerminal;
use std::path::PathBuf;

use proofbox_sandbox::Dirs;
use proofbox_service::{ApiService, EntryPoint, Repository, Settings, StopDecision};
use serde_json::Value;

use super::flags::ModeFlags;
use super::servers::key_from_environment;
use super::{current_folder, read_input};
use crate::agents::{Agent, HookReply};
use crate::failure::{Exit, Failure};
use crate::render;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check the work tree, and send the agent back to work if that fails. Reads the agent's event on standard input
    Stop {
        #[arg(long)]
        agent: Agent,
        #[command(flatten)]
        mode: ModeFlags,
    },
}

/// Always exits with 0, because agents treat other statuses as instructions. Errors go into the reply.
pub fn run(Command::Stop { agent, mode }: Command) -> Exit {
    let word = stop(mode).unwrap_or_else(|failure| {
        render::warn(&failure.message);
        HookReply::ToPerson(format!("proofbox did NOT check this work: {}", failure.message))
    });
    render::print_json(&agent.reply(word));
    Ok(0)
}

fn stop(mode: ModeFlags) -> Result<HookReply, Failure> {
    let event = if std::io::stdin().is_terminal() { Vec::new() } else { read_input("-".as_ref())? };
    let event: Value = serde_json::from_slice(&event).unwrap_or_default();
    if event["status"] == "aborted" {
        return Ok(HookReply::Nothing);
    }
    let named = event["cwd"].as_str().or(event["workspace_roots"][0].as_str()).map(PathBuf::from);
    let dirs = Dirs::from_environment()?;
    let repository = Repository::open(&dirs, None, &named.map_or_else(current_folder, Ok)?)?;
    let service = ApiService::open(
        &dirs,
        Settings { choice: mode.into(), workers: 1, ..Settings::new(EntryPoint::Checkout, vec![repository]) },
    )?;
    proofbox_server::stop_on_signals(&service)?;
    let turn = service.admit(key_from_environment().as_deref())?.end_turn();
    service.stop();
    Ok(match turn? {
        StopDecision::Quiet => HookReply::Nothing,
        StopDecision::Over(note) => HookReply::ToPerson(note),
        StopDecision::Continue(reason) => HookReply::ToAgent(reason),
    })
}
