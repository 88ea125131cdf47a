//! Work in a running box. Whatever finds it stopped starts it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use proofbox_model::SandboxMode;
use proofbox_net::{Grant, Secret};
use proofbox_sandbox::boxes::{self, Accepted, Client, Forward, Launch, Shelf, Stored};
use proofbox_sandbox::{Caller, Command, Exec, Size, WORK};

use super::About;
use crate::bench::{install_tools, shown};
use crate::git_history::GitHistory;
use crate::{Error, Gate, Progress};

/// A script that writes its input to the file `$1`, with the mode `$2` if there is one.
pub const WRITE_FILE: &str = r#"case $1 in "~"/*) set -- "$HOME/${1#??}" "$2";; esac
mkdir -p -- "$(dirname -- "$1")" && cat > "$1" && { [ -z "$2" ] || chmod -- "$2" "$1"; }"#;

#[derive(Clone, Debug, Default)]
pub struct BoxCommand {
    pub argv: Vec<OsString>,
    /// Relative to the repository's root.
    pub dir: PathBuf,
    pub env: Vec<(OsString, OsString)>,
    /// Without one, the box's own limit; for a detached command, none.
    pub time: Option<Duration>,
    pub terminal: Option<Size>,
    /// Nobody waits for it, and its output goes to the box's log.
    pub detach: bool,
    /// The caller wants its HTTP traffic.
    pub needs_trace: bool,
}

impl About {
    pub(crate) fn exec(&self, command: &BoxCommand, grants: Vec<Grant>) -> Exec {
        let (path, env) = self.ground.surroundings(&command.dir);
        let own: BTreeMap<String, String> = env.into_iter().chain(self.env.clone()).collect();
        let env = own.into_iter().map(|(name, value)| (name.into(), value.into())).chain(command.env.clone()).collect();
        let (time, output) =
            if command.detach { (Duration::MAX, u64::MAX) } else { (self.limits.time, self.limits.output) };
        let inside = Command {
            argv: command.argv.clone(),
            cwd: Path::new(WORK).join(&command.dir).components().collect(),
            env,
            path,
            terminal: command.terminal,
        };
        Exec { command: inside, grants, time: command.time.unwrap_or(time), output }
    }
}

impl Gate {
    /// Where a folder of the user's checkout lies in a box.
    pub fn dir_in_box(&self, folder: &Path) -> PathBuf {
        let real = |path: &Path| path.canonicalize().unwrap_or_default();
        real(folder).strip_prefix(real(&self.store.repository.root)).map(Path::to_owned).unwrap_or_default()
    }

    pub(crate) fn launch(
        &self,
        shelf: &Shelf,
        stored: &mut Stored<About>,
        progress: &dyn Progress,
    ) -> Result<Launch, Error> {
        let warm = self.warm_layers(shelf, stored, true, progress)?;
        let about = &stored.about;
        let start =
            (!about.has_start_objects).then(|| self.store.flatten(self.store.tree(&about.start)?)).transpose()?;
        let history = GitHistory::of(self, &about.base, start.map(|tree| tree.oid))?;
        Ok(Launch {
            recipe: about.ground.recipe(self, &about.choice),
            layers: [shelf.layers(stored), warm].concat(),
            shown: shown(&history, &install_tools(&self.dirs)?, progress)?,
            network: self.network(&about.access, about.choice.is_native())?,
            limits: about.limits,
            idle: about.idle,
        })
    }

    /// `ask` gives `None` if the box is not running.
    pub(super) fn in_running_box<T>(
        &self,
        name: &str,
        progress: &dyn Progress,
        ask: impl Fn(&Client) -> Result<Option<T>, proofbox_sandbox::Error>,
    ) -> Result<T, Error> {
        let (shelf, client, mut stored) = self.find_box(name)?;
        for _ in 0..3 {
            if let Some(answer) = ask(&client)? {
                return Ok(answer);
            } else if stored.about.choice.mode == Some(SandboxMode::Local) {
                return Err(Error::Input(format!(
                    "{name} was left by a run in local mode; it can only be checked or removed"
                )));
            }
            client.start(&self.launch(&shelf, &mut stored, progress)?)?;
        }
        Err(proofbox_sandbox::Error::new("the box stops as soon as it starts", "make it again with higher limits")
            .into())
    }

    /// Whoever only looks around in a box need not have its secrets.
    pub(super) fn grants_for(&self, about: &About, progress: &dyn Progress) -> Result<Vec<Grant>, Error> {
        let grant = |secret: &Secret| {
            secret.grant().inspect_err(|why| progress.warn(&format!("{why}; going on without it"))).ok()
        };
        Ok(self.network(&about.access, about.choice.is_native())?.secrets.iter().filter_map(grant).collect())
    }

    /// Starts a command. Also returns the limits that hold for it.
    pub fn start_in_box(
        &self,
        name: &str,
        command: &BoxCommand,
        progress: &dyn Progress,
    ) -> Result<(Accepted, proofbox_sandbox::Limits), Error> {
        let about = self.find_box(name)?.2.about;
        if command.needs_trace && !about.access.trace {
            return Err(Error::Input(format!("the box {name} does not read its traffic; make one with --trace")));
        }
        let exec = about.exec(command, self.grants_for(&about, progress)?);
        let accepted = self.in_running_box(name, progress, |client| client.exec(&exec, command.detach))?;
        Ok((accepted, proofbox_sandbox::Limits { time: exec.time, ..about.limits }))
    }

    /// Returns the port of this machine's loopback that now leads to the box's.
    pub fn forward(&self, name: &str, wanted: Forward, progress: &dyn Progress) -> Result<u16, Error> {
        let open = self.in_running_box(name, progress, |client| client.forward(wanted))?.forwards;
        let is_wanted = |open: &&Forward| open.port == wanted.port && [0, open.host_port].contains(&wanted.host_port);
        Ok(open.iter().find(is_wanted).map_or(wanted.host_port, |open| open.host_port))
    }

    pub fn unforward(&self, name: &str, port: u16) -> Result<(), Error> {
        Ok(self.shelf_with(name)?.1.unforward(port)?)
    }

    pub fn box_log(&self, name: &str) -> Result<Vec<u8>, Error> {
        Ok(self.shelf_with(name)?.1.log())
    }

    /// `to` is relative to the repository's root in the box, or absolute.
    pub fn put_in_box(&self, name: &str, from: &Path, to: &Path, progress: &dyn Progress) -> Result<(), Error> {
        self.transfer(name, progress, |run, _| boxes::put(run, from, to))?
            .map_err(|why| Error::Input(format!("cannot put {} at {} in the box: {why}", from.display(), to.display())))
    }

    pub fn get_from_box(&self, name: &str, from: &Path, to: &Path, progress: &dyn Progress) -> Result<(), Error> {
        self.transfer(name, progress, |run, most| boxes::get(run, from, to, most))?.map_err(|why| {
            Error::Input(format!("cannot get {} from the box to {}: {why}", from.display(), to.display()))
        })
    }

    fn transfer<T>(
        &self,
        name: &str,
        progress: &dyn Progress,
        work: impl FnOnce(boxes::Run<'_>, u64) -> Result<T, proofbox_sandbox::Error>,
    ) -> Result<T, Error> {
        let limits = self.find_box(name)?.2.about.limits;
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
