//! Prepares a box's layers: the cached ones of its base, and a first one of its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use proofbox_ecosystems::{Suite, folders, no_retry_variables};
use proofbox_probes::Needs;
use proofbox_report::{LimitSettings, Oid, SandboxMode};
use proofbox_sandbox::boxes::{BoxStore, Client, Stored};
use proofbox_sandbox::layer::Draft;
use proofbox_sandbox::{Context, Limits, Recipe};
use proofbox_store::{Error, Progress};
use proofbox_syntax::secrets::Secrets;
use proofbox_workspace::{BuiltTree, CommandRunner, Environment, Recorder, SandboxChoice, build_base, read_policy};

use crate::config::{BaseLayers, BoxConfig, BoxSettings, Start, SuiteEnvironment};
use crate::handle::{Boxes, check_free};

const GIT_SETTINGS: &str = "[user]\n\tname = proofbox\n\temail = proofbox@localhost\n[safe]\n\tdirectory = *\n";

impl Boxes<'_> {
    /// The commit that a new box is based on, and the tree that it starts with.
    pub(crate) fn starting_point(&self, start: &Start, progress: &dyn Progress) -> Result<(Oid, Oid), Error> {
        let (git, repository) = (&self.store.git, &self.store.git.repository);
        let own = repository.commit(if let Start::Commit(revision) = start { revision } else { "HEAD" })?;
        let committed = git.tree_of(&own)?;
        let Start::WorkTree(base) = start else { return Ok((own, committed)) };
        let commit = base.clone().unwrap_or(own);
        if repository.root == repository.common {
            return Ok((commit, committed));
        }
        let tree = repository.snapshot(git)?.tree;
        let edits = git.differences(&committed, &tree)?;
        if edits.is_empty() {
            return Ok((commit, committed));
        }
        let files = proofbox_report::text::count(edits.len(), "file");
        progress.warn(&format!("starting with your uncommitted edits to {files}, which will be part of the change"));
        Ok((commit, tree))
    }

    /// Returns a new box's configuration and its first layer.
    pub(crate) fn prepare(
        &self,
        (base, start): (Oid, Oid),
        settings: &BoxSettings,
        progress: &dyn Progress,
    ) -> Result<(BoxConfig, Draft), Error> {
        let choice = settings.choice.resolved(&self.store.operator)?;
        let tree = self.store.git.flatten(self.store.git.tree(&self.store.git.tree_of(&base)?)?)?;
        let (policy, _) = read_policy(&tree, None)?;
        let access = settings.access.clone().with_repository(&policy, &tree)?;
        let network = access.policy_in(self.store, choice.is_native())?;
        if choice.mode.is_some_and(SandboxMode::has_image) && !network.is_closed() {
            return Err(proofbox_sandbox::no_allowlist().into());
        }
        network.leak_risk(None).inspect(|risk| progress.warn(risk));

        let (secrets, recorder) = (Secrets::default(), Recorder::default());
        let runner = CommandRunner::new(
            self.store,
            &base,
            Environment::new(self.store, &choice, &base, &tree, progress)?,
            &policy,
            &secrets,
            progress,
            &recorder,
        )?;
        let (mut suites, mut sides) = (runner.suites(&tree)?, Vec::<BuiltTree<'_>>::new());
        let mut bare = Suite::bare();
        if suites.is_empty() {
            runner.environment.create.iter().for_each(|first| bare.set_up_after(first));
            suites.push(bare);
        }
        for suite in &suites {
            let mut warmed = build_base(&runner, suite, &base, &tree)?;
            if warmed.as_ref().is_ok_and(|side| !side.drafts.is_empty()) {
                // A build that failed for no clear cause is not cached, and a box needs cached layers, so skip the
                // build.
                let mut unbuilt = suite.clone();
                unbuilt.builds.clear();
                warmed = build_base(&runner, &unbuilt, &base, &tree)?;
            }
            match warmed {
                Ok(side) => sides.push(side),
                Err(error) => {
                    progress.warn(&format!("going on without dependencies: {}; {}", error.message, error.remedy))
                }
            }
        }
        if sides.is_empty() {
            sides.extend(build_base(&runner, &Suite::bare(), &base, &tree)?.ok());
        }
        let mut top = sides.first().cloned().ok_or_else(|| Error::Input("the base cannot be checked out".into()))?;
        top.state.sealed = sides.iter().map(|side| side.state.sealed).max().unwrap_or(top.state.sealed);
        let first = top
            .stack(&runner, &Suite::bare(), &base, &self.store.git.flatten(self.store.git.tree(&start)?)?)?
            .into_draft();
        let made = sides.iter().flat_map(|side| side.state.setup_made.iter().chain(&side.state.build_made));
        let tool_folder = folders::tool_folders().map(|name| format!("{name}/\n"));
        self.store.git.prepare_for_work(
            &base,
            &first.work(),
            &tool_folder.chain(made.map(|path| format!("/{path}\n"))).collect::<String>(),
        )?;
        fs::write(first.home().join(".gitconfig"), GIT_SETTINGS).doing("prepare the home folder")?;
        self.store.git.keep(&base, &start)?;
        // Done here, before the box store is locked, so that no other command waits for it.
        runner.prepare_history()?;

        // Suites may share their lowest layers.
        let all: Vec<&String> = sides.iter().flat_map(|side| &side.state.keys).collect();
        let keys = all
            .iter()
            .enumerate()
            .filter(|(place, key)| !all[place + 1..].contains(key))
            .map(|(_, key)| (*key).clone());
        let place = |suite: &Suite| {
            // Package managers are not put into offline mode, so that a denied request names its host. `CI` is removed,
            // because it makes agents and test runners non-interactive.
            let env = no_retry_variables().chain(suite.environment(true)).filter(|(name, _)| name != "CI").collect();
            SuiteEnvironment { dir: suite.dir.clone(), path: suite.path(), env }
        };
        let image = if let Recipe::Docker(image) | Recipe::Kubernetes(image) = &runner.environment.recipe {
            Some(image.clone())
        } else {
            None
        };
        let needs = Needs {
            databases: suites.iter().flat_map(Suite::database_starts).collect(),
            services: suites.iter().flat_map(|suite| suite.needs.clone()).collect(),
        };
        let base_layers = BaseLayers { keys: keys.collect(), image, suites: suites.iter().map(place).collect(), needs };
        let (limits, env) = (Limits::new(&settings.limits), settings.env.clone());
        let config = BoxConfig {
            base,
            start,
            choice,
            access,
            limits,
            idle: settings.idle,
            env,
            base_layers,
            disposable: false,
            has_start_objects: true,
        };
        Ok((config, first))
    }

    /// The cached layers below a box. They are rebuilt if they are gone.
    pub(crate) fn cached_layers(
        &self,
        box_store: &BoxStore,
        stored: &mut Stored<BoxConfig>,
        to_run: bool,
        progress: &dyn Progress,
    ) -> Result<Vec<PathBuf>, Error> {
        let config = &mut stored.config;
        if !if to_run {
            config.base_layers.is_whole(self.store, &config.choice)?
        } else {
            config.base_layers.has_layers(self.store)?
        } {
            let choice = SandboxChoice::default().for_repeat(config.choice.clone(), &self.store.operator)?;
            let settings = BoxSettings {
                choice,
                access: config.access.clone(),
                limits: LimitSettings::default(),
                idle: config.idle,
                env: BTreeMap::new(),
            };
            config.base_layers =
                self.prepare((config.base.clone(), config.start.clone()), &settings, progress)?.0.base_layers;
            box_store.write(stored)?;
            // Errors are ignored: this only avoids a stale build inside the box, and no check depends on it.
            let _ = self.touch_edits(&stored.config, &box_store.layers(stored));
        }
        stored.config.base_layers.layers(self.store)
    }

    pub(crate) fn add(
        &self,
        name: &str,
        config: BoxConfig,
        first: &proofbox_sandbox::layer::Draft,
    ) -> Result<(BoxStore, Stored<BoxConfig>), Error> {
        let box_store = self.lock_all()?;
        check_free(&box_store, name)?;
        let is_left = |name: &String| {
            let client = Client::new(box_store.folder(name));
            box_store.read::<BoxConfig>(name).is_ok_and(|stored| stored.config.disposable)
                && !client.is_held()
                && client.is_leased() != Some(true)
                && client.stop().is_ok()
        };
        let left: Vec<String> = box_store.names().into_iter().filter(is_left).collect();
        if !left.is_empty() {
            left.iter().try_for_each(|name| box_store.remove(name))?;
            box_store.sweep();
        }
        let stored = box_store.create(name, first, &config.base_layers.layers(self.store)?, config)?;
        Ok((box_store, stored))
    }
}
