//! The back end without isolation: commands run as the operator, in a throwaway copy.
//!
//! Environments and caches hold absolute paths, so a layer works only where it was made. Each repository therefore has
//! numbered *local roots*, fixed folders that stand for `/`. A back end locks one of them until it is dropped.

mod paths;
mod process;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::net::TcpStream;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use paths::LocalRoot;
use proofbox_net::Egress;
use proofbox_report::{Isolation, Limit};

use crate::host::survey::Host;
use crate::job::LAYERS;
use crate::layer::items::{self, Item, Writer};
use crate::layer::listing::{Listing, Stamp};
use crate::layer::{Kind, ReadWatch};
use crate::live::Env;
use crate::mirror::{self, Mirror};
use crate::{
    Backend, Command, Connection, Context, Dirs, Error, HOME, Job, Live, Network, OUT, Operator, Process, Ran,
    SandboxSpec, digest, locked, remove_tree, reports,
};

pub(crate) use process::lead;

pub(crate) struct Local {
    host: Host,
    local_root: LocalRoot,
    _held: File,
}

impl Local {
    pub fn new(dirs: &Dirs, operator: &Operator, checkout: &Path) -> Result<Self, Error> {
        let parent = Dirs::make(dirs.cache.join("local"))?.canonicalize().doing("find the cache")?;
        let mut number = 0;
        loop {
            let root = parent.join(format!("{}-{number}", digest(&checkout)));
            let held = File::create(root.with_extension("held")).doing("create a lock")?;
            if held.try_lock().is_ok() {
                return Ok(Self {
                    host: Host::survey(dirs, operator, checkout, false),
                    local_root: LocalRoot::new(root)?,
                    _held: held,
                });
            }
            number += 1;
        }
    }

    fn copy(&self, site: &SandboxSpec<'_>) -> Result<Copy, Error> {
        if matches!(site.network, Network::Policy(policy) if !policy.mocks.is_empty() || !policy.secrets.is_empty())
            || matches!(site.network, Network::Setup { secrets: [_, ..], .. })
        {
            return Err(Error::new("local mode cannot serve mocks or keep secrets", "use native mode"));
        }
        let turn = File::create(self.local_root.root().with_extension("turn")).doing("create a lock")?;
        turn.lock().doing("take a lock")?;
        let (below, keep) = site.workspace.parts();
        let local_root = self.local_root.clone();
        let lay_out = || {
            remove_tree(local_root.root())?;
            [LAYERS, OUT].iter().try_for_each(|folder| fs::create_dir_all(local_root.path(folder)))?;
            let writer = Writer::new(&local_root.path(LAYERS), &[])?;
            below.iter().rev().map(PathBuf::as_path).chain(keep).try_for_each(|layer| writer.apply(layer))?;
            local_root.adapt(site.shown)?;
            keep.map(|keep| Ok::<_, io::Error>((Writer::new(keep, below)?, list(&local_root)?))).transpose()
        };
        let kept = lay_out().doing("make a copy to run in")?;
        let watch = below.is_empty().then(|| ReadWatch::start(&local_root.path(LAYERS)));
        let env = self.host.environment(Path::new(HOME));
        Ok(Copy {
            local_root,
            env,
            kept: Mutex::new(kept),
            watch: Mutex::new(watch),
            opened: Mutex::default(),
            _turn: turn,
        })
    }
}

impl Backend for Local {
    fn run(&self, job: &Job<'_>, overdue: &dyn Fn(Duration) -> bool) -> Result<Ran, Error> {
        let mut ran = mirror::run(&self.copy(&job.site)?, job, overdue)?;
        ran.reports.values_mut().chain([&mut ran.output]).for_each(|bytes| *bytes = self.local_root.outward(bytes));
        Ok(ran)
    }

    fn open(&self, site: &SandboxSpec<'_>) -> Result<Box<dyn Live>, Error> {
        Ok(Box::new(self.copy(site)?))
    }

    fn fingerprint(&self) -> String {
        format!("local {:?} {}", self.local_root.root(), self.host.fingerprint())
    }

    fn home_files(&self) -> Vec<(PathBuf, String)> {
        self.host.registries.home_files.clone()
    }
}

/// One sandbox's copy of the layers, in the local root.
struct Copy {
    local_root: LocalRoot,
    env: Env,
    /// The layer that keeps the writes, and the listing of the files at the last save.
    kept: Mutex<Option<(Writer, Listing)>>,
    watch: Mutex<Option<ReadWatch>>,
    opened: Mutex<Option<BTreeSet<PathBuf>>>,
    _turn: File,
}

fn list(local_root: &LocalRoot) -> io::Result<Listing> {
    let mut listing = Listing::default();
    items::walk(&local_root.path(LAYERS), &mut |path, _, node| {
        listing.0.insert(path.to_owned(), Stamp { is_folder: node.kind == Kind::Folder, written: format!("{node:?}") });
        Ok(())
    })?;
    // A write within the same tick of the file clock could go unseen.
    std::thread::sleep(Duration::from_millis(10));
    Ok(listing)
}

impl Live for Copy {
    fn spawn(&self, command: &Command) -> Result<Process, Error> {
        let env = command.environment(self.env.clone());
        let env = env.into_iter().map(|(name, value)| (name, self.local_root.inward_os(&value)));
        let argv = command.argv.iter().map(|word| self.local_root.inward_os(word));
        process::start(argv, env, self.local_root.inward_os(command.cwd.as_os_str()).as_ref(), command.terminal)
            .doing("start the command")
    }

    fn connect(&self, port: u16) -> Result<Connection, Error> {
        let socket = OwnedFd::from(TcpStream::connect(("localhost", port)).doing(&format!("connect to port {port}"))?);
        Ok(Connection { from: socket.try_clone().doing("use a socket")?.into(), to: socket.into() })
    }

    fn save(&self) -> Result<(), Error> {
        *locked(&self.opened) = locked(&self.watch).take().and_then(ReadWatch::finish);
        let mut kept = locked(&self.kept);
        let Some((writer, before)) = kept.as_mut() else { return Ok(()) };
        let mut save = || {
            let after = list(&self.local_root)?;
            before.gone_in(&after).iter().try_for_each(|path| writer.put(path, Item::Gone))?;
            let written = before.written_in(&after);
            items::walk(&self.local_root.path(LAYERS), &mut |path, folder, node| match written.contains(path) {
                true => items::with_item(path, folder, node, |item| writer.put(path, item)),
                false => Ok(()),
            })?;
            *before = after;
            Ok::<_, io::Error>(())
        };
        save().doing("keep what the command wrote")
    }

    fn is_busy(&self) -> bool {
        true
    }

    fn ended(&self) -> Option<Option<Limit>> {
        None
    }

    /// Does nothing, because each command's processes end with that command.
    fn end(&self) {}

    fn egress(&self) -> Option<&Egress> {
        None
    }

    fn isolation(&self) -> Isolation {
        Isolation {
            mode: "local".into(),
            memory_limit: "none".into(),
            process_limit: "none".into(),
            ..Isolation::default()
        }
    }
}

impl Mirror for Copy {
    fn finish(&self) -> Result<BTreeMap<String, Vec<u8>>, Error> {
        Ok(reports::read(File::open(self.local_root.root()).doing("read the reports")?.as_fd(), &OUT[1..]))
    }

    fn opened(&self) -> Option<BTreeSet<PathBuf>> {
        locked(&self.opened).clone()
    }
}

impl Drop for Copy {
    fn drop(&mut self) {
        let _ = remove_tree(self.local_root.root());
    }
}
