//! The back end that uses Docker or Podman. The layers on this machine stay the truth; containers get copies.

mod container;
mod engine;
mod exec;
mod files;
mod images;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use container::{Container, Settings};
pub use engine::{Build, Engine, Image};
use proofbox_model::{Isolation, Limit};
use proofbox_net::Egress;

use crate::host::{Registries, USER};
use crate::layer::archive::unpack;
use crate::layer::items::{Item, Writer};
use crate::layer::listing::Listing;
use crate::live::Env;
use crate::mirror::{self, Mirror};
use crate::reports::{MOST_REPORT_BYTES, MOST_REPORTS};
use crate::{
    Backend, Command, Connection, Context, Error, HOME, Job, Live, Network, OUT, Operator, Process, Ran, Site, locked,
};

/// Images point these at folders of their own, where nothing that is written would be kept.
const IN_HOME: [(&str, &str); 4] =
    [("CARGO_HOME", ".cargo"), ("GOPATH", "go"), ("NPM_CONFIG_PREFIX", ".local"), ("GEM_HOME", ".gem")];
/// Relays its streams to the port `$0`, with whatever the image has.
const DIAL: &str = r#"
if command -v socat; then exec socat - "TCP:localhost:$0" >&3
elif command -v node; then exec node -e 'c=net.connect({port:+process.argv[1],autoSelectFamily:true});process.stdin.pipe(c).pipe(process.stdout);c.on("close",()=>process.stdin.destroy())' "$0" >&3
elif command -v bash; then exec bash -c 'exec 4<>"/dev/tcp/localhost/$0" || exit; cat <&0 >&4 & cat <&4; kill $!' "$0" >&3
else exec nc localhost "$0" >&3
fi 3>&1 >/dev/null 2>&1"#;

pub fn no_allowlist() -> Error {
    let message = "docker mode has no allowlist, secrets or mocks: setup gets the engine's network, and all else none";
    Error::new(message, "do without them, or use native mode")
}

pub(crate) struct Docker {
    engine: Engine,
    image: Image,
    registries: Registries,
    env: Env,
}

impl Docker {
    pub fn new(operator: &Operator, image: &Image) -> Result<Self, Error> {
        let (engine, registries) = (Engine::connect(operator)?, Registries::read(std::env::home_dir().as_deref()));
        engine.sweep();
        let defaults = [("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"), ("LANG", "C.UTF-8")];
        let user = [("HOME", HOME), ("USER", USER), ("LOGNAME", USER), ("SHELL", "/bin/sh")];
        let pair = |(name, value): (&str, &str)| (name.into(), value.into());
        let mut env = Env::from(defaults.map(pair));
        env.extend(image.env.iter().map(|(name, value)| pair((name, value))).chain(user.map(pair)));
        env.extend(IN_HOME.map(|(name, folder)| pair((name, &format!("{HOME}/{folder}")))));
        env.extend(registries.env.iter().map(|(name, value)| (name.into(), value.clone())));
        env.extend(operator.pass_env.iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?))));
        Ok(Self { engine, image: image.clone(), registries, env })
    }

    fn container(&self, site: &Site<'_>) -> Result<InContainer, Error> {
        let online = match site.network {
            Network::None | Network::Setup { only: Some([]) } => false,
            Network::Setup { only: None } => true,
            Network::Policy(policy) if policy.is_closed() => false,
            _ => return Err(no_allowlist()),
        };
        let (below, keep) = site.workspace.parts();
        let (start, left) = self.start_of(below, site)?;
        let runtime = self.image.runtime.as_deref();
        let container =
            Container::create(&self.engine, &Settings { image: &start.image, runtime, online, limits: site.limits })?;
        self.furnish(&container, &start, site.shown)?;
        container.start()?;
        for place in (0..left).rev() {
            files::apply(&container, &below[place], &below[place + 1..])?;
        }
        keep.map(|keep| files::apply(&container, keep, below)).transpose()?;
        let kept = |keep: &Path| {
            Ok::<_, Error>((Writer::new(keep, below).doing("open a layer")?, files::list(&container)?, keep.to_owned()))
        };
        let info = &self.engine.info;
        let isolation = Isolation {
            mode: "docker".into(),
            namespaces: ["mount", "pid", "network", "ipc", "uts"].map(Into::into).into(),
            seccomp: info
                .security_options
                .iter()
                .flatten()
                .any(|option| option.starts_with("name=seccomp") && !option.contains("unconfined")),
            landlock: None,
            memory_limit: "cgroup".into(),
            process_limit: "cgroup".into(),
            image: Some(self.image.id.clone()),
            runtime: self.image.runtime.clone().or_else(|| info.default_runtime.clone()),
        };
        let mut env = self.env.clone();
        let proxies = ["http_proxy", "https_proxy", "no_proxy"]
            .into_iter()
            .flat_map(|name| [name.to_owned(), name.to_uppercase()]);
        let proxy = |name: String| {
            Some((name.clone().into(), proofbox_net::without_credentials(&std::env::var(name).ok()?).into()))
        };
        env.extend(proxies.filter(|_| online).filter_map(proxy));
        let kept = Mutex::new(keep.map(kept).transpose()?);
        Ok(InContainer { container, env, isolation, kept, disk: site.limits.disk })
    }
}

