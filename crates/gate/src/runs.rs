//! A command in a box of its own, so that its inputs can be recorded and what it changed can be checked.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use globset::{GlobBuilder, GlobSet};
use proofbox_model::{Change, Evidence, FileSummary, LimitSettings, Oid, RUN_SCHEMA, Report, RunRecord};
use proofbox_net::Redactor;
use proofbox_sandbox::boxes::{Client, Launch};
use proofbox_sandbox::layer::{Kind, View};
use proofbox_sandbox::{Caller, Context, Exec, Input, Limits, Outcome, Output, Size, Stream, execute};
use serde::{Deserialize, Serialize};

use crate::boxes::About;
use crate::{
    Access, BoxCommand, BoxSettings, CheckRequest, Choice, Error, Gate, Progress, Records, Request, Source, digest,
    replay, report, scrubbed,
};

const MOST_KEPT_FILES: usize = 1000;
const MOST_KEPT_BYTES: u64 = 256 << 20;
const MOST_INPUT_BYTES: usize = 64 << 20;

#[derive(Clone, Debug)]
pub struct RunRequest {
    pub command: Vec<OsString>,
    /// Relative to the repository's root.
    pub dir: PathBuf,
    /// A variable without a value is passed on from the caller's, and is not recorded.
    pub env: BTreeMap<String, Option<String>>,
    pub choice: Choice,
    pub access: Access,
    pub limits: LimitSettings,
    pub record: bool,
    /// Globs of files to record too, relative to `dir`.
    pub keep: Vec<String>,
    pub propose: bool,
}

/// The evidence named `settings`.
#[derive(Serialize, Deserialize)]
struct RecordedSettings {
    version: u32,
    choice: Choice,
    access: Access,
    limits: Limits,
    /// Typed input is not recorded, nor is very much of it.
    has_all_input: bool,
}

/// A box that is ready for its command. Unless it may hold work that is still to be checked, it goes when this does.
pub struct Prepared<'a> {
    gate: &'a Gate,
    request: RunRequest,
    name: String,
    about: About,
    launch: Launch,
    /// How many of its layers are its own.
    own: usize,
    exec: Exec,
    keep: GlobSet,
    hold: Option<File>,
    holds_work: bool,
}

pub struct Finished<'a> {
    pub outcome: Outcome,
    prepared: Prepared<'a>,
    streams: Tee,
}

#[derive(Default)]
struct Tee {
    /// `None` if not all of it is known.
    input: Arc<Mutex<Option<Vec<u8>>>>,
    outputs: [Output; 2],
}

struct Teeing<'a> {
    caller: &'a mut dyn Caller,
    tee: Tee,
}

impl Caller for Teeing<'_> {
    fn input(&mut self) -> Receiver<Input> {
        let (given, (sender, receiver), kept) =
            (self.caller.input(), mpsc::sync_channel(0), Arc::clone(&self.tee.input));
        std::thread::spawn(move || {
            given.into_iter().try_for_each(|piece| {
                let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
                if let (Input::Bytes(bytes), Some(all)) = (&piece, kept.as_mut()) {
                    all.extend(bytes);
                    kept.take_if(|all| all.len() > MOST_INPUT_BYTES);
                }
                drop(kept);
                sender.send(piece)
            })
        });
        receiver
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        self.tee.outputs[usize::from(stream == Stream::Err)].push(bytes);
        self.caller.output(stream, bytes)
    }

    fn has_left(&self) -> bool {
        self.caller.has_left()
    }
}

/// Gives recorded input, and drops the output.
struct Again(Vec<u8>);

impl Caller for Again {
    fn input(&mut self) -> Receiver<Input> {
        let (sender, receiver) = mpsc::channel();
        let _ = sender.send(Input::Bytes(std::mem::take(&mut self.0)));
        receiver
    }

    fn output(&mut self, _: Stream, _: &[u8]) -> io::Result<()> {
        Ok(())
    }
}

/// Like a `.gitignore`: a bare name is looked for in every folder, and a folder stands for all in it.
fn globs(patterns: &[String], dir: &Path) -> Result<GlobSet, Error> {
    let mut set = GlobSet::builder();
    for pattern in patterns {
        let wrong = |why: String| {
            Error::Input(format!("{pattern:?} is no glob of the project's files ({why}); write it like 'dist/*.whl'"))
        };
        if pattern.starts_with('/') || pattern.split('/').any(|part| part == "..") {
            return Err(wrong("it leaves the folder".into()));
        }
        let anywhere = if pattern.contains('/') { "" } else { "**/" };
        let own = format!("{anywhere}{}", pattern.trim_start_matches("./").trim_end_matches('/'));
        let whole = Path::new(&globset::escape(&dir.to_string_lossy())).join(own).to_string_lossy().into_owned();
        for glob in [format!("{whole}/**"), whole] {
            set.add(
                GlobBuilder::new(&glob)
                    .literal_separator(true)
                    .build()
                    .map_err(|cause| wrong(cause.kind().to_string()))?,
            );
        }
    }
    set.build().map_err(|cause| Error::Input(cause.to_string()))
}

