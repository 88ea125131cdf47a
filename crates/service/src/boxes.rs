//! A repository's boxes and their files. They are shared by all API keys that may run commands in the repository.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proofbox_boxes::{BoxEntry, BoxInfo, BoxSettings, Boxes, Drive};
use proofbox_probes::Driven;
use proofbox_report::{LimitSettings, Oid, SandboxMode};
use proofbox_store::Store;
use proofbox_workspace::Access;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::commands::validate_env;
use crate::contributors::Contribution;
use crate::error::validate_text;
use crate::{AuthorizedRequest, Error, Execution, Fault, Scope};

const MAX_BOXES: usize = 64;
const MAX_BYTES_OF_A_FILE: u64 = 16 << 20;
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

fn has_room_for(store: &Store, name: &str) -> Result<(), Error> {
    let all = Boxes::of(store).list()?;
    if all.iter().any(|one| one.name == name) {
        Err(Fault::Conflict.because(format!("there is a box {name} already; choose another name, or remove it")))
    } else if all.len() >= MAX_BOXES {
        Err(Fault::Conflict.because(format!("the repository has {MAX_BOXES} boxes; remove one first")))
    } else {
        Ok(())
    }
}

impl AuthorizedRequest {
    /// Records this API key as a contributor to the box.
    pub(crate) fn add_box_contributor(&self, store: &Store, name: &str) -> Result<(), Error> {
        self.key_id().map_or(Ok(()), |key| {
            self.service.database.add_contributor(&store.repository(), Contribution::Box(name), key)
        })
    }

    fn store_for_boxes(&self, repository: Option<&str>) -> Result<Store, Error> {
        self.store(&[Scope::Exec], repository)
    }

    pub fn boxes(&self, repository: Option<&str>) -> Result<Vec<BoxView>, Error> {
        Ok(Boxes::of(&self.store_for_boxes(repository)?).list()?.into_iter().map(Into::into).collect())
    }

    pub fn one_box(&self, repository: Option<&str>, name: &str) -> Result<BoxView, Error> {
        Ok(Boxes::of(&self.store_for_boxes(repository)?).info(name)?.into())
    }

    pub fn new_box(&self, repository: Option<&str>, NewBox { name, base, env }: NewBox) -> Result<BoxView, Error> {
        let (store, env) = (self.store_for_boxes(repository)?, env.unwrap_or_default());
        validate_env(&env)?;
        has_room_for(&store, &name)?;
        let (start, _permit) = (self.start(&store, base.as_deref())?, self.metered_permit()?);
        let choice = self.service.settings.choice.clone();
        let settings =
            BoxSettings { choice, access: Access::default(), limits: LimitSettings::default(), idle: IDLE, env };
        Ok(Boxes::of(&store).create(&name, &start, &settings, self)?.into())
    }

    pub fn fork_box(
        &self,
        repository: Option<&str>,
        name: &str,
        new: &str,
        snapshot: Option<&str>,
    ) -> Result<BoxView, Error> {
        let store = self.store_for_boxes(repository)?;
        has_room_for(&store, new)?;
        let _permit = self.metered_permit()?;
        self.service.database.copy_contributors(
            &store.repository(),
            Contribution::Box(name),
            Contribution::Box(new),
        )?;
        Ok(Boxes::of(&store).fork(name, new, snapshot, self)?.into())
    }

    /// The new snapshot is the last in the list.
    pub fn snapshot_box(&self, repository: Option<&str>, name: &str, snapshot: Option<&str>) -> Result<BoxView, Error> {
        let (store, _permit) = (self.store_for_boxes(repository)?, self.permit()?);
        Boxes::of(&store).snapshot(name, snapshot, false, self)?;
        Ok(Boxes::of(&store).info(name)?.into())
    }

    pub fn reset_box(&self, repository: Option<&str>, name: &str, snapshot: Option<&str>) -> Result<BoxView, Error> {
        let store = self.store_for_boxes(repository)?;
        Boxes::of(&store).reset(name, snapshot)?;
        Ok(Boxes::of(&store).info(name)?.into())
    }

