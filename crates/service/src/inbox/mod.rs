//! Takes proposals from a folder, and writes their reports beside them.
//!
//! A proposal's check id is stored in the database before the check runs, so after a crash its report is either found
//! or made, and never made twice. Meanwhile, a lock on the file keeps a second inbox from taking it. The folder is
//! polled, because mounts that are shared with a container or another machine send no change notifications.

mod folder;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use folder::{Folder, MAX_BYTES, answer_to, is_json, stamp};
use proofbox_judge::why_no_decision;
use proofbox_report::units::show_size;
use proofbox_report::{Edits, Proposal, REPORT_SCHEMA, Report};
use proofbox_store::{Records, digest};
use rusqlite::{OptionalExtension, params};
use serde_json::json;

use crate::workers::MAX_STARTS;
use crate::{ApiService, AuthorizedRequest, CheckStatus, Error, Fault, Scope};

/// The polling interval. A file is taken once it is unchanged between two polls.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// Each proposal in progress holds a file open.
const MAX_IN_PROGRESS: usize = 64;

pub struct Options {
    pub key: Option<String>,
    /// End when nothing is left to do.
    pub once: bool,
    /// Also write each report as an HTML page.
    pub html: bool,
}

/// Called for each result, with the proposal's name, and its report or the reason why it has none.
pub type Notice<'a> = &'a dyn Fn(&OsStr, Result<&Report, &str>);

struct InboxEntry {
    name: OsString,
    sha256: String,
    id: String,
}

struct Inbox<'a> {
    service: &'a Arc<ApiService>,
    folder: Folder,
    options: &'a Options,
    notice: Notice<'a>,
    /// Each file's stamp at the last poll, and whether the file has been handled.
    seen: HashMap<OsString, (String, bool)>,
    in_progress: Vec<(InboxEntry, File)>,
    decisions: Option<i64>,
    /// The API key's quota is used up until this time.
    quota_resets_at: Instant,
}

