//! What a box stands on: the warm layers of its base, and a first layer of its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use proofbox_lang::Suite;
use proofbox_lang::secrets::Secrets;
use proofbox_model::{Oid, SandboxMode};
use proofbox_sandbox::docker::{Engine, Image};
use proofbox_sandbox::layer::{Draft, Layers};
use proofbox_sandbox::{Context, Limits, Recipe};
use serde::{Deserialize, Serialize};

use super::{About, BoxSettings};
use crate::bench::{Bench, Trail};
use crate::check::read_policy;
use crate::side::Side;
use crate::{Choice, Error, Gate, Progress, warm};

/// npm would try a refused host for more than a minute.
const NO_RETRIES: [&str; 3] = ["npm_config_fetch_retries", "PIP_RETRIES", "CARGO_NET_RETRY"];
const GIT_SETTINGS: &str = "[user]\n\tname = proofbox\n\temail = proofbox@localhost\n[safe]\n\tdirectory = *\n";

/// The files that a new box has.
#[derive(Clone, Debug)]
pub enum Start {
    /// On top of this commit, or else of HEAD.
    WorkTree(Option<Oid>),
    Commit(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ground {
    /// The keys of cached layers, topmost first.
    pub keys: Vec<String>,
    image: Option<Image>,
    places: Vec<Place>,
}

/// One suite's folder, and what its commands run with.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Place {
    dir: String,
    path: Vec<String>,
    env: BTreeMap<String, String>,
}

impl Ground {
    pub fn layers(&self, gate: &Gate) -> Result<Vec<PathBuf>, Error> {
        let layers = Layers::open(&gate.dirs, &gate.key)?;
        Ok(self.keys.iter().map(|key| layers.files(key)).collect())
    }

    /// The cache may have been cleared since the box was made.
    pub fn is_whole(&self, gate: &Gate, choice: &Choice) -> Result<bool, Error> {
        let has_image = self
            .image
            .as_ref()
            .filter(|_| choice.mode == Some(SandboxMode::Docker))
            .map(|image| Engine::connect(&gate.operator).map(|engine| engine.has(&image.id)))
            .transpose()?;
        Ok(has_image != Some(false) && self.has_layers(gate)?)
    }

    pub fn has_layers(&self, gate: &Gate) -> Result<bool, Error> {
        Ok(self.layers(gate)?.iter().all(|layer| layer.is_dir()))
    }

    pub fn recipe(&self, gate: &Gate, choice: &Choice) -> Recipe {
        let checkout = gate.store.repository.root.clone();
        match (&self.image, choice.mode) {
            (Some(image), Some(SandboxMode::Kubernetes)) => Recipe::Kubernetes(image.clone()),
            (Some(image), _) => Recipe::Docker(image.clone()),
            (None, Some(SandboxMode::Local)) => Recipe::Local { checkout },
            (None, _) => Recipe::Native { checkout },
        }
    }

    /// The front of `PATH`, and the variables, for a command in this folder. The nearest suite comes first.
    pub fn surroundings(&self, dir: &Path) -> (Vec<String>, BTreeMap<String, String>) {
        let mut places: Vec<&Place> = self.places.iter().collect();
        places.sort_by_key(|place| std::cmp::Reverse(dir.starts_with(&place.dir).then_some(place.dir.len())));
        let mut path = Vec::new();
        for folder in places.iter().flat_map(|place| &place.path) {
            path.extend((!path.contains(folder)).then(|| folder.clone()));
        }
        (path, places.first().map(|place| place.env.clone()).unwrap_or_default())
    }
}

impl Gate {
    /// The commit that a new box is based on, and the tree that it starts with.
    pub(crate) fn starting_point(&self, start: &Start, progress: &dyn Progress) -> Result<(Oid, Oid), Error> {
        let (store, repository) = (&self.store, &self.store.repository);
        let own = repository.commit(if let Start::Commit(revision) = start { revision } else { "HEAD" })?;
        let committed = store.tree_of(&own)?;
        let Start::WorkTree(base) = start else { return Ok((own, committed)) };
        let commit = base.clone().unwrap_or(own);
        if repository.root == repository.common {
            return Ok((commit, committed));
        }
        let tree = repository.snapshot(store)?.tree;
        let edits = store.differences(&committed, &tree)?;
        if edits.is_empty() {
            return Ok((commit, committed));
        }
        let files = proofbox_model::text::count(edits.len(), "file");
        progress.warn(&format!("starting with your uncommitted edits to {files}, which will be part of the change"));
        Ok((commit, tree))
    }

