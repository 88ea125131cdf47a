//! Operations on a running box. Each starts the box if it is stopped.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use proofbox_net::{Grant, Secret};
use proofbox_report::SandboxMode;
use proofbox_sandbox::boxes::{self, Accepted, BoxStore, Client, Forward, Launch, Stored};
use proofbox_sandbox::{Caller, Command, Exec, WORK};
use proofbox_store::{Error, Progress};
use proofbox_workspace::GitHistory;

use crate::config::{BoxCommand, BoxConfig};
use crate::handle::Boxes;

/// A script that writes its input to the file `$1`, with the mode `$2` if there is one.
pub const WRITE_FILE: &str = r#"case $1 in "~"/*) set -- "$HOME/${1#??}" "$2";; esac
mkdir -p -- "$(dirname -- "$1")" && cat > "$1" && { [ -z "$2" ] || chmod -- "$2" "$1"; }"#;

impl Boxes<'_> {
    /// Where a folder of the user's checkout lies in a box.
    pub fn dir_in_box(&self, folder: &Path) -> PathBuf {
        let real = |path: &Path| path.canonicalize().unwrap_or_default();
        real(folder).strip_prefix(real(&self.store.git.repository.root)).map(Path::to_owned).unwrap_or_default()
    }

    pub(crate) fn launch(
        &self,
        box_store: &BoxStore,
        stored: &mut Stored<BoxConfig>,
        progress: &dyn Progress,
    ) -> Result<Launch, Error> {
        let cached = self.cached_layers(box_store, stored, true, progress)?;
        let config = &stored.config;
        let start = (!config.has_start_objects)
            .then(|| self.store.git.flatten(self.store.git.tree(&config.start)?))
            .transpose()?;
        let history = GitHistory::of(self.store, &config.base, start.map(|tree| tree.oid))?;
        let toolchains =
            proofbox_workspace::installed_toolchains(&self.store.dirs).filter(|_| config.choice.is_native());
        Ok(Launch {
            recipe: config.base_layers.recipe(self.store, &config.choice),
            layers: [box_store.layers(stored), cached].concat(),
            shown: history.with_tools(progress)?.into_iter().chain(toolchains).collect(),
            network: config.access.policy_in(self.store, config.choice.is_native())?,
            limits: config.limits,
            idle: config.idle,
        })
    }

    /// Calls `ask`, and starts the box first if necessary. `ask` returns `None` if the box is not running.
    pub(crate) fn in_running_box<T>(
        &self,
        name: &str,
        progress: &dyn Progress,
        ask: impl Fn(&Client) -> Result<Option<T>, proofbox_sandbox::Error>,
    ) -> Result<T, Error> {
        let (box_store, client, mut stored) = self.find(name)?;
        for _ in 0..3 {
            if let Some(answer) = ask(&client)? {
                return Ok(answer);
            } else if stored.config.choice.mode == Some(SandboxMode::Local) {
                return Err(Error::Input(format!(
                    "{name} was left by a run in local mode; it can only be checked or removed"
                )));
            }
            client.start(&self.launch(&box_store, &mut stored, progress)?)?;
        }
        Err(proofbox_sandbox::Error::new("the box stops as soon as it starts", "make it again with higher limits")
            .into())
    }

    /// A secret that cannot be fetched is only a warning, since not every command needs it.
    pub(crate) fn grants_for(&self, config: &BoxConfig, progress: &dyn Progress) -> Result<Vec<Grant>, Error> {
        let grant = |secret: &Secret| {
            secret.grant().inspect_err(|why| progress.warn(&format!("{why}; going on without it"))).ok()
        };
        Ok(config.access.policy_in(self.store, config.choice.is_native())?.secrets.iter().filter_map(grant).collect())
    }

    /// Starts a command. Also returns the limits that apply to it.
    pub fn start(
        &self,
        name: &str,
        command: &BoxCommand,
        progress: &dyn Progress,
    ) -> Result<(Accepted, proofbox_sandbox::Limits), Error> {
        let config = self.find(name)?.2.config;
        if command.needs_trace && !config.access.trace {
            return Err(Error::Input(format!("the box {name} does not read its traffic; make one with --trace")));
        }
        let exec = config.exec(command, self.grants_for(&config, progress)?);
        let accepted = self.in_running_box(name, progress, |client| client.exec(&exec, command.detach))?;
        Ok((accepted, proofbox_sandbox::Limits { time: exec.time, ..config.limits }))
    }

    /// Returns the port on this machine's loopback that forwards to the box's port.
    pub fn forward(&self, name: &str, wanted: Forward, progress: &dyn Progress) -> Result<u16, Error> {
        let open = self.in_running_box(name, progress, |client| client.forward(wanted))?.forwards;
        let is_wanted = |open: &&Forward| open.port == wanted.port && [0, open.host_port].contains(&wanted.host_port);
        Ok(open.iter().find(is_wanted).map_or(wanted.host_port, |open| open.host_port))
    }

    pub fn unforward(&self, name: &str, port: u16) -> Result<(), Error> {
        Ok(self.open(name)?.1.unforward(port)?)
    }

    pub fn log(&self, name: &str) -> Result<Vec<u8>, Error> {
        Ok(self.open(name)?.1.log())
    }

    /// `to` is relative to the repository's root in the box, or absolute.
    pub fn put(&self, name: &str, from: &Path, to: &Path, progress: &dyn Progress) -> Result<(), Error> {
        self.transfer(name, progress, |run, _| boxes::put(run, from, to))?
            .map_err(|why| Error::Input(format!("cannot put {} at {} in the box: {why}", from.display(), to.display())))
    }

    pub fn get(&self, name: &str, from: &Path, to: &Path, progress: &dyn Progress) -> Result<(), Error> {
        self.transfer(name, progress, |run, max| boxes::get(run, from, to, max))?.map_err(|why| {
            Error::Input(format!("cannot get {} from the box to {}: {why}", from.display(), to.display()))
        })
    }

    fn transfer<T>(
        &self,
        name: &str,
        progress: &dyn Progress,
        work: impl FnOnce(boxes::Run<'_>, u64) -> Result<T, proofbox_sandbox::Error>,
    ) -> Result<T, Error> {
        let limits = self.find(name)?.2.config.limits;
        let run = |argv: Vec<OsString>, caller: &mut dyn Caller| {
            let command = Command { argv, cwd: WORK.into(), ..Command::default() };
            let exec = Exec { command, grants: Vec::new(), time: Duration::from_secs(3600), output: limits.disk };
            let accepted = self.in_running_box(name, progress, |client| client.exec(&exec, false));
            accepted
                .map_err(|error| match error {
                    Error::Machine(error) => error,
                    other => proofbox_sandbox::Error::new(other.to_string(), "no file was moved"),
                })?
                .follow(caller)
        };
        Ok(work(&run, limits.disk)?)
    }
}
