//! Code shared by the docker and kubernetes back ends. It turns a container that can only run commands into a sandbox,
//! using nothing but the image's own tools.

pub(crate) mod files;
mod shell;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use proofbox_ecosystems::toolchains::all;
use proofbox_net::Egress;
use proofbox_report::{Isolation, Limit};

use crate::host::{Registries, USER};
use crate::layer::archive::unpack;
use crate::layer::items::{Item, Writer};
use crate::layer::listing::Listing;
use crate::live::Env;
use crate::mirror::Mirror;
use crate::reports::{MAX_REPORT_BYTES, MAX_REPORTS};
use crate::{Command, Connection, Context, Error, HOME, Live, Network, OUT, Operator, Process, SandboxSpec, locked};

pub(crate) use shell::{Contained, Execution, Shell};

/// Relays standard input and output to the port `$0`, with whichever tool the image has.
const DIAL: &str = r#"
if command -v socat; then exec socat - "TCP:localhost:$0" >&3
elif command -v node; then exec node -e 'c=net.connect({port:+process.argv[1],autoSelectFamily:true});process.stdin.pipe(c).pipe(process.stdout);c.on("close",()=>process.stdin.destroy())' "$0" >&3
elif command -v bash; then exec bash -c 'exec 4<>"/dev/tcp/localhost/$0" || exit; cat <&0 >&4 & cat <&4; kill $!' "$0" >&3
else exec nc localhost "$0" >&3
fi 3>&1 >/dev/null 2>&1"#;

/// Runs a command below a shell that keeps its output and errors open. The shell's own remarks, such as "Killed", are dropped.
const HOLD_STREAMS: &str = r#"exec 9>&2 2>/dev/null; (exec "$@" 2>&9 9>&-); exit $?"#;

pub fn no_allowlist() -> Error {
    let message = "a container has no allowlist, secrets or mocks: setup gets the network as it is, and all else none";
    Error::new(message, "do without them, or use native mode")
}

pub(crate) fn is_online(network: Network<'_>) -> Result<bool, Error> {
    match network {
        Network::None | Network::Setup { only: Some([]), .. } => Ok(false),
        Network::Setup { only: None, secrets: [] } => Ok(true),
        Network::Policy(policy) if policy.is_closed() => Ok(false),
        _ => Err(no_allowlist()),
    }
}

/// The environment of every command, given the image's own variables.
pub(crate) fn environment(image: &BTreeMap<String, String>, registries: &Registries, operator: &Operator) -> Env {
    let defaults = [("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"), ("LANG", "C.UTF-8")];
    let user = [("HOME", HOME), ("USER", USER), ("LOGNAME", USER), ("SHELL", "/bin/sh")];
    let pair = |(name, value): (&str, &str)| (name.into(), value.into());
    let mut env = Env::from(defaults.map(pair));
    env.extend(image.iter().map(|(name, value)| pair((name, value))).chain(user.map(pair)));
    env.extend(
        all(|toolchain| toolchain.home_variables).map(|(name, folder)| pair((name, &format!("{HOME}/{folder}")))),
    );
    env.extend(registries.env.iter().map(|(name, value)| (name.into(), value.clone())));
    env.extend(operator.pass_env.iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?))));
    env
}

pub(crate) struct InContainer {
    shell: Arc<Shell>,
    env: Env,
    isolation: Isolation,
    /// The layer that keeps the writes, and the listing of the files at the last save.
    kept: Mutex<Option<(Writer, Listing, PathBuf)>>,
    disk: u64,
}

impl InContainer {
    /// The container must already have all of the sandbox's files.
    pub fn new(shell: Arc<Shell>, mut env: Env, isolation: Isolation, site: &SandboxSpec<'_>) -> Result<Self, Error> {
        let (online, (below, keep)) = (is_online(site.network)?, site.workspace.parts());
        let proxies = ["http_proxy", "https_proxy", "no_proxy"]
            .into_iter()
            .flat_map(|name| [name.to_owned(), name.to_uppercase()]);
        let proxy = |name: String| {
            Some((name.clone().into(), proofbox_net::without_credentials(&std::env::var(name).ok()?).into()))
        };
        env.extend(proxies.filter(|_| online).filter_map(proxy));
        let kept = |keep: &Path| {
            Ok::<_, Error>((Writer::new(keep, below).doing("open a layer")?, files::list(&shell)?, keep.to_owned()))
        };
        Ok(Self { kept: Mutex::new(keep.map(kept).transpose()?), shell, env, isolation, disk: site.limits.disk })
    }
}

impl Live for InContainer {
    fn spawn(&self, command: &Command) -> Result<Process, Error> {
        let mut command = command.clone();
        if command.terminal.is_none() && self.shell.container.ends_input_with_output() {
            command.argv.splice(..0, ["/bin/sh", "-c", HOLD_STREAMS, "proofbox"].map(Into::into));
        }
        self.shell.start(&command, self.env.clone())
    }

    fn connect(&self, port: u16) -> Result<Connection, Error> {
        let argv = ["/bin/sh", "-c", DIAL, &port.to_string()].map(Into::into).into();
        let Process { input, outputs, .. } = self.spawn(&Command { argv, cwd: "/".into(), ..Command::default() })?;
        let from = outputs.into_iter().next().ok_or_else(|| Error::new("the relay has no output", "try again"))?.1;
        Ok(Connection { from, to: input })
    }

    /// Reads the kernel's socket table, because a relay shows a refused connection only by exiting, after an unknown
    /// delay.
    fn listens(&self, port: u16) -> bool {
        let script = format!("cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | grep -Eq ':{port:04X} [0:]+ 0A '");
        self.shell.script(&script, |_| Ok(()), |_| Ok(())).is_ok()
    }

    fn save(&self) -> Result<(), Error> {
        let mut kept = locked(&self.kept);
        let Some((writer, before, keep)) = kept.as_mut() else { return Ok(()) };
        let mut after = files::list(&self.shell)?;
        let _writing = crate::layer::hold(keep)?;
        files::fetch(&self.shell, before, &mut after, (writer, keep.parent().unwrap_or(keep)), self.disk)?;
        *before = after;
        Ok(())
    }

    fn is_busy(&self) -> bool {
        true
    }

    fn ended(&self) -> Option<Option<Limit>> {
        self.shell.container.ended()
    }

    fn loss(&self) -> Option<Error> {
        self.shell.container.loss()
    }

    fn end(&self) {
        self.shell.container.end();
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
        self.shell.script(
            &script,
            |_| Ok(()),
            |out| {
                let (mut reports, mut room) = (BTreeMap::new(), MAX_REPORT_BYTES);
                unpack(out, self.disk, &mut |path, item| {
                    if let (Item::File { contents, .. }, true) =
                        (item, reports.len() < MAX_REPORTS && path.iter().count() == 1)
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

    /// Always unknown. Access times would not do, because an in-kernel copy does not update them.
    fn opened(&self) -> Option<BTreeSet<PathBuf>> {
        None
    }
}

impl Drop for InContainer {
    fn drop(&mut self) {
        self.shell.container.end();
    }
}
