use std::io::IsTerminal;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use proofbox_report::units::parse_duration;
use proofbox_sandbox::{Dirs, Operator};
use proofbox_service::{Key, Keys, NewKey, Quota, Scope};
use proofbox_store::{PublicKey, repository_of};

use crate::failure::{Exit, Failure};
use crate::render::{self, DIM, inline};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a key for the server, MCP or the inbox, and print it this once
    Create(Create),
    /// List the keys, without the keys themselves
    List {
        #[arg(long)]
        json: bool,
    },
    /// Make a key useless, at once and for good
    Revoke {
        /// Its id, its name, or the key itself
        key: String,
    },
    /// Print the public key that verifies this machine's tokens
    Public,
}

#[derive(clap::Args)]
pub struct Create {
    /// read: all checks. check: propose, and read its own. exec: commands and boxes. approve: read and decide
    #[arg(long, required = true, value_delimiter = ',')]
    scope: Vec<Scope>,
    /// Whose it is, for reports and the audit log
    #[arg(long)]
    name: Option<String>,
    /// It holds only for this repository; repeat it for several [default: all]
    #[arg(long, value_name = "PATH")]
    repository: Vec<PathBuf>,
    /// How long it holds, such as 30d [default: until it is revoked]
    #[arg(long, value_name = "TIME", value_parser = lifetime)]
    expires: Option<Duration>,
    /// How many checks, commands and new boxes, such as 100/hour
    #[arg(long, value_name = "NUMBER/TIME")]
    quota: Option<Quota>,
    /// How many of its checks may wait or run at once
    #[arg(long, value_name = "NUMBER")]
    pending: Option<NonZeroU32>,
}

/// Refuses a bare number, which would mean seconds and is seldom meant so.
fn lifetime(text: &str) -> Result<Duration, String> {
    text.trim()
        .parse::<f64>()
        .map_or_else(|_| parse_duration(text), |_| Err(format!("give a unit, as in {text}d or {text}h")))
}

pub fn run(command: Command) -> Exit {
    let dirs = Dirs::from_environment()?;
    match command {
        Command::Create(args) => create(&dirs, args)?,
        Command::List { json } => match &Keys::open(&dirs)?.list()?[..] {
            keys if json => render::print_json(&keys),
            [] => render::warn("no keys yet; make one with `proofbox key create --scope check`"),
            keys => keys.iter().for_each(|key| render::print(&line(key))),
        },
        Command::Revoke { key } => {
            let key = Keys::open(&dirs)?.revoke(&key)?;
            render::print(&line(&key));
            for check in proofbox_landing::Decisions::withdraw_approvals_of(&dirs, &key.id)? {
                render::warn(&format!("it had approved {check}, which is now withdrawn from the merge queue"));
            }
        }
        Command::Public => render::print(&PublicKey::of_this_machine(&dirs)?.pem()),
    }
    Ok(0)
}

fn create(dirs: &Dirs, args: Create) -> Result<(), Failure> {
    if args.scope.contains(&Scope::Approve) && !Operator::load(dirs)?.allow_yes && !std::io::stdin().is_terminal() {
        let config = dirs.config.display();
        return Err(Failure::input(format!(
            "`allow_yes` is off in {config}, so a key that approves is made only on a terminal"
        )));
    }
    let named = |folder: &PathBuf| {
        repository_of(folder).ok_or_else(|| {
            Failure::input(format!("{} is in no git repository; give the path of one", folder.display()))
        })
    };
    let (key, secret) = Keys::open(dirs)?.create(NewKey {
        name: args.name,
        scopes: args.scope,
        repositories: args.repository.iter().map(named).collect::<Result<_, _>>()?,
        quota: args.quota,
        pending: args.pending.map(Into::into),
        lifetime: args.expires,
    })?;
    render::print(&format!("{secret}\n"));
    render::warn(&format!("keep it now, for it cannot be shown again; `proofbox key revoke {}` ends it", key.id));
    Ok(())
}

fn line(key: &Key) -> String {
    let scopes: Vec<String> = key.scopes.iter().map(Scope::to_string).collect();
    let limits = [
        key.lapse().or_else(|| key.expires.as_ref().map(|end| format!("until {end}"))),
        key.quota.map(|quota| format!("at most {quota}")),
        key.pending.map(|max| format!("{max} at once")),
        (!key.repositories.is_empty()).then(|| format!("only {}", key.repositories.join(", "))),
    ];
    let limits: Vec<String> = limits.into_iter().flatten().collect();
    format!(
        "{}  {:<20}  {:<18}  {DIM}{}{DIM:#}\n",
        key.id,
        inline(&key.name),
        scopes.join(","),
        inline(&limits.join("; "))
    )
}
