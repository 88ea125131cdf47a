//! `serve`, `mcp` and `inbox`: the entry points for callers other than the operator.

use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::net::TcpListener;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use proofbox_forge::Forge;
use proofbox_judge::decision_in_words;
use proofbox_report::Report;
use proofbox_sandbox::{Dirs, Operator};
use proofbox_server::Metrics;
use proofbox_service::{
    ApiService, DEFAULT_QUEUE, EntryPoint, HANDOVER_TIMEOUT, Job, Keys, Pulls, Repository, Settings, inbox,
};

use super::flags::ModeFlags;
use super::pr::PullFlags;
use super::{current_folder, store_of};
use crate::failure::{Exit, Failure};
use crate::render::{self, colour_of, inline};

#[derive(clap::Args)]
pub struct ServiceFlags {
    /// Take bases outside the target's history; whoever picks the base picks the policy
    #[arg(long)]
    any_base: bool,
    /// How many checks run at once [default: half the cores, and at least 2; 16 on a cluster]
    #[arg(long, value_name = "NUMBER")]
    workers: Option<NonZeroUsize>,
    #[command(flatten)]
    mode: ModeFlags,
}

#[derive(clap::Args)]
pub struct Serve {
    /// An address and a port, or only a port on loopback; port 0 takes a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7420")]
    listen: String,
    /// Serve this repository; repeat it for several [default: the current one]
    #[arg(long, value_name = "[NAME=]PATH")]
    repository: Vec<String>,
    /// Answer to this name too, besides localhost and addresses
    #[arg(long, value_name = "NAME[:PORT]")]
    host: Vec<String>,
    /// How many checks may wait
    #[arg(long, value_name = "NUMBER", default_value_t = DEFAULT_QUEUE)]
    queue: usize,
    /// Print the OpenAPI document, and serve nothing
    #[arg(long)]
    openapi: bool,
    /// Check the pull requests that a webhook at /webhook tells of; it signs with PROOFBOX_WEBHOOK_SECRET
    #[arg(long)]
    pull_requests: bool,
    #[command(flatten)]
    service: ServiceFlags,
    #[command(flatten)]
    pull: PullFlags,
}

#[derive(clap::Args)]
#[command(after_help = "With PROOFBOX_KEY set, the client has that key's scopes and quota.")]
pub struct Mcp {
    /// [default: the current one]
    #[arg(long, value_name = "PATH")]
    repository: Option<PathBuf>,
    #[command(flatten)]
    service: ServiceFlags,
}

#[derive(clap::Args)]
#[command(after_help = "With PROOFBOX_KEY set, proposals are made with that key, and count against its quota.")]
pub struct Inbox {
    /// Takes NAME.json, NAME.patch and NAME.diff
    folder: PathBuf,
    /// Answer what is there, and end
    #[arg(long)]
    once: bool,
    /// Write each check as a page too
    #[arg(long)]
    html: bool,
    /// [default: the current one]
    #[arg(long, value_name = "PATH")]
    repository: Option<PathBuf>,
    #[command(flatten)]
    service: ServiceFlags,
}

impl ServiceFlags {
    fn settings(self, entry_point: EntryPoint, repositories: Vec<Repository>) -> Settings {
        let mut usual = Settings::new(entry_point, repositories);
        let configured = || Some(Operator::load(&Dirs::from_environment().ok()?).ok()?.mode);
        if self.mode.mode.or_else(configured) == Some(proofbox_report::SandboxMode::Kubernetes) {
            usual.workers = 16;
        }
        Settings {
            any_base: self.any_base,
            choice: self.mode.into(),
            workers: self.workers.map_or(usual.workers, Into::into),
            ..usual
        }
    }

    fn open(self, entry_point: EntryPoint, folder: Option<PathBuf>) -> Result<Arc<ApiService>, Failure> {
        let dirs = Dirs::from_environment()?;
        let repository = Repository::open(&dirs, None, &folder.map_or_else(current_folder, Ok)?)?;
        Ok(ApiService::open(&dirs, self.settings(entry_point, vec![repository]))?)
    }
}

pub fn key_from_environment() -> Option<String> {
    std::env::var_os("PROOFBOX_KEY").filter(|key| !key.is_empty()).map(|key| key.to_string_lossy().into_owned())
}

fn pulls(dirs: &Dirs, args: &Serve, repositories: &[Repository]) -> Result<Option<Pulls>, Failure> {
    if !args.pull_requests {
        let unused = || Failure::input("this server reviews only pull requests; add --pull-requests");
        return (!args.pull.wants_review()).then_some(None).ok_or_else(unused);
    }
    let secret = std::env::var("PROOFBOX_WEBHOOK_SECRET").ok().filter(|secret| secret.len() >= 16);
    let secret = secret.ok_or_else(|| {
        Failure::input("set PROOFBOX_WEBHOOK_SECRET to the webhook's secret, of 16 characters or more")
    })?;
    let open = |repository: &Repository| {
        let forge = Forge::open(&store_of(dirs, &repository.path)?, &args.pull.place())?;
        forge.needs_token()?;
        Ok((repository.path.clone(), forge))
    };
    let forges = repositories.iter().map(open).collect::<Result<_, Failure>>()?;
    let reviewer =
        args.pull.reviewer(&Operator::load(dirs)?, &args.service.mode)?.map(|reviewer| Box::new(reviewer) as _);
    Ok(Some(Pulls { secret, forges, reviewer, page: args.pull.link.clone() }))
}

