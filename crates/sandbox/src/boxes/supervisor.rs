//! The helper process that owns one running box.

use std::io::{self, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, RwLock, RwLockReadGuard, mpsc};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use super::callers::{Detached, Log, Remote};
use super::forward::{self, Listener};
use super::wire::{self, Reply, Request};
use super::{Forward, Status};
use crate::boxes::launch::Launch;
use crate::execute::Started;
use crate::{Caller, Context, Dirs, Error, Exec, Live, Operator, Outcome, keep_saving, locked};

/// Periodic saves keep what background processes write, on back ends that work on a copy of the files.
const SAVE_EVERY: Duration = Duration::from_secs(30);

/// Runs in a box's supervisor, and keeps state between requests, such as an open browser.
pub trait RequestHandler: Send {
    /// `has_left` returns true once the client has stopped waiting.
    fn handle(
        &mut self,
        live: &Arc<dyn Live>,
        request: serde_json::Value,
        has_left: &(dyn Fn() -> bool + Sync),
    ) -> serde_json::Value;
}

struct Supervisor {
    probe_handler: Mutex<Box<dyn RequestHandler>>,
    folder: PathBuf,
    /// `None` once the box stops. Readers hold the lock only briefly.
    live: RwLock<Option<Arc<dyn Live>>>,
    usage: Mutex<Usage>,
    forwards: Mutex<Vec<Listener>>,
    log: Log,
    /// The writable layer, and the time up to which it is synced to disk.
    top_layer: Mutex<(PathBuf, SystemTime)>,
    /// Why the last save failed.
    unsaved: Mutex<Option<String>>,
}

struct Usage {
    /// The number of attached commands and forwarded connections.
    users: usize,
    last: Instant,
    stopping: bool,
}

/// A guard that keeps the box from counting as idle.
struct InUse<'a>(&'a Supervisor);

impl Drop for InUse<'_> {
    fn drop(&mut self) {
        let mut usage = locked(&self.0.usage);
        (usage.users, usage.last) = (usage.users - 1, Instant::now());
    }
}

/// Reads a box's folder and its [`Launch`] on standard input, and says on standard output whether it has started.
pub(crate) fn supervise(probe_handler: Box<dyn RequestHandler>) -> ! {
    let _ = rustix::process::setsid();
    let start = || {
        let (folder, launch): (PathBuf, Launch) = wire::receive(io::stdin()).doing("read how to start the box")?;
        let claim =
            wire::claim(&folder).doing("take a lock")?.ok_or_else(|| Error::new("the box is in use", "try again"))?;
        let (dirs, began) = (Dirs::from_environment()?, SystemTime::now());
        let live = launch.open(&*launch.recipe.backend(&dirs, &Operator::load(&dirs)?)?)?;
        let listener = wire::at_socket(&folder, |path| (fs::remove_file(&path), UnixListener::bind(path)).1)
            .doing("make the box's socket")?;
        let usage = Mutex::new(Usage { users: 0, last: Instant::now(), stopping: false });
        let log = Log::new(&folder);
        let supervisor = Supervisor {
            probe_handler: Mutex::new(probe_handler),
            folder,
            live: RwLock::new(Some(live.into())),
            usage,
            forwards: Mutex::default(),
            log,
            top_layer: Mutex::new((launch.layers.first().cloned().unwrap_or_default(), began)),
            unsaved: Mutex::default(),
        };
        Ok::<_, Error>((Arc::new(supervisor), listener, launch.idle, claim))
    };
    let started = start();
    let _ = std::env::set_current_dir("/");
    let _ = wire::send(io::stdout(), &started.as_ref().err()).and_then(|()| io::stdout().flush());
    let Ok((supervisor, listener, idle, _claim)) = started else { std::process::exit(1) };

    let watching = Arc::clone(&supervisor);
    thread::spawn(move || watching.watch(idle));
    loop {
        if let (Ok((client, _)), supervisor) = (listener.accept(), Arc::clone(&supervisor)) {
            let _ = thread::Builder::new().spawn(move || {
                if let Err(error) = supervisor.answer(&client) {
                    let _ = wire::send(&client, &Reply::Failed(error));
                }
            });
        }
    }
}

impl Supervisor {
    fn live(&self) -> RwLockReadGuard<'_, Option<Arc<dyn Live>>> {
        self.live.read().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// `None` once the box is stopping.
    fn enter(&self) -> Option<(InUse<'_>, Arc<dyn Live>)> {
        let (live, mut usage) = (self.live().clone()?, locked(&self.usage));
        (!usage.stopping).then(|| (usage.users += 1, (InUse(self), live)).1)
    }

    fn sync(&self) -> Result<(), Error> {
        let (top, synced) = &mut *locked(&self.top_layer);
        let began = SystemTime::now();
        crate::layer::sync(top, *synced).map(|()| *synced = began)
    }

    /// A box that cannot be saved does not stop when idle, and reports the failure after each command.
    fn save(&self, live: &dyn Live) -> Result<(), Error> {
        let saved = live.save().and_then(|()| self.sync());
        *locked(&self.unsaved) = saved.as_ref().err().map(ToString::to_string);
        saved
    }