impl Gate {
    /// On the work tree as git sees it.
    pub fn prepare_run(&self, request: RunRequest, progress: &dyn Progress) -> Result<Prepared<'_>, Error> {
        let quiet = Quiet(progress);
        let point = self.starting_point(None, if request.propose { progress } else { &quiet })?;
        self.prepare_at(point, request, progress)
    }

    fn prepare_at(
        &self,
        point: (Oid, Oid),
        request: RunRequest,
        progress: &dyn Progress,
    ) -> Result<Prepared<'_>, Error> {
        let keep = globs(&request.keep, &request.dir)?;
        let variable = |(name, value): (&String, &Option<String>)| {
            let value = value.clone().map(OsString::from).or_else(|| std::env::var_os(name));
            value
                .map(|value| (name.into(), value))
                .ok_or_else(|| Error::Input(format!("{name:?} is not set; write --env NAME=VALUE")))
        };
        let env = proofbox_sandbox::terminal_variables()
            .map(Ok)
            .chain(request.env.iter().map(variable))
            .collect::<Result<_, _>>()?;
        let mut access = request.access.clone();
        access.trace |= request.record;
        let settings = BoxSettings {
            choice: request.choice.clone(),
            access,
            limits: request.limits,
            idle: Duration::from_secs(1800),
            env: BTreeMap::new(),
        };
        let (mut about, first) = self.lay_ground(point, &settings, progress)?;
        about.disposable = !request.propose;
        let command =
            BoxCommand { argv: request.command.clone(), dir: request.dir.clone(), env, ..BoxCommand::default() };
        let exec = about.exec(&command, &self.network(&about.access, about.choice.is_native())?)?;

        let name = format!("run-{}", digest::hex(&digest::random::<3>()?));
        let (shelf, mut stored) = self.shelve(&name, about, &first)?;
        let (hold, own) = (Client::new(shelf.folder(&name)).hold()?, shelf.layers(&stored).len());
        let launch = self.launch(&shelf, &mut stored, progress)?;
        Ok(Prepared {
            gate: self,
            request,
            name,
            about: stored.about,
            launch,
            own,
            exec,
            keep,
            hold: Some(hold),
            holds_work: false,
        })
    }

    /// Runs a recorded command again, on the same files and with the same input. Recorded traffic is given again,
    /// unless `live`, when the hosts are asked anew.
    pub fn replay_run(
        &self,
        first: &RunRecord,
        choice: &Choice,
        live: bool,
        progress: &dyn Progress,
    ) -> Result<RunRecord, Error> {
        let evidence = |name: &str| {
            first.evidence.iter().find(|one| one.name == name).map(|one| self.evidence.get(&one.sha256)).transpose()
        };
        let settings: RecordedSettings =
            serde_json::from_slice(&evidence("settings")?.unwrap_or_default()).map_err(|_| {
                Error::Input("this run's settings cannot be read; a newer proofbox may have recorded it".into())
            })?;
        if !settings.has_all_input {
            progress.warn("this run's input was typed, or too long to record; it gets none now");
        }
        let RecordedSettings { mut access, limits: Limits { time, memory, processes, disk, output }, .. } = settings;
        if let Some(har) = evidence("har")?.filter(|_| !live) {
            access.mocks.splice(..0, proofbox_net::Mock::from_har("the recorded traffic", &har).map_err(Error::Input)?);
        }
        let request = RunRequest {
            command: first.command.iter().map(Into::into).collect(),
            dir: first.dir.clone().into(),
            env: first.env.clone(),
            choice: self.again(settings.choice, choice)?,
            access,
            limits: LimitSettings {
                time: Some(time),
                memory: Some(memory),
                processes: processes.try_into().ok(),
                disk: Some(disk),
                output: Some(output),
            },
            record: true,
            keep: first.keep.clone(),
            propose: false,
        };
        let prepared = self.prepare_at((first.base.clone(), first.start.clone()), request, progress)?;
        progress.step("running the command again");
        let mut again = prepared.run(&mut Again(evidence("stdin")?.unwrap_or_default()), None)?.record(progress)?;
        again.replay = Some(replay::differences(&first.id, &facts(first), &facts(&again)));
        Records::open(&self.dirs)?.add_run(&again)?;
        Ok(again)
    }
}