impl Backend for Docker {
    fn run(&self, job: &Job<'_>, overdue: &dyn Fn(Duration) -> bool) -> Result<Ran, Error> {
        mirror::run(&self.container(&job.site)?, job, overdue)
    }

    fn open(&self, site: &Site<'_>) -> Result<Box<dyn Live>, Error> {
        Ok(Box::new(self.container(site)?))
    }

    fn fingerprint(&self) -> String {
        format!("docker {} {:?} {:?}", self.image.id, self.env, self.registries.home_files)
    }

    fn home_files(&self) -> Vec<(PathBuf, String)> {
        self.registries.home_files.clone()
    }
}

struct InContainer {
    container: Arc<Container>,
    env: Env,
    isolation: Isolation,
    /// Where writes are kept, and the state of the files when that was last done.
    kept: Mutex<Option<(Writer, Listing, PathBuf)>>,
    disk: u64,
}

impl Live for InContainer {
    fn spawn(&self, command: &Command) -> Result<Process, Error> {
        exec::start(&self.container, command, self.env.clone())
    }

    fn connect(&self, port: u16) -> Result<Connection, Error> {
        let argv = ["/bin/sh", "-c", DIAL, &port.to_string()].map(Into::into).into();
        let Process { input, outputs, .. } = self.spawn(&Command { argv, cwd: "/".into(), ..Command::default() })?;
        let from = outputs.into_iter().next().ok_or_else(|| Error::new("the relay has no output", "try again"))?.1;
        Ok(Connection { from, to: input })
    }

    /// A relay tells of a refusal only by ending, and nobody can say how long that takes. So the kernel is asked.
    fn listens(&self, port: u16) -> bool {
        let script = format!("cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | grep -Eq ':{port:04X} [0:]+ 0A '");
        self.container.script(&script, |_| Ok(()), |_| Ok(())).is_ok()
    }

    fn save(&self) -> Result<(), Error> {
        let mut kept = locked(&self.kept);
        let Some((writer, before, keep)) = kept.as_mut() else { return Ok(()) };
        let mut after = files::list(&self.container)?;
        let _writing = crate::layer::hold(keep)?;
        files::fetch(&self.container, before, &mut after, writer, self.disk)?;
        *before = after;
        Ok(())
    }

    fn is_busy(&self) -> bool {
        true
    }

    fn ended(&self) -> Option<Option<Limit>> {
        self.container.has_ended().then_some(None)
    }

    fn end(&self) {
        self.container.end();
    }

    fn egress(&self) -> Option<&Egress> {
        None
    }

    fn isolation(&self) -> Isolation {
        self.isolation.clone()
    }
}

impl Mirror for InContainer {
    fn finish(&self) -> Result<BTreeMap<String, Vec<u8>>, Error> {
        let script = format!("kill -9 -1 2>/dev/null; cd {OUT} && tar -cf - . 2>/dev/null; exit 0");
        self.container.script(
            &script,
            |_| Ok(()),
            |out| {
                let (mut reports, mut room) = (BTreeMap::new(), MOST_REPORT_BYTES);
                unpack(out, self.disk, &mut |path, item| {
                    if let (Item::File { contents, .. }, true) =
                        (item, reports.len() < MOST_REPORTS && path.iter().count() == 1)
                    {
                        let mut bytes = Vec::new();
                        room -= contents.take(room).read_to_end(&mut bytes)? as u64;
                        reports.insert(path.to_string_lossy().into_owned(), bytes);
                    }
                    Ok(())
                })?;
                Ok(reports)
            },
        )
    }

    /// Access times would seem to tell, but a copy made by the kernel leaves them as they were.
    fn opened(&self) -> Option<BTreeSet<PathBuf>> {
        None
    }
}

impl Drop for InContainer {
    fn drop(&mut self) {
        self.container.end();
    }
}