    fn watch(&self, idle: Duration) {
        let (mut saved, tick) = (Instant::now(), (idle / 4).min(Duration::from_secs(2)));
        loop {
            thread::sleep(tick);
            let Some(live) = self.live().clone() else { return };
            let is_abandoned = super::Client::new(self.folder.clone()).is_leased() == Some(false);
            let is_over = live.ended().is_some() || !self.folder.exists() || is_abandoned;
            if saved.elapsed() > SAVE_EVERY {
                (_, saved) = (self.save(&*live), Instant::now());
            }
            drop(live);
            // Waits for all users even if the box has ended, because their commands must still report that.
            let is_saved = locked(&self.unsaved).is_none();
            self.stop_if(|usage| usage.users == 0 && (is_over || (is_saved && usage.last.elapsed() > idle)), None);
        }
    }

    /// Does not return if the box stops.
    fn stop_if(&self, due: impl FnOnce(&Usage) -> bool, client: Option<&UnixStream>) {
        let mut usage = locked(&self.usage);
        if usage.stopping || !due(&usage) {
            return;
        }
        usage.stopping = true;
        drop(usage);
        locked(&self.forwards).clear();
        let live = self.live.write().unwrap_or_else(std::sync::PoisonError::into_inner).take();
        let saved = live.iter().filter(|live| live.ended().is_none()).try_for_each(|live| live.save());
        live.inspect(|live| live.end());
        let saved = saved.and(self.sync());
        let _ = wire::at_socket(&self.folder, fs::remove_file);
        client.map(|client| wire::send(client, &saved.map_or_else(Reply::Failed, |()| Reply::Stopped)));
        // Gives interrupted commands time to report to their clients.
        let began = Instant::now();
        while locked(&self.usage).users > 0 && began.elapsed() < Duration::from_millis(500) {
            thread::sleep(Duration::from_millis(5));
        }
        std::process::exit(0)
    }

    fn answer(self: &Arc<Self>, client: &UnixStream) -> Result<(), Error> {
        let unknown =
            |_| Error::new("the box was started by another version of proofbox", "stop it with `proofbox box stop`");
        let request: Request = wire::receive(client).map_err(unknown)?;
        let reply = |reply: &Reply| wire::send(client, reply).doing("answer the client");
        let Some(live) = self.live().clone().filter(|live| live.ended().is_none()) else {
            // The client sees the end of the stream, and starts the box again.
            self.stop_if(|_| true, None);
            return Ok(());
        };
        match request {
            Request::Exec { exec, detach } => {
                let Some((in_use, live)) = self.enter() else { return Ok(()) };
                reply(&Reply::Accepted)?;
                return self.exec(&*live, &exec, client, if detach { None } else { Some(in_use) });
            }
            Request::Attend(request) => {
                let Some((_in_use, live)) = self.enter() else { return Ok(()) };
                reply(&Reply::Accepted)?;
                let remote = Remote::new(client);
                return reply(&Reply::Attended(
                    locked(&self.probe_handler).handle(&live, request, &|| remote.has_left()),
                ));
            }
            Request::Forward(wanted) => self.forward(wanted)?,
            Request::Unforward(port) => locked(&self.forwards).retain(|listener| listener.forward.port != port),
            Request::Status => {}
            Request::Settle { stop_if_quiet } => {
                self.stop_if(
                    |usage| stop_if_quiet && usage.users == 0 && locked(&self.forwards).is_empty() && !live.is_busy(),
                    Some(client),
                );
                self.save(&*live)?;
            }
            Request::Stop => {
                self.stop_if(|_| true, Some(client));
                return Ok(());
            }
        }
        reply(&Reply::Status(Status {
            forwards: locked(&self.forwards).iter().map(|listener| listener.forward).collect(),
        }))
    }

    fn forward(self: &Arc<Self>, wanted: Forward) -> Result<(), Error> {
        let mut forwards = locked(&self.forwards);
        if forwards
            .iter()
            .any(|open| open.forward.port == wanted.port && [0, open.forward.host_port].contains(&wanted.host_port))
        {
            return Ok(());
        }
        let supervisor = Arc::clone(self);
        forwards.push(Listener::open(wanted, move |outside| {
            if let Some((_in_use, live)) = supervisor.enter()
                && let Ok(inside) = live.connect(wanted.port)
            {
                forward::relay(&outside, inside);
            }
        })?);
        Ok(())
    }

    /// Without an `in_use` guard, the command is detached.
    fn exec(
        self: &Arc<Self>,
        live: &dyn Live,
        exec: &Exec,
        client: &UnixStream,
        in_use: Option<InUse<'_>>,
    ) -> Result<(), Error> {
        let started = Started::new(live, exec)?;
        let (outcome, left) = thread::scope(|scope| {
            let (_running, over) = mpsc::channel();
            match in_use {
                Some(_) => {
                    scope.spawn(move || keep_saving(live, &over));
                    started.follow(&mut Remote::new(client))
                }
                None => started.follow(&mut Detached::new(&self.log, client)),
            }
        })?;
        for source in left {
            let supervisor = Arc::clone(self);
            let _ = thread::Builder::new().spawn(move || supervisor.log.drain(source));
        }
        if in_use.is_none() {
            let command: Vec<_> = exec.command.argv.iter().map(|word| word.to_string_lossy()).collect();
            self.log
                .write(format!("proofbox: `{}` ended with status {}\n", command.join(" "), outcome.status).as_bytes());
        }
        // Syncs the command's writes to disk before reporting its end. A box that has ended cannot be copied from.
        let saved = if live.ended().is_none() { self.save(live) } else { self.sync() };
        let unsaved = saved.err().map(|error| error.to_string());
        wire::send(client, &Reply::Ended(Box::new(Outcome { unsaved, ..outcome }))).doing("answer the client")
    }
}