    pub fn stop_box(&self, repository: Option<&str>, name: &str) -> Result<BoxView, Error> {
        let store = self.store_for_boxes(repository)?;
        Boxes::of(&store).stop(name)?;
        Ok(Boxes::of(&store).info(name)?.into())
    }

    pub fn remove_box(&self, repository: Option<&str>, name: &str) -> Result<(), Error> {
        let store = self.store_for_boxes(repository)?;
        Boxes::of(&store).remove(name)?;
        self.service.database.clear_contributors(&store.repository(), Contribution::Box(name))
    }

    pub fn box_diff(&self, repository: Option<&str>, name: &str) -> Result<Vec<u8>, Error> {
        let (store, _permit) = (self.store_for_boxes(repository)?, self.permit()?);
        Ok(Boxes::of(&store).diff(name, self)?)
    }

    pub fn drive_box(&self, repository: Option<&str>, name: &str, drive: Drive) -> Result<Driven, Error> {
        let store = self.store_for_boxes(repository)?;
        let _permit = Boxes::of(&store).info(name).map(|_| self.metered_permit())??;
        self.add_box_contributor(&store, name)?;
        Ok(Boxes::of(&store).drive(name, drive, self)?)
    }

    /// The output of detached commands.
    pub fn box_log(&self, repository: Option<&str>, name: &str) -> Result<Vec<u8>, Error> {
        Ok(Boxes::of(&self.store_for_boxes(repository)?).log(name)?)
    }

    /// Reads a file without starting the box.
    pub fn read_file(&self, repository: Option<&str>, name: &str, path: &str) -> Result<BoxFile, Error> {
        let (store, nothing) = (self.store_for_boxes(repository)?, BoxFile::default());
        validate_text("`path`", path, 4095)?;
        Ok(match Boxes::of(&store).look(name, Path::new(path), MAX_BYTES_OF_A_FILE)? {
            BoxEntry::File(bytes) => match String::from_utf8(bytes) {
                Ok(text) => BoxFile { content: Some(text), ..nothing },
                Err(other) => BoxFile { content_base64: Some(STANDARD.encode(other.as_bytes())), ..nothing },
            },
            BoxEntry::Folder(names) => BoxFile { entries: Some(names), ..nothing },
            BoxEntry::Link(to) => BoxFile { symlink: Some(to.to_string_lossy().into()), ..nothing },
        })
    }

    pub fn write_file(&self, repository: Option<&str>, name: &str, file: FileWrite) -> Result<(), Error> {
        let (store, FileWrite { path, content, content_base64, replace, executable }) =
            (self.store_for_boxes(repository)?, file);
        let wrong = |why: &str| Fault::Input.because(format!("cannot write {path:?}: {why}"));
        validate_text("`path`", &path, 4095)?;
        let bytes = match (content, content_base64, replace) {
            (Some(text), None, None) => text.into_bytes(),
            (None, Some(encoded), None) => {
                STANDARD.decode(encoded).map_err(|_| wrong("`content_base64` is not base64"))?
            }
            (Some(new), None, Some(old)) => {
                let text =
                    self.read_file(repository, name, &path)?.content.ok_or_else(|| wrong("it is no text file"))?;
                proofbox_report::text::replaced(&text, &old, &new).map_err(|why| wrong(&why))?.into_bytes()
            }
            _ => return Err(wrong("give either `content`, with or without `replace`, or `content_base64`")),
        };
        let mode = executable.map_or("", |executable| if executable { "a+x" } else { "a-x" });
        let execution = Execution {
            command: proofbox_boxes::WRITE_FILE.into(),
            args: Some(vec![path.clone(), mode.into()]),
            ..Execution::default()
        };
        let written = self.exec_with(&store, name, &execution, bytes)?;
        (written.status == 0).then_some(()).ok_or_else(|| wrong(written.stderr.trim()))
    }
}
