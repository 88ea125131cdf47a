//! A repository's boxes and their files. All keys that may run commands there share them.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proofbox_gate::{Access, BoxEntry, BoxInfo, BoxSettings, Drive, Driven, Gate};
use proofbox_model::{LimitSettings, Oid, SandboxMode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::commands::vet_env;
use crate::error::plain;
use crate::hands::Thing;
use crate::{Error, Execution, Fault, Scope, Visit};

const MOST_BOXES: usize = 64;
const MOST_BYTES_OF_A_FILE: u64 = 16 << 20;
const IDLE: Duration = Duration::from_secs(1800);

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewBox {
    /// Up to 64 small letters, digits, `-`, `_` and `.`.
    pub name: String,
    /// The commit that it starts from. It must be in the history of the target branch.
    pub base: Option<String>,
    /// For all its commands.
    pub env: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BoxView {
    pub name: String,
    pub running: bool,
    pub mode: SandboxMode,
    pub base: Oid,
    pub created: String,
    /// Oldest first.
    pub snapshots: Vec<String>,
    /// What the operator lets it reach.
    pub allow: Vec<String>,
    pub secrets: Vec<String>,
}

/// What a box has at a path. One of the fields is set.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct BoxFile {
    /// A file of UTF-8 text.
    pub content: Option<String>,
    /// Any other file.
    pub content_base64: Option<String>,
    /// The names in a folder. Those of folders end with a slash.
    pub entries: Option<Vec<String>>,
    pub symlink: Option<String>,
}

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FileWrite {
    /// Relative to the repository's root. Missing folders are made.
    pub path: String,
    /// The whole new text or, with `replace`, what takes the place of that.
    pub content: Option<String>,
    pub content_base64: Option<String>,
    /// Text that the file has exactly once.
    pub replace: Option<String>,
    pub executable: Option<bool>,
}

impl From<BoxInfo> for BoxView {
    fn from(BoxInfo { name, running, mode, base, created, snapshots, allow, secrets, .. }: BoxInfo) -> Self {
        Self {
            name,
            running,
            mode,
            base,
            created,
            snapshots,
            allow: allow.iter().map(ToString::to_string).collect(),
            secrets,
        }
    }
}

fn has_room_for(gate: &Gate, name: &str) -> Result<(), Error> {
    let all = gate.boxes()?;
    if all.iter().any(|one| one.name == name) {
        Err(Fault::Conflict.because(format!("there is a box {name} already; choose another name, or remove it")))
    } else if all.len() >= MOST_BOXES {
        Err(Fault::Conflict.because(format!("the repository has {MOST_BOXES} boxes; remove one first")))
    } else {
        Ok(())
    }
}

impl Visit {
    /// Notes that this key has a hand in whatever comes of the box.
    pub(crate) fn touch_box(&self, gate: &Gate, name: &str) -> Result<(), Error> {
        self.key_id().map_or(Ok(()), |key| self.desk.ledger.add_hand(&gate.repository(), Thing::Box(name), key))
    }

    fn box_gate(&self, repository: Option<&str>) -> Result<Gate, Error> {
        self.gate(&[Scope::Exec], repository)
    }

    pub fn boxes(&self, repository: Option<&str>) -> Result<Vec<BoxView>, Error> {
        Ok(self.box_gate(repository)?.boxes()?.into_iter().map(Into::into).collect())
    }

    pub fn one_box(&self, repository: Option<&str>, name: &str) -> Result<BoxView, Error> {
        Ok(self.box_gate(repository)?.box_info(name)?.into())
    }

    pub fn new_box(&self, repository: Option<&str>, NewBox { name, base, env }: NewBox) -> Result<BoxView, Error> {
        let (gate, env) = (self.box_gate(repository)?, env.unwrap_or_default());
        vet_env(&env)?;
        has_room_for(&gate, &name)?;
        let (start, _seat) = (self.start(&gate, base.as_deref())?, self.paid_seat()?);
        let choice = self.desk.settings.choice.clone();
        let settings =
            BoxSettings { choice, access: Access::default(), limits: LimitSettings::default(), idle: IDLE, env };
        Ok(gate.new_box(&name, &start, &settings, self)?.into())
    }

    pub fn fork_box(
        &self,
        repository: Option<&str>,
        name: &str,
        new: &str,
        snapshot: Option<&str>,
    ) -> Result<BoxView, Error> {
        let gate = self.box_gate(repository)?;
        has_room_for(&gate, new)?;
        let _seat = self.paid_seat()?;
        self.desk.ledger.copy_hands(&gate.repository(), Thing::Box(name), Thing::Box(new))?;
        Ok(gate.fork_box(name, new, snapshot, self)?.into())
    }

    /// The new snapshot is the last in the list.
    pub fn snapshot_box(&self, repository: Option<&str>, name: &str, snapshot: Option<&str>) -> Result<BoxView, Error> {
        let (gate, _seat) = (self.box_gate(repository)?, self.seat()?);
        gate.snapshot_box(name, snapshot, false, self)?;
        Ok(gate.box_info(name)?.into())
    }

    pub fn reset_box(&self, repository: Option<&str>, name: &str, snapshot: Option<&str>) -> Result<BoxView, Error> {
        let gate = self.box_gate(repository)?;
        gate.reset_box(name, snapshot)?;
        Ok(gate.box_info(name)?.into())
    }

    pub fn stop_box(&self, repository: Option<&str>, name: &str) -> Result<BoxView, Error> {
        let gate = self.box_gate(repository)?;
        gate.stop_box(name)?;
        Ok(gate.box_info(name)?.into())
    }

    pub fn remove_box(&self, repository: Option<&str>, name: &str) -> Result<(), Error> {
        let gate = self.box_gate(repository)?;
        gate.remove_box(name)?;
        self.desk.ledger.clear_hands(&gate.repository(), Thing::Box(name))
    }

    pub fn box_diff(&self, repository: Option<&str>, name: &str) -> Result<Vec<u8>, Error> {
        let (gate, _seat) = (self.box_gate(repository)?, self.seat()?);
        Ok(gate.box_diff(name, self)?)
    }

    pub fn drive_box(&self, repository: Option<&str>, name: &str, drive: Drive) -> Result<Driven, Error> {
        let gate = self.box_gate(repository)?;
        let _seat = gate.box_info(name).map(|_| self.paid_seat())??;
        self.touch_box(&gate, name)?;
        Ok(gate.drive_box(name, drive, self)?)
    }

    /// The output of detached commands.
    pub fn box_log(&self, repository: Option<&str>, name: &str) -> Result<Vec<u8>, Error> {
        Ok(self.box_gate(repository)?.box_log(name)?)
    }

    /// The box is not started.
    pub fn read_file(&self, repository: Option<&str>, name: &str, path: &str) -> Result<BoxFile, Error> {
        let (gate, nothing) = (self.box_gate(repository)?, BoxFile::default());
        plain("`path`", path, 4095)?;
        Ok(match gate.look_in_box(name, Path::new(path), MOST_BYTES_OF_A_FILE)? {
            BoxEntry::File(bytes) => match String::from_utf8(bytes) {
                Ok(text) => BoxFile { content: Some(text), ..nothing },
                Err(other) => BoxFile { content_base64: Some(STANDARD.encode(other.as_bytes())), ..nothing },
            },
            BoxEntry::Folder(names) => BoxFile { entries: Some(names), ..nothing },
            BoxEntry::Link(to) => BoxFile { symlink: Some(to.to_string_lossy().into()), ..nothing },
        })
    }

    pub fn write_file(&self, repository: Option<&str>, name: &str, file: FileWrite) -> Result<(), Error> {
        let (gate, FileWrite { path, content, content_base64, replace, executable }) =
            (self.box_gate(repository)?, file);
        let wrong = |why: &str| Fault::Input.because(format!("cannot write {path:?}: {why}"));
        plain("`path`", &path, 4095)?;
        let bytes = match (content, content_base64, replace) {
            (Some(text), None, None) => text.into_bytes(),
            (None, Some(encoded), None) => {
                STANDARD.decode(encoded).map_err(|_| wrong("`content_base64` is not base64"))?
            }
            (Some(new), None, Some(old)) => {
                let text =
                    self.read_file(repository, name, &path)?.content.ok_or_else(|| wrong("it is no text file"))?;
                proofbox_model::text::replaced(&text, &old, &new).map_err(|why| wrong(&why))?.into_bytes()
            }
            _ => return Err(wrong("give either `content`, with or without `replace`, or `content_base64`")),
        };
        let mode = executable.map_or("", |executable| if executable { "a+x" } else { "a-x" });
        let execution = Execution {
            command: proofbox_gate::WRITE_FILE.into(),
            args: Some(vec![path.clone(), mode.into()]),
            ..Execution::default()
        };
        let written = self.exec_with(&gate, name, &execution, bytes)?;
        (written.status == 0).then_some(()).ok_or_else(|| wrong(written.stderr.trim()))
    }
}
