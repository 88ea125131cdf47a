//! Stores what a command was given, and what it gave.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use globset::{GlobBuilder, GlobSet};
use proofbox_model::{Evidence, RUN_SCHEMA, RunRecord};
use proofbox_net::Redactor;
use proofbox_sandbox::layer::{Kind, View};
use proofbox_sandbox::{Context, Limits};
use serde::{Deserialize, Serialize};

use super::{Finished, Prepared};
use crate::{Access, Choice, Error, Progress, Records, digest, report, scrubbed};

const MOST_KEPT_FILES: usize = 1000;
const MOST_KEPT_BYTES: u64 = 256 << 20;

/// The evidence named `settings`.
#[derive(Serialize, Deserialize)]
pub(super) struct RecordedSettings {
    pub version: u32,
    pub choice: Choice,
    pub access: Access,
    pub limits: Limits,
    /// Typed input is not recorded, nor is very much of it.
    pub has_all_input: bool,
}

/// Like a `.gitignore`: a bare name is looked for in every folder, and a folder stands for all in it.
pub(super) fn globs(patterns: &[String], dir: &Path) -> Result<GlobSet, Error> {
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

impl Prepared<'_> {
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

impl Finished<'_> {
    pub fn record(&mut self, progress: &dyn Progress) -> Result<RunRecord, Error> {
        let (prepared, outcome, streams) = (&self.prepared, &self.outcome, std::mem::take(&mut self.streams));
        let (gate, request, about) = (prepared.gate, &prepared.request, &prepared.about);
        let tree = prepared.files().map(|files| files.tree);
        let tree = tree.inspect_err(|why| progress.warn(&format!("the record lacks the diff: {why}"))).ok();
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
            files = gate.store.changed_files(&about.start, tree)?;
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
        gate.evidence.sync(&record.evidence)?;
        Records::open(&gate.dirs)?.add_run(&record)?;
        Ok(record)
    }
}
