//! Also stores each cached layer as an image, so that dependencies are sent to the engine only once.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use bollard::models::ContainerConfig;
use bollard::query_parameters::CommitContainerOptions;

use super::container::{Container, Settings};
use super::engine::{LABEL, failed};
use super::{Docker, outdated};
use crate::container::Shell;
use crate::container::files::{self, pack_folder};
use crate::docker::engine::UID;
use crate::host::USER;
use crate::job::LAYERS;
use crate::layer::items::Item;
use crate::{Context, Error, HOME, MountKind, OUT, ReadOnlyMount, SandboxSpec, digest, layer};

const NAME: &str = "localhost/proofbox-layer";

/// The image that a container starts from.
pub(super) struct Start {
    pub image: String,
    /// True for the repository's own image, without proofbox's files. Layer images already contain the shared data.
    is_plain: bool,
}

fn shared(site: &SandboxSpec<'_>) -> Vec<ReadOnlyMount> {
    site.shown.iter().filter(|shown| shown.kind == MountKind::SharedData).cloned().collect()
}

impl Docker {
    /// The image that holds the cached layers at the bottom of a stack, and how many layers are left above them.
    pub(super) fn start_of(&self, layers: &[PathBuf], site: &SandboxSpec<'_>) -> Result<(Start, usize), Error> {
        let (mut start, mut left) = (Start { image: self.image.id.clone(), is_plain: true }, layers.len());
        while let Some((layer, identity)) =
            layers[..left].last().and_then(|layer| Some((layer, layer::identity(layer)?)))
        {
            let tag = digest(&(&start.image, identity, shared(site)));
            let lock = File::create(layer.with_file_name("image.lock")).doing("create a lock")?;
            lock.lock().doing("take a lock")?;
            start = self.made(&tag).map_or_else(|| self.make(&tag, &start, layer, &layers[left..], site), Ok)?;
            left -= 1;
        }
        Ok((start, left))
    }

    fn made(&self, tag: &str) -> Option<Start> {
        let found = self.engine.wait(self.engine.api.inspect_image(&format!("{NAME}:{tag}"))).ok()?;
        Some(Start { image: found.id?, is_plain: false })
    }

    /// Only `rm` and `tar` run here, so the engine's default runtime will do.
    fn make(
        &self,
        tag: &str,
        below: &Start,
        layer: &Path,
        held: &[PathBuf],
        site: &SandboxSpec<'_>,
    ) -> Result<Start, Error> {
        let container = Container::create(
            &self.engine,
            &Settings { image: &below.image, runtime: None, online: false, limits: site.limits },
        )?;
        self.upload_files(&container, below, &shared(site))?;
        container.start()?;
        let (id, shell) = (container.id.clone(), Shell::new(container));
        files::apply(&shell, layer, held)?;
        let witness = format!("{LAYERS}/.image");
        shell.script(&format!("printf {tag} >{witness}"), |_| Ok(()), |_| Ok(()))?;
        if self.engine.download(&id, &witness).is_none_or(|text| text != tag.as_bytes()) {
            let remedy = "make runc its default, and name the other runtime with --runtime";
            return Err(Error::new(
                "the container engine's default runtime keeps a container's files from the engine",
                remedy,
            ));
        }
        let mut labels = HashMap::from([(LABEL.into(), "layer".into())]);
        labels.extend(outdated::labels(&self.dirs, layer)?);
        // Podman takes labels only as changes, and one to a line.
        let changes: Vec<_> = labels.iter().map(|(name, value)| format!("LABEL {name}={value}")).collect();
        let options = CommitContainerOptions {
            container: Some(id),
            repo: Some(NAME.into()),
            tag: Some(tag.into()),
            changes: Some(changes.join("\n")),
            pause: false,
            ..Default::default()
        };
        let config = ContainerConfig { labels: Some(labels), ..Default::default() };
        self.engine
            .wait(self.engine.api.commit_container(options, config))
            .map_err(failed("keep a layer as an image"))?;
        outdated::remove(&self.engine, &self.dirs);
        self.made(tag)
            .ok_or_else(|| Error::new("the container engine lost an image that it had just made", "try again"))
    }

    /// Uploads proofbox's own folders to a new container. They belong to root, so commands cannot write to them.
    pub(super) fn upload_files(
        &self,
        container: &Container,
        start: &Start,
        shown: &[ReadOnlyMount],
    ) -> Result<(), Error> {
        let relative = |path: &Path| path.strip_prefix("/").unwrap_or(path).to_owned();
        let accounts = [
            ("/etc/passwd", format!("{USER}:x:{UID}:{UID}::{HOME}:/bin/sh\n")),
            ("/etc/group", format!("{USER}:x:{UID}:\n")),
        ];
        let with_ours = |(path, line): (&'static str, String)| {
            (path, [self.engine.download(&container.id, path).unwrap_or_default(), line.into()].concat())
        };
        let accounts: Vec<_> = accounts.into_iter().filter(|_| start.is_plain).map(with_ours).collect();
        container.upload(|packer| {
            if start.is_plain {
                accounts.iter().try_for_each(|(path, text)| packer.put_bytes(&relative(path.as_ref()), 0o644, text))?;
                let settings =
                    self.registries.system_files.iter().map(|(path, text)| (path, text.clone().into_bytes()));
                let certificates =
                    self.registries.files_needed.iter().filter_map(|path| Some((path, fs::read(path).ok()?)));
                settings
                    .chain(certificates)
                    .try_for_each(|(path, bytes)| packer.put_bytes(&relative(path), 0o644, &bytes))?;
                packer.put("proofbox".as_ref(), Item::Folder { mode: 0o755 })?;
            }
            for shown in shown.iter().filter(|shown| start.is_plain || shown.kind != MountKind::SharedData) {
                pack_folder(packer, &shown.source, &relative(shown.target.as_ref()))?;
            }
            packer.owner = UID;
            [LAYERS, OUT]
                .iter()
                .try_for_each(|folder| packer.put(&relative(folder.as_ref()), Item::Folder { mode: 0o755 }))
        })
    }
}
