//! Turns the operator's choice of mode, and the base's dev container, into a back end.

use std::path::Path;

use proofbox_ecosystems::devcontainer::{self, Source};
use proofbox_git::Tree;
use proofbox_report::{Files, Oid, SandboxMode};
use proofbox_sandbox::docker::{Build, Engine, Image};
use proofbox_sandbox::{Context, Operator, Recipe, TempFolder, remove_tree};
use proofbox_store::{Error, Progress, Store, digest};
use serde::{Deserialize, Serialize};

/// Unset fields come from the operator's configuration. Only the operator's own flags may set them: never a repository,
/// and never an agent's request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SandboxChoice {
    pub mode: Option<SandboxMode>,
    pub image: Option<String>,
    pub runtime: Option<String>,
}

impl SandboxChoice {
    /// The same choice, with `mode` filled in.
    pub fn resolved(&self, operator: &Operator) -> Result<Self, Error> {
        match self.mode.unwrap_or(operator.mode) {
            SandboxMode::Python => {
                Err(Error::Input("python mode cannot run a project; use it with plain `proofbox run`".into()))
            }
            mode if !mode.has_image() && (self.image.is_some() || self.runtime.is_some()) => {
                Err(Error::Input(format!("{mode} mode has no image and no runtime; add --mode docker")))
            }
            mode => Ok(Self { mode: Some(mode), ..self.clone() }),
        }
    }

    /// The choice for repeating a run that used `was`. Fields that are set in this choice take precedence.
    pub fn for_repeat(&self, was: Self, operator: &Operator) -> Result<Self, Error> {
        let mode = was.mode.unwrap_or_default();
        if self.mode.is_some_and(|now| now != mode) {
            Ok(self.clone())
        } else if mode == SandboxMode::Local && self.mode.unwrap_or(operator.mode) != mode {
            Err(Error::Input(
                "that ran without isolation; say how to run it now, with --mode local or --mode native".into(),
            ))
        } else {
            Ok(Self {
                mode: Some(mode),
                image: self.image.clone().or(was.image),
                runtime: self.runtime.clone().or(was.runtime),
            })
        }
    }

    pub fn is_native(&self) -> bool {
        self.mode.unwrap_or_default() == SandboxMode::Native
    }
}

pub struct Environment {
    pub recipe: Recipe,
    /// A dev container's create commands, which come before setup.
    pub create: Option<String>,
}

impl Environment {
    pub fn new(
        store: &Store,
        choice: &SandboxChoice,
        commit: &Oid,
        base: &Tree<'_>,
        progress: &dyn Progress,
    ) -> Result<Self, Error> {
        let checkout = store.git.repository.root.clone();
        match choice.mode {
            Some(mode) if mode.has_image() => container(store, choice, commit, base, progress),
            Some(SandboxMode::Local) => Ok(Self { recipe: Recipe::Local { checkout }, create: None }),
            _ => Ok(Self { recipe: Recipe::Native { checkout }, create: None }),
        }
    }

    pub fn mode(&self) -> SandboxMode {
        match self.recipe {
            Recipe::Native { .. } => SandboxMode::Native,
            Recipe::Docker(_) => SandboxMode::Docker,
            Recipe::Kubernetes(_) => SandboxMode::Kubernetes,
            Recipe::Local { .. } => SandboxMode::Local,
        }
    }
}

fn container(
    store: &Store,
    choice: &SandboxChoice,
    commit: &Oid,
    base: &Tree<'_>,
    progress: &dyn Progress,
) -> Result<Environment, Error> {
    let (docker, cluster, mode) = (&store.operator.docker, &store.operator.kubernetes, choice.mode.unwrap_or_default());
    let (image, runtime) =
        if mode == SandboxMode::Docker { (&docker.image, &docker.runtime) } else { (&cluster.image, &cluster.runtime) };
    let runtime = choice.runtime.clone().or_else(|| runtime.clone());
    let described = choice.image.is_none().then(|| devcontainer::read(base)).transpose();
    let described =
        described.map_err(|why| Error::Input(format!("{why}; correct it, or name an image with --image")))?.flatten();
    let named = choice.image.clone().or_else(|| image.clone()).map(Source::Image);
    let source = described.as_ref().map(|found| &found.source).or(named.as_ref()).ok_or_else(|| {
        Error::Input(format!(
            "{mode} mode needs an image; name one with --image, or commit a .devcontainer/devcontainer.json"
        ))
    })?;
    if described.as_ref().is_some_and(|found| found.has_features) {
        progress.warn("the dev container's features are not installed; put what the project needs into its Dockerfile");
    }
    let finished = |mut image: Image, recipe: fn(Image) -> Recipe| {
        for (name, value) in described.iter().flat_map(|found| &found.env) {
            image.env.insert(name.clone(), devcontainer::expand(value, &image.env));
        }
        Environment { recipe: recipe(image), create: described.as_ref().and_then(|found| found.create.clone()) }
    };
    if mode == SandboxMode::Kubernetes {
        let name = [Some(source), named.as_ref()]
            .into_iter()
            .find_map(|one| if let Source::Image(name) = one? { Some(name) } else { None });
        let unbuilt = || {
            Error::Input(
                "a cluster cannot build the dev container's Dockerfile; push its image, and name that with --image"
                    .into(),
            )
        };
        let mut image = Image { id: name.ok_or_else(unbuilt)?.clone(), env: Default::default(), runtime };
        if described.as_ref().is_some_and(|found| !found.env.is_empty()) {
            image.env = proofbox_sandbox::kubernetes::variables(&store.dirs, &store.operator, &image)?;
        }
        return Ok(finished(image, Recipe::Kubernetes));
    }
    let engine = Engine::connect(&store.operator)?;
    let name = match source {
        Source::Image(name) => name.clone(),
        Source::Dockerfile { path, context, args, target } => {
            let dockerfile = base.read(path).ok_or_else(|| {
                Error::Input(format!("the base has no file {path}, which its dev container names; commit it"))
            })?;
            let files: Vec<_> = base.entries().iter().filter(|(path, _)| path.starts_with(context)).collect();
            let folder = TempFolder::new(&store.dirs)?;
            engine.build(&digest::short(&(&dockerfile, &files, args, target)), || {
                progress.step("building the dev container's image");
                let paths: Vec<&Path> = files.iter().map(|(path, _)| path.as_path()).collect();
                store
                    .git
                    .check_out(commit, &base.oid, Some(&paths), folder.path())
                    .map_err(std::io::Error::other)
                    .doing("lay out the build's context")?;
                remove_tree(&folder.path().join(".git")).doing("lay out the build's context")?;
                let context = folder.path().join(context);
                if !context
                    .canonicalize()
                    .is_ok_and(|real| folder.path().canonicalize().is_ok_and(|own| real.starts_with(own)))
                {
                    return Err(proofbox_sandbox::Error::new(
                        "the dev container's context is no folder of the base",
                        "correct `context`",
                    ));
                }
                Ok(Build { context, dockerfile, args: args.clone(), target: target.clone() })
            })?
        }
    };
    Ok(finished(engine.image(&name, runtime, &|| progress.step(&format!("pulling {name}")))?, Recipe::Docker))
}