struct Quiet<'a>(&'a dyn Progress);

impl Progress for Quiet<'_> {
    fn step(&self, doing: &str) {
        self.0.step(doing);
    }

    fn warn(&self, _: &str) {}
}

fn facts(run: &RunRecord) -> BTreeSet<String> {
    let results = run.evidence.iter().filter(|one| !["settings", "har", "stdin"].contains(&one.name.as_str()));
    let results = results.map(|one| format!("{} is {:.12}", one.name.trim_start_matches("file:"), one.sha256));
    let hosts = run
        .network
        .iter()
        .map(|tried| format!("{tried} was {}", if tried.denied.is_some() { "refused" } else { "answered" }));
    let basics = [format!("the status is {}", run.status), format!("the sandbox has {}", run.isolation)];
    results.chain(hosts).chain(basics).chain(run.limit.map(|limit| format!("the limit on {limit} was hit"))).collect()
}

impl<'a> Prepared<'a> {
    pub fn limits(&self) -> Limits {
        self.about.limits
    }

    pub fn run(mut self, caller: &mut dyn Caller, terminal: Option<Size>) -> Result<Finished<'a>, Error> {
        let gate = self.gate;
        let backend = self.launch.recipe.backend(&gate.dirs, &gate.operator)?;
        let live = self.launch.open(&*backend)?;
        self.exec.command.terminal = terminal;
        let input = Arc::new(Mutex::new((self.request.record && terminal.is_none()).then(Vec::new)));
        let mut teeing = Teeing { caller, tee: Tee { input, ..Tee::default() } };
        let wanted = self.request.record || self.request.propose;
        let (outcome, saved) = std::thread::scope(|scope| {
            // Where the back end works on a copy, hours of work must not hang on this process's life.
            let (running, over) = mpsc::channel::<()>();
            let live = &*live;
            scope.spawn(move || {
                while over.recv_timeout(Duration::from_secs(30)) == Err(mpsc::RecvTimeoutError::Timeout) && wanted {
                    _ = live.save()
                }
            });
            let outcome = execute(live, &self.exec, &mut teeing);
            drop(running);
            let is_there = outcome.as_ref().is_ok_and(|outcome| wanted && !outcome.ended_all);
            (outcome, if is_there { live.save() } else { Ok(()) })
        });
        self.holds_work = self.request.propose && outcome.is_ok();
        saved?;
        Ok(Finished { outcome: outcome?, prepared: self, streams: teeing.tee })
    }

    fn tree(&self) -> Result<Oid, Error> {
        self.gate.tree_in(&self.about.base, &self.about.start, &self.launch.layers, self.own)
    }

    /// Only what the command wrote is looked at.
    fn kept_files(&self, at: &Path, view: &View, found: &mut Vec<(PathBuf, Vec<u8>)>) -> io::Result<()> {
        for (name, entry) in view.entries()?.into_iter().filter(|(name, entry)| entry.layer == 0 && name != ".git") {
            let path = at.join(&name);
            if entry.node.kind == Kind::Folder {
                self.kept_files(&path, &view.enter(&name)?, found)?;
            } else if entry.node.kind == Kind::File && self.keep.is_match(&path) {
                let held: u64 = found.iter().map(|(_, bytes)| bytes.len() as u64).sum();
                if found.len() >= MOST_KEPT_FILES || held + entry.node.size > MOST_KEPT_BYTES {
                    return Err(io::Error::other(format!(
                        "from {} on, they are more than 256 MiB or {MOST_KEPT_FILES} files",
                        path.display()
                    )));
                }
                let mut bytes = Vec::new();
                entry.folder.file(&name)?.read_to_end(&mut bytes)?;
                found.push((path, bytes));
            }
        }
        Ok(())
    }
}

impl Drop for Prepared<'_> {
    fn drop(&mut self) {
        self.hold.take();
        if !self.holds_work {
            let _ = self.gate.remove_box(&self.name);
        }
    }
}