    /// Everything for a new box, and its first layer.
    pub(crate) fn lay_ground(
        &self,
        (base, start): (Oid, Oid),
        settings: &BoxSettings,
        progress: &dyn Progress,
    ) -> Result<(About, Draft), Error> {
        let choice = self.settled(&settings.choice)?;
        let tree = self.store.flatten(self.store.tree(&self.store.tree_of(&base)?)?)?;
        let (policy, _) = read_policy(&tree, None)?;
        let access = settings.access.clone().with_repository(&policy, &tree)?;
        let network = self.network(&access, choice.is_native())?;
        if choice.mode.is_some_and(SandboxMode::has_image) && !network.is_closed() {
            return Err(proofbox_sandbox::no_allowlist().into());
        }
        network.leak_risk(None).inspect(|risk| progress.warn(risk));

        let (secrets, trail) = (Secrets::default(), Trail::default());
        let bench = Bench::new(
            self,
            &base,
            self.environment(&choice, &base, &tree, progress)?,
            &policy,
            &secrets,
            progress,
            &trail,
        )?;
        let (mut suites, mut sides) = (bench.suites(&tree)?, Vec::<Side<'_>>::new());
        let mut bare = Suite::bare();
        if suites.is_empty() {
            bench.environment.create.iter().for_each(|first| bare.set_up_after(first));
            suites.push(bare);
        }
        for suite in &suites {
            let mut warmed = warm::base(&bench, suite, &base, &tree)?;
            if warmed.as_ref().is_ok_and(|side| !side.drafts.is_empty()) {
                // A build that failed for no clear cause is not cached, and a box can stand only on what is.
                let mut unbuilt = suite.clone();
                unbuilt.builds.clear();
                warmed = warm::base(&bench, &unbuilt, &base, &tree)?;
            }
            match warmed {
                Ok(side) => sides.push(side),
                Err(obstacle) => {
                    progress.warn(&format!("going on without dependencies: {}; {}", obstacle.message, obstacle.remedy))
                }
            }
        }
        if sides.is_empty() {
            sides.extend(warm::base(&bench, &Suite::bare(), &base, &tree)?.ok());
        }
        let mut top = sides.first().cloned().ok_or_else(|| Error::Input("the base cannot be checked out".into()))?;
        top.state.sealed = sides.iter().map(|side| side.state.sealed).max().unwrap_or(top.state.sealed);
        let first =
            top.stack(&bench, &Suite::bare(), &base, &self.store.flatten(self.store.tree(&start)?)?)?.into_draft();
        let made = sides.iter().flat_map(|side| side.state.setup_made.iter().chain(&side.state.build_made));
        let litter = super::change::LITTER.iter().map(|name| format!("{name}/\n"));
        self.store.prepare_for_work(
            &base,
            &first.work(),
            &litter.chain(made.map(|path| format!("/{path}\n"))).collect::<String>(),
        )?;
        fs::write(first.home().join(".gitconfig"), GIT_SETTINGS).doing("prepare the home folder")?;
        self.store.keep(&base, &start)?;
        // Here, where no other command waits for the repository's boxes.
        bench.history.shown(progress)?;

        // Suites may share their lowest layers.
        let all: Vec<&String> = sides.iter().flat_map(|side| &side.state.keys).collect();
        let keys = all
            .iter()
            .enumerate()
            .filter(|(place, key)| !all[place + 1..].contains(key))
            .map(|(_, key)| (*key).clone());
        let place = |suite: &Suite| {
            // Package managers are not told to stay offline, so that their attempts are refused by name. With CI, agents
            // and test runners would stop talking to their terminal.
            let impatient = NO_RETRIES.iter().map(|name| ((*name).to_owned(), "0".to_owned()));
            let env = impatient.chain(suite.environment(true)).filter(|(name, _)| name != "CI").collect();
            Place { dir: suite.dir.clone(), path: suite.path(), env }
        };
        let image = if let Recipe::Docker(image) | Recipe::Kubernetes(image) = &bench.environment.recipe {
            Some(image.clone())
        } else {
            None
        };
        let ground = Ground { keys: keys.collect(), image, places: suites.iter().map(place).collect() };
        let (limits, env) = (Limits::new(&settings.limits), settings.env.clone());
        let about = About {
            base,
            start,
            choice,
            access,
            limits,
            idle: settings.idle,
            env,
            ground,
            disposable: false,
            has_start_objects: true,
        };
        Ok((about, first))
    }
}