pub fn watch(service: &Arc<ApiService>, path: &Path, options: &Options, notice: Notice<'_>) -> Result<(), Error> {
    let unusable = |cause| {
        Fault::Input.because(format!("cannot use {}: {cause}; name a folder that you can write to", path.display()))
    };
    let make = || if options.once { Ok(()) } else { std::fs::create_dir_all(path) };
    make().and_then(|()| tempfile::tempfile_in(path)).map_err(unusable)?;
    let folder = Folder(path.canonicalize().map_err(unusable)?);
    let mut inbox = Inbox {
        service,
        folder,
        options,
        notice,
        seen: HashMap::new(),
        in_progress: Vec::new(),
        decisions: None,
        quota_resets_at: Instant::now(),
    };
    while !service.stopping.load(Ordering::SeqCst) {
        let caller = service.admit(options.key.as_deref())?;
        caller.needs(&[Scope::Check]).and(caller.repository(None))?;
        inbox.answer_finished(&caller)?;
        inbox.pass_on_decisions(&caller)?;
        let files =
            inbox.folder.proposals().or_else(|_| make().and_then(|()| inbox.folder.proposals())).map_err(unusable)?;
        let mut before = std::mem::take(&mut inbox.seen);
        for (name, file) in files {
            let now = stamp(&file);
            let is_done = match before.remove(&name).filter(|(then, _)| *then == now) {
                Some((_, is_done)) => is_done || inbox.take(&caller, &name, &now)?,
                None => false,
            };
            inbox.seen.insert(name, (now, is_done));
        }
        let can_do_more = Instant::now() >= inbox.quota_resets_at && inbox.seen.values().any(|(_, is_done)| !is_done);
        if options.once && inbox.in_progress.is_empty() && !can_do_more {
            break;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

impl Inbox<'_> {
    /// Submits a proposal file. False if it must be tried again at the next poll.
    fn take(&mut self, caller: &AuthorizedRequest, name: &OsStr, stamp: &str) -> Result<bool, Error> {
        if self.in_progress.len() >= MAX_IN_PROGRESS
            || Instant::now() < self.quota_resets_at
            || self.service.has_room(caller.key.as_ref()).is_err()
        {
            return Ok(false);
        }
        let (file, bytes) = match self.folder.open(name).and_then(|file| Folder::read(&file).map(|bytes| (file, bytes)))
        {
            Ok(read) => read,
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(true),
            Err(cause) => {
                let entry = InboxEntry { name: name.into(), sha256: String::new(), id: String::new() };
                let why = format!("cannot read the proposal: {cause}; put a readable file in its place");
                return self.answer(caller, &entry, Err(&why)).map(|()| true);
            }
        };
        if matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
            return Ok(false);
        }
        let (sha256, place) = (digest::of(&bytes), self.folder.0.as_os_str().as_bytes());
        let query = "SELECT id, starts, state FROM letters WHERE folder = ? AND name = ? AND stamp = ? AND sha256 = ?";
        let known: Option<(String, u32, String)> = self
            .service
            .database
            .get()
            .query_row(query, params![place, name.as_bytes(), stamp, sha256], |row| row.try_into())
            .optional()?;
        if known.as_ref().is_some_and(|(.., state)| state != "taken")
            || (known.is_none() && self.folder.answered(name).as_ref() == Some(&sha256))
        {
            return Ok(true);
        }
        for (older, _) in self.in_progress.extract_if(.., |(entry, _)| entry.name == name) {
            let _ = caller.cancel(&older.id);
        }
        let (id, starts) =
            known.map_or_else(|| digest::new_id().map(|id| (id, 0)), |(id, starts, _)| Ok((id, starts)))?;
        let note = |starts: u32| {
            let values = params![place, name.as_bytes(), stamp, sha256, id, starts];
            self.service
                .database
                .get()
                .execute("INSERT OR REPLACE INTO letters VALUES (?, ?, ?, ?, ?, ?, 'taken')", values)
        };
        note(starts + 1)?;
        let submitted = if caller.report(&id).is_ok() {
            Ok(())
        } else if starts >= MAX_STARTS {
            Err(Fault::Gone.because(format!(
                "the inbox died {starts} times with this proposal in hand; save it anew to try again"
            )))
        } else {
            self.folder.withdraw_answers(name);
            proposal(name, bytes).and_then(|proposal| caller.submit_as(&id, proposal))
        };
        let entry = InboxEntry { name: name.into(), sha256: sha256.clone(), id: id.clone() };
        match submitted {
            Ok(()) => self.in_progress.push((entry, file)),
            Err(Error { fault: Fault::Stopping, .. }) => return Ok(note(starts).map(|_| false)?),
            Err(Error { fault: Fault::Busy(wait), message }) => {
                (self.notice)(name, Err(&format!("it waits, because {message}")));
                self.quota_resets_at = Instant::now() + wait;
                return Ok(note(starts).map(|_| false)?);
            }
            Err(error) => self.answer(caller, &entry, Err(&error.message))?,
        }
        Ok(true)
    }

    fn answer_finished(&mut self, caller: &AuthorizedRequest) -> Result<(), Error> {
        for (entry, lock) in std::mem::take(&mut self.in_progress) {
            match caller.check_status(&entry.id) {
                Ok(CheckStatus::Done(report)) => self.answer(caller, &entry, Ok(&report))?,
                Ok(CheckStatus::Pending(_)) | Err(Error { fault: Fault::Stopping, .. }) => {
                    self.in_progress.push((entry, lock))
                }
                Err(error) => self.answer(caller, &entry, Err(&error.message))?,
            }
        }
        Ok(())
    }

    fn pass_on_decisions(&mut self, caller: &AuthorizedRequest) -> Result<(), Error> {
        let made = Records::open(&self.service.dirs)?.update_count()?;
        if self.decisions.replace(made) == Some(made) {
            return Ok(());
        }
        let open: Vec<(Vec<u8>, String, String, String)> = {
            let database = self.service.database.get();
            let mut query = database.prepare(
                "SELECT name, sha256, id, state FROM letters WHERE folder = ? AND state IN ('answered', 'dead end')",
            )?;
            query.query_map([self.folder.0.as_os_str().as_bytes()], |row| row.try_into())?.collect::<Result<_, _>>()?
        };
        for (name, sha256, id, state) in open {
            if let Some(report) = caller.report(&id).ok().filter(|report| state_of(report) != state) {
                self.answer(caller, &InboxEntry { name: OsString::from_vec(name), sha256, id }, Ok(&report))?;
            }
        }
        Ok(())
    }

    /// Writes a proposal's report. The JSON is written last, so that a client that waits for it finds the HTML too.
    fn answer(
        &self,
        caller: &AuthorizedRequest,
        entry: &InboxEntry,
        outcome: Result<&Report, &str>,
    ) -> Result<(), Error> {
        let (is_current, place) = (
            "SELECT count(*) FROM letters WHERE folder = ? AND name = ? AND id = ?",
            self.folder.0.as_os_str().as_bytes(),
        );
        let rows: u32 = self.service.database.get().query_row(
            is_current,
            params![place, entry.name.as_bytes(), entry.id],
            |row| row.get(0),
        )?;
        if rows == 0 && !entry.id.is_empty() {
            // Another inbox has taken a newer file of this name.
            return Ok(());
        }
        let mut document =
            outcome.map_or_else(|why| json!({"schema": REPORT_SCHEMA, "error": why}), |report| json!(report));
        document["proposal"] = json!({"name": entry.name.to_string_lossy(), "sha256": entry.sha256});
        let page = outcome.ok().filter(|_| self.options.html).and_then(|report| caller.export(&report.id).ok());
        let mut files = page.map(|page| ("html", page)).into_iter().chain([("json", format!("{document:#}\n"))]);
        if let Err(cause) =
            files.try_for_each(|(kind, text)| self.folder.write(&answer_to(&entry.name, kind), text.as_bytes()))
        {
            (self.notice)(
                &entry.name,
                Err(&format!("cannot write its report: {cause}; the next start of the inbox tries again")),
            );
            return Ok(());
        }
        let state = outcome.map_or("closed", state_of);
        let values = params![state, place, entry.name.as_bytes(), entry.id];
        self.service
            .database
            .get()
            .execute("UPDATE letters SET state = ? WHERE folder = ? AND name = ? AND id = ?", values)?;
        (self.notice)(&entry.name, outcome);
        Ok(())
    }
}

impl Drop for Inbox<'_> {
    /// A clean shutdown does not count as a crash for the proposals in progress.
    fn drop(&mut self) {
        for (entry, _) in &self.in_progress {
            let _ =
                self.service.database.get().execute("UPDATE letters SET starts = starts - 1 WHERE id = ?", [&entry.id]);
        }
    }
}

fn state_of(report: &Report) -> &'static str {
    match &report.decision {
        // A change that the merge queue returned may yet be approved again.
        Some(decision) if decision.action == proofbox_report::Action::Returned => "dead end",
        Some(_) => "closed",
        None => why_no_decision(report).map_or("answered", |_| "dead end"),
    }
}

fn proposal(name: &OsStr, bytes: Vec<u8>) -> Result<Proposal, Error> {
    if bytes.len() as u64 > MAX_BYTES {
        Err(Fault::Input.because(format!("the proposal has more than {}; split the change", show_size(MAX_BYTES))))
    } else if is_json(name) {
        Ok(Proposal::parse(&bytes)?)
    } else {
        Ok(Proposal { base: None, message: None, must_fix: Vec::new(), quick: false, edits: Edits::Patch(bytes) })
    }
}