fn listen(address: &str) -> io::Result<TcpListener> {
    let began = Instant::now();
    loop {
        match TcpListener::bind(address) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse && began.elapsed() < HANDOVER_TIMEOUT => {
                std::thread::sleep(Duration::from_millis(50));
            }
            bound => return bound,
        }
    }
}

pub fn serve(args: Serve) -> Exit {
    if args.openapi {
        render::print_json(&proofbox_server::openapi());
        return Ok(0);
    } else if let Some(host) = args.host.iter().find(|host| host.is_empty() || host.contains(['/', '*', ' '])) {
        return Err(Failure::input(format!("{host:?} is no host; write it like --host gate.example.com")));
    }
    let dirs = Dirs::from_environment()?;
    let open = |given: &String| match given.split_once('=').filter(|_| !Path::new(given).exists()) {
        Some((name, path)) => Repository::open(&dirs, Some(name), path.as_ref()),
        None => Repository::open(&dirs, None, given.as_ref()),
    };
    let repositories = match &args.repository[..] {
        [] => vec![Repository::open(&dirs, None, &current_folder()?)?],
        given => given.iter().map(open).collect::<Result<_, _>>()?,
    };
    let pulls = pulls(&dirs, &args, &repositories)?;
    let address = args
        .listen
        .trim_start_matches(':')
        .parse::<u16>()
        .map_or(args.listen.clone(), |port| format!("127.0.0.1:{port}"));
    let unusable = |cause| {
        Failure::input(format!("cannot listen on {address}: {cause}; name a free one, like --listen 127.0.0.1:7421"))
    };
    let listener = listen(&address).map_err(unusable)?;
    let (bound, metrics) = (listener.local_addr().map_err(unusable)?, Metrics::new()?);
    let counted = metrics.clone();
    let on_report = Box::new(move |report: &Report| {
        counted.add(report);
        render::warn(&inline(&format!("{} {}: {}", report.id, report.verdict, report.summary)));
    });
    let on_failure = Box::new(|job: &Job, error: &proofbox_service::Error| {
        render::warn(&inline(&format!("{}, {}: {error}", job.id, job.source)))
    });
    let service = ApiService::open(
        &dirs,
        Settings {
            queue: args.queue,
            pulls,
            on_report,
            on_failure,
            ..args.service.settings(EntryPoint::Network, repositories)
        },
    )?;

    let names: Vec<&str> = service.repositories().iter().map(|one| one.name.as_str()).collect();
    render::warn(&format!("serving {}; the review page, the API and /mcp are at", inline(&names.join(", "))));
    render::print(&format!("http://{bound}\n"));
    if !bound.ip().is_loopback() {
        render::warn("this is plain HTTP, so keys cross the network readable; put a proxy with TLS in front of it");
    }
    if Keys::open(&dirs)?.list()?.iter().all(|key| key.lapse().is_some()) {
        render::warn(
            "there is no key yet; `proofbox key create --scope approve` makes yours, and `--scope check` an agent's",
        );
    }
    let own_name = address.rsplit_once(':').map(|(name, _)| format!("{name}:{}", bound.port()));
    proofbox_server::serve(&service, listener, args.host.into_iter().chain(own_name).collect(), metrics)?;
    Ok(0)
}

pub fn mcp(args: Mcp) -> Exit {
    let follows_roots = args.repository.is_none();
    let service = args.service.open(EntryPoint::Checkout, args.repository)?;
    if io::stdin().is_terminal() {
        render::warn(
            "waiting for an MCP client on standard input; `proofbox init --agent NAME` has an agent start this",
        );
    }
    proofbox_server::serve_stdio(&service, key_from_environment(), follows_roots)?;
    Ok(0)
}

pub fn inbox(args: Inbox) -> Exit {
    let service = args.service.open(EntryPoint::Folder, args.repository)?;
    proofbox_server::stop_on_signals(&service)?;
    let notice = |name: &OsStr, outcome: Result<&Report, &str>| {
        let said = outcome.map_or_else(inline, |report| {
            let (colour, words) = (colour_of(report.verdict), report.decision.as_ref().map(decision_in_words));
            format!(
                "{colour}{}{colour:#}  {}  {}",
                report.verdict,
                report.id,
                inline(words.as_ref().unwrap_or(&report.summary))
            )
        });
        render::print(&format!("{}: {said}\n", inline(&name.to_string_lossy())));
    };
    if !args.once {
        render::warn(&format!("watching {} for NAME.json, NAME.patch and NAME.diff", args.folder.display()));
    }
    let options = inbox::Options { key: key_from_environment(), once: args.once, html: args.html };
    let watched = inbox::watch(&service, &args.folder, &options, &notice);
    service.stop();
    Ok(watched.map(|()| 0)?)
}
