//! Records a command's inputs and outputs.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use proofbox_net::Redactor;
use proofbox_report::{Evidence, RUN_SCHEMA, RunRecord};
use proofbox_sandbox::layer::{Kind, View};
use proofbox_sandbox::{Context, Limits};
use proofbox_store::{Error, Progress, digest, milliseconds, now, scrubbed};
use proofbox_workspace::{Access, SandboxChoice};
use serde::{Deserialize, Serialize};

use crate::runs::run::{Finished, Prepared};

const MAX_KEPT_FILES: usize = 1000;
const MAX_KEPT_BYTES: u64 = 256 << 20;

/// The evidence named `settings`.
#[derive(Serialize, Deserialize)]
pub(super) struct RecordedSettings {
    pub version: u32,
    pub choice: SandboxChoice,
    pub access: Access,
    pub limits: Limits,
    /// False if the input came from a terminal, or was too large to record.
    pub has_all_input: bool,
}

impl Prepared<'_> {
    /// Collects the files that match `--keep`, among those that the command wrote.
    fn kept_files(&self, at: &Path, view: &View, found: &mut Vec<(PathBuf, Vec<u8>)>) -> io::Result<()> {
        for (name, entry) in view.entries()?.into_iter().filter(|(name, entry)| entry.layer == 0 && name != ".git") {
            let path = at.join(&name);
            if entry.node.kind == Kind::Folder {
                self.kept_files(&path, &view.enter(&name)?, found)?;
            } else if entry.node.kind == Kind::File && self.keep.is_match(&path) {
                let held: u64 = found.iter().map(|(_, bytes)| bytes.len() as u64).sum();
                if found.len() >= MAX_KEPT_FILES || held + entry.node.size > MAX_KEPT_BYTES {
                    return Err(io::Error::other(format!(
                        "from {} on, they are more than 256 MiB or {MAX_KEPT_FILES} files",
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
        let (store, request, config) = (prepared.boxes.store, &prepared.request, &prepared.config);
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
            choice: config.choice.clone(),
            access: request.access.clone(),
            limits: config.limits,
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
            store.git.keep(&config.base, tree)?;
            files = store.git.changed_files(&config.start, tree)?;
            parts.push(("diff".into(), scrub(store.git.patch(&config.start, tree)?)));
        }
        parts.extend(kept.into_iter().map(|(path, bytes)| (format!("file:{}", path.display()), bytes)));
        let redactor = Redactor::new(prepared.exec.grants.iter().map(|grant| grant.value.as_str()));
        let redacted = |text: &str| {
            let mut bytes = text.as_bytes().to_vec();
            redactor.redact(&mut bytes);
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let as_evidence = |(name, mut bytes): (String, Vec<u8>)| {
            redactor.redact(&mut bytes);
            Ok::<_, Error>(Evidence {
                name,
                suite: None,
                command: None,
                status: None,
                sha256: store.evidence.put(&bytes)?,
            })
        };
        let record = RunRecord {
            schema: RUN_SCHEMA,
            id: digest::new_id()?,
            repository: store.repository(),
            created: now(),
            ms: milliseconds(outcome.time),
            command: request.command.iter().map(|word| redacted(&word.to_string_lossy())).collect(),
            dir: request.dir.to_string_lossy().into_owned(),
            env: request.env.iter().map(|(name, value)| (name.clone(), value.as_deref().map(redacted))).collect(),
            base: config.base.clone(),
            start: config.start.clone(),
            tree,
            files,
            status: outcome.status,
            limit: outcome.limit,
            mode: config.choice.mode.unwrap_or_default(),
            isolation: outcome.isolation.clone(),
            network: outcome.seen.traffic.clone(),
            keep: request.keep.clone(),
            evidence: parts.into_iter().map(as_evidence).collect::<Result<_, _>>()?,
            check: None,
            replay: None,
        };
        store.record_run(&record)?;
        Ok(record)
    }
}
