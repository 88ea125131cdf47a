use std::fs::{self, File};
use std::io::{ErrorKind, IsTerminal, Write};

use proofbox_report::text::printable;
use proofbox_store::Store;

use super::{agrees, is_on_path, store_here};
use crate::agents::Agent;
use crate::failure::{Exit, Failure};
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// In place of proofbox.toml, give this agent proofbox's tools, and a hook that checks its work when it stops
    #[arg(long, value_delimiter = ',')]
    agent: Vec<Agent>,
    /// Only the tools
    #[arg(long, requires = "agent")]
    no_hook: bool,
    /// Only print it
    #[arg(long)]
    print: bool,
    /// Replace an existing proofbox.toml
    #[arg(long, conflicts_with_all = ["print", "agent"])]
    force: bool,
}

pub fn run(args: &Args) -> Exit {
    let store = store_here()?;
    if !args.agent.is_empty() {
        return set_up(&store, &args.agent, args);
    }
    policy(&store, args)?;
    if args.print {
        return Ok(0);
    }
    let can_ask = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    let is_wanted = |agent: &Agent| {
        can_ask
            && agent.is_in_use(store.root())
            && agrees(&format!("Give {} proofbox's tools, and check its work whenever it stops?", agent.name()))
    };
    let wanted: Vec<Agent> = Agent::ALL.into_iter().filter(is_wanted).collect();
    if wanted.is_empty() {
        render::warn("`proofbox init --agent claude`, codex or cursor gives that agent the tools, and gates its work");
    }
    set_up(&store, &wanted, args)
}

fn policy(store: &Store, args: &Args) -> Result<(), Failure> {
    let (path, text) = proofbox_check::detected_policy(store)?;
    if !args.print {
        if args.force {
            // Removing first keeps a link of that name from being followed.
            let _ = fs::remove_file(&path);
        }
        File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())).map_err(|cause| {
            match cause.kind() {
                ErrorKind::AlreadyExists => Failure::input(format!(
                    "{} exists; compare with --print, replace it with --force, or set up an agent with --agent",
                    path.display()
                )),
                _ => Failure::input(format!("cannot write {}: {cause}; use --print", path.display())),
            }
        })?;
    }
    render::print(&printable(&text));
    if !args.print {
        render::warn(&format!("wrote {}; it takes effect once it is committed to the base", path.display()));
    } else if path.exists() {
        render::warn("this is only what is detected; what your proofbox.toml sets takes its place");
    }
    Ok(())
}

/// Writes nothing unless the settings of every agent can be prepared.
fn set_up(store: &Store, agents: &[Agent], args: &Args) -> Exit {
    let root = store.root();
    let all = agents
        .iter()
        .map(|agent| agent.settings(root, !args.no_hook, &store.operator))
        .collect::<Result<Vec<_>, _>>()?;
    for (agent, settings) in agents.iter().zip(all) {
        for setting in &settings {
            let name = setting.path.strip_prefix(root).unwrap_or(&setting.path).display();
            if args.print {
                render::print(&printable(&format!("==> {name} <==\n{}\n", setting.text)));
            } else if setting.is_new {
                setting.write()?;
                render::warn(&format!("wrote {name}"));
            } else {
                render::warn(&format!("{name} has proofbox already"));
            }
        }
        if !args.print && settings.iter().any(|setting| setting.is_new) {
            render::warn(&format!("commit that; then {}", agent.next_step()));
        }
    }
    if !agents.is_empty() && !is_on_path("proofbox") {
        render::warn("`proofbox` is not on the PATH, where the agent will look for it");
    }
    Ok(0)
}