impl Finished<'_> {
    /// The box that keeps the command's work until it has been checked.
    pub fn box_name(&self) -> &str {
        &self.prepared.name
    }

    pub fn record(&mut self, progress: &dyn Progress) -> Result<RunRecord, Error> {
        let (prepared, outcome, streams) = (&self.prepared, &self.outcome, std::mem::take(&mut self.streams));
        let (gate, request, about) = (prepared.gate, &prepared.request, &prepared.about);
        let tree = prepared.tree().inspect_err(|why| progress.warn(&format!("the record lacks the diff: {why}"))).ok();
        let mut kept = Vec::new();
        if !request.keep.is_empty() {
            let work = View::of(&prepared.launch.layers).and_then(|view| view.enter("work".as_ref()));
            match work.and_then(|work| prepared.kept_files(Path::new(""), &work, &mut kept)) {
                Err(cause) => progress.warn(&format!("not every file was kept: {cause}")),
                Ok(()) if kept.is_empty() => progress.warn("the command wrote no file that --keep names"),
                Ok(()) => {}
            }
        }

        let input = streams.input.lock().unwrap_or_else(PoisonError::into_inner).take();
        let settings = RecordedSettings {
            version: 1,
            choice: about.choice.clone(),
            access: request.access.clone(),
            limits: about.limits,
            has_all_input: input.is_some(),
        };
        let scrub = |bytes: Vec<u8>| {
            String::from_utf8(bytes).map_or_else(|binary| binary.into_bytes(), |text| scrubbed(&text).into())
        };
        let [stdout, stderr] = streams.outputs.map(|output| scrub(output.finish()));
        let mut parts =
            vec![("settings".to_owned(), serde_json::to_vec_pretty(&settings).doing("record the settings")?)];
        parts.extend(input.filter(|bytes| !bytes.is_empty()).map(|bytes| ("stdin".into(), bytes)));
        parts.extend([("stdout".into(), stdout), ("stderr".into(), stderr)]);
        parts.extend((!outcome.seen.har.is_empty()).then(|| ("har".into(), scrub(outcome.seen.har.to_json().into()))));
        let mut files = Vec::new();
        if let Some(tree) = &tree {
            gate.store.keep(&about.base, tree)?;
            files = gate.store.differences(&about.start, tree)?.iter().map(FileSummary::from).collect();
            parts.push(("diff".into(), scrub(gate.store.patch(&about.start, tree)?)));
        }
        parts.extend(kept.into_iter().map(|(path, bytes)| (format!("file:{}", path.display()), bytes)));
        let redactor = Redactor::new(prepared.exec.grants.iter().map(|grant| grant.value.as_str()));
        let redacted = |text: &str| {
            let mut bytes = text.as_bytes().to_vec();
            redactor.redact(&mut bytes);
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let store = |(name, mut bytes): (String, Vec<u8>)| {
            redactor.redact(&mut bytes);
            Ok::<_, Error>(Evidence { name, command: None, status: None, sha256: gate.evidence.put(&bytes)? })
        };
        let record = RunRecord {
            schema: RUN_SCHEMA,
            id: digest::hex(&digest::random::<6>()?),
            repository: report::repository_name(&gate.store.repository),
            created: report::now(),
            ms: report::milliseconds(outcome.time),
            command: request.command.iter().map(|word| redacted(&word.to_string_lossy())).collect(),
            dir: request.dir.to_string_lossy().into_owned(),
            env: request.env.iter().map(|(name, value)| (name.clone(), value.as_deref().map(redacted))).collect(),
            base: about.base.clone(),
            start: about.start.clone(),
            tree,
            files,
            status: outcome.status,
            limit: outcome.limit,
            mode: about.choice.mode.unwrap_or_default(),
            isolation: outcome.isolation.clone(),
            network: outcome.seen.traffic.clone(),
            keep: request.keep.clone(),
            evidence: parts.into_iter().map(store).collect::<Result<_, _>>()?,
            check: None,
            replay: None,
        };
        Records::open(&gate.dirs)?.add_run(&record)?;
        Ok(record)
    }

    /// Checks what the command changed; `None` if that is nothing. After an error, the box is kept.
    pub fn propose(
        &mut self,
        message: Option<String>,
        must_fix: Vec<String>,
        record: Option<&mut RunRecord>,
        progress: &dyn Progress,
    ) -> Result<Option<Report>, Error> {
        let prepared = &mut self.prepared;
        let (gate, about, tree) = (prepared.gate, &prepared.about, prepared.tree()?);
        let program =
            prepared.request.command.first().map(|word| Path::new(word).file_name().unwrap_or(word).to_string_lossy());
        let source = format!("a run of {}", program.unwrap_or_default());
        let change =
            (tree != about.start).then(|| Change { base: about.base.clone(), tree, commit: None, source, message });
        let check = |change| {
            let change = Request { source: Source::Recorded(change), base: None, message: None };
            gate.check(&CheckRequest { change, config: None, must_fix, choice: about.choice.clone() }, progress)
        };
        let report = change.map(check).transpose()?;
        prepared.holds_work = false;
        if let Some((record, report)) = record.zip(report.as_ref()) {
            record.check = Some(report.id.clone());
            Records::open(&gate.dirs)?.add_run(record)?;
        }
        Ok(report)
    }
}
