//! A box's settings and its stored configuration.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use proofbox_net::Grant;
use proofbox_probes::Needs;
use proofbox_report::{LimitSettings, Oid, SandboxMode};
use proofbox_sandbox::docker::{Engine, Image};
use proofbox_sandbox::layer::Layers;
use proofbox_sandbox::{Command, Exec, Limits, Recipe, Size, WORK};
use proofbox_store::{Error, Store};
use proofbox_workspace::{Access, SandboxChoice};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub struct BoxSettings {
    pub choice: SandboxChoice,
    pub access: Access,
    /// Time and output are for each command, the others for the whole box.
    pub limits: LimitSettings,
    /// After this long without a command or a forwarded connection, the box stops.
    pub idle: Duration,
    pub env: BTreeMap<String, String>,
}

/// Part of a box's stored form. Cache eviction reads `base` and the layers' keys, to spare the layers that the box
/// needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BoxConfig {
    pub base: Oid,
    /// The base's tree, with the edits that the work tree had.
    pub start: Oid,
    pub choice: SandboxChoice,
    pub access: Access,
    pub limits: Limits,
    pub idle: Duration,
    pub env: BTreeMap<String, String>,
    #[serde(rename = "ground")]
    pub base_layers: BaseLayers,
    /// The box is temporary, and can be removed once the command that made it has ended.
    pub disposable: bool,
    /// The box's `.git` holds the objects that `start` adds to the base. Otherwise they are mounted with the base's
    /// history.
    #[serde(default)]
    pub has_start_objects: bool,
}

/// The files that a new box has.
#[derive(Clone, Debug)]
pub enum Start {
    /// The work tree's files, on top of this commit or else of HEAD.
    WorkTree(Option<Oid>),
    Commit(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BaseLayers {
    /// The keys of cached layers, topmost first.
    pub keys: Vec<String>,
    pub image: Option<Image>,
    #[serde(rename = "places")]
    pub suites: Vec<SuiteEnvironment>,
    /// Those of all suites.
    #[serde(default)]
    pub needs: Needs,
}

/// One suite's folder, and what its commands run with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SuiteEnvironment {
    pub dir: String,
    pub path: Vec<String>,
    pub env: BTreeMap<String, String>,
}

impl BaseLayers {
    pub fn layers(&self, store: &Store) -> Result<Vec<PathBuf>, Error> {
        let layers = Layers::open(&store.dirs, &store.key)?;
        Ok(self.keys.iter().map(|key| layers.files(key)).collect())
    }

    /// Whether the layers and the image still exist. The cache may have been cleared since the box was made.
    pub fn is_whole(&self, store: &Store, choice: &SandboxChoice) -> Result<bool, Error> {
        let has_image = self
            .image
            .as_ref()
            .filter(|_| choice.mode == Some(SandboxMode::Docker))
            .map(|image| Engine::connect(&store.operator).map(|engine| engine.has(&image.id)))
            .transpose()?;
        Ok(has_image != Some(false) && self.has_layers(store)?)
    }

    pub fn has_layers(&self, store: &Store) -> Result<bool, Error> {
        Ok(self.layers(store)?.iter().all(|layer| layer.is_dir()))
    }

    pub fn recipe(&self, store: &Store, choice: &SandboxChoice) -> Recipe {
        let checkout = store.git.repository.root.clone();
        match (&self.image, choice.mode) {
            (Some(image), Some(SandboxMode::Kubernetes)) => Recipe::Kubernetes(image.clone()),
            (Some(image), _) => Recipe::Docker(image.clone()),
            (None, Some(SandboxMode::Local)) => Recipe::Local { checkout },
            (None, _) => Recipe::Native { checkout },
        }
    }

    /// The front of `PATH`, and the variables, for a command in this folder. The nearest suite comes first.
    pub fn environment_in(&self, dir: &Path) -> (Vec<String>, BTreeMap<String, String>) {
        let mut suites: Vec<&SuiteEnvironment> = self.suites.iter().collect();
        suites.sort_by_key(|place| std::cmp::Reverse(dir.starts_with(&place.dir).then_some(place.dir.len())));
        let mut path = Vec::new();
        for folder in suites.iter().flat_map(|place| &place.path) {
            path.extend((!path.contains(folder)).then(|| folder.clone()));
        }
        (path, suites.first().map(|place| place.env.clone()).unwrap_or_default())
    }
}

#[derive(Clone, Debug, Default)]
pub struct BoxCommand {
    pub argv: Vec<OsString>,
    /// Relative to the repository's root.
    pub dir: PathBuf,
    pub env: Vec<(OsString, OsString)>,
    /// Defaults to the box's limit, or to no limit for a detached command.
    pub time: Option<Duration>,
    pub terminal: Option<Size>,
    /// Run in the background, with the output going to the box's log.
    pub detach: bool,
    /// The caller wants the command's HTTP traffic.
    pub needs_trace: bool,
}

impl BoxConfig {
    pub(crate) fn exec(&self, command: &BoxCommand, grants: Vec<Grant>) -> Exec {
        let (path, env) = self.base_layers.environment_in(&command.dir);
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
