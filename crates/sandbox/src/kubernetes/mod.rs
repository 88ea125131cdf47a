//! The back end that makes each sandbox a Job's pod. The layers on this machine stay the truth; each pod gets a copy, as
//! a stream, and has no way to ask for anything else.

mod cluster;
mod exec;
mod job;
mod manifest;
mod pod;
mod survey;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cluster::Cluster;
use job::Setback;
use manifest::{Access, Blueprint, OWN, UID};
use pod::Pod;
use proofbox_report::{Isolation, Limit};
use survey::{Standing, Survey};

use crate::container::files::{pack_folder, pack_view};
use crate::container::{InContainer, Shell, environment, is_online};
use crate::docker::Image;
use crate::doctor::Probe;
use crate::host::Registries;
use crate::job::LAYERS;
use crate::layer::View;
use crate::layer::archive::Packer;
use crate::layer::items::Item;
use crate::live::Env;
use crate::operator::KubernetesSettings;
use crate::{Backend, Dirs, Error, Job, Limits, Live, MAX_TRIES, OUT, Operator, Ran, Site, mirror};

const USUAL_PARTS: usize = 4;

pub(crate) struct Kubernetes {
    cluster: Cluster,
    settings: KubernetesSettings,
    /// By its digest, where the cluster can pull it so.
    image: String,
    runtime: Option<String>,
    standing: Standing,
    survey: Survey,
    survey_file: PathBuf,
    registries: Registries,
    env: Env,
}

fn with_tries<T>(mut work: impl FnMut() -> Result<T, Setback>) -> Result<T, Error> {
    let mut tries = 0;
    loop {
        tries += 1;
        return match work() {
            Ok(done) => Ok(done),
            Err(Setback::Lost(_)) if tries < MAX_TRIES => continue,
            Err(Setback::Lost(error)) => Err(error.again_and_again()),
            Err(Setback::Final(error) | Setback::Quota(error)) => Err(error),
        };
    }
}

/// Where a pod has a file of this machine's, since its root cannot be written.
fn in_pod(path: &Path) -> String {
    format!("{OWN}/host{}", path.display())
}

impl Kubernetes {
    pub fn new(dirs: &Dirs, operator: &Operator, image: &Image) -> Result<Self, Error> {
        let (cluster, settings) = (Cluster::connect(&operator.kubernetes)?, operator.kubernetes.clone());
        let standing = Standing::of(
            &cluster.list("networkpolicies").map_err(|refusal| refusal.into_error("list NetworkPolicies"))?,
        );
        let closed = Blueprint {
            settings: &settings,
            image: &image.id,
            runtime: image.runtime.as_deref(),
            access: Access::Closed,
            closes_itself: false,
            needs_policy: !standing.closes,
            limits: Limits {
                memory: 256 << 20,
                is_memory_chosen: true,
                disk: 64 << 20,
                ..Limits::new(&Default::default())
            },
        };
        let (mut survey, survey_file) = Survey::of(dirs, &cluster, &closed)?;
        let opened = standing.opens.as_ref().map(|name| format!("the NetworkPolicy {name} lets closed pods out"));
        survey.leak = survey.leak.or(opened);
        let mut variables = survey.env.clone();
        variables.extend(image.env.clone());

        let mut registries = Registries::read(std::env::home_dir().as_deref());
        registries.files_needed.retain(|path| path.is_file());
        let moved = |text: &str| {
            registries
                .files_needed
                .iter()
                .find(|path| text.contains(&*path.to_string_lossy()))
                .map_or(text.into(), |path| text.replace(&*path.to_string_lossy(), &in_pod(path)))
        };
        registries.env.values_mut().for_each(|value| *value = moved(&value.to_string_lossy()).into());
        registries
            .home_files
            .iter_mut()
            .chain(&mut registries.system_files)
            .for_each(|(_, text): &mut (_, String)| *text = moved(text));
        registries
            .env
            .extend(registries.system_files.iter().map(|(path, _)| ("PIP_CONFIG_FILE".into(), in_pod(path).into())));

        let repository =
            image.id.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(&*image.id, |(name, _)| name);
        let is_digest = survey
            .image_id
            .split_once('@')
            .is_some_and(|(name, _)| name.ends_with(repository.trim_end_matches("@sha256")));
        Ok(Self {
            image: if is_digest { &survey.image_id } else { &image.id }.clone(),
            runtime: image.runtime.clone(),
            env: environment(&variables, &registries, operator),
            cluster,
            settings,
            standing,
            survey,
            survey_file,
            registries,
        })
    }

    fn furnish(&self, site: &Site<'_>, to: &mut dyn Write) -> std::io::Result<()> {
        let relative = |path: &str| PathBuf::from(path.trim_start_matches('/'));
        let (mut packer, (below, keep)) = (Packer::new(to), site.workspace.parts());
        packer.owner = UID;
        let certificates = self.registries.files_needed.iter().filter_map(|path| Some((path, fs::read(path).ok()?)));
        let settings = self.registries.system_files.iter().map(|(path, text)| (path, text.clone().into_bytes()));
        certificates
            .chain(settings)
            .try_for_each(|(path, bytes)| packer.put_bytes(&relative(&in_pod(path)), 0o444, &bytes))?;
        site.shown.iter().try_for_each(|shown| pack_folder(&mut packer, &shown.source, &relative(&shown.target)))?;
        packer.put(&relative(OUT), Item::Folder { mode: 0o755 })?;
        let layers: Vec<PathBuf> = keep.map(Path::to_owned).into_iter().chain(below.iter().cloned()).collect();
        pack_view(&mut packer, &View::of(&layers)?, &relative(LAYERS))?;
        packer.finish().map(drop)
    }

    fn sandbox(&self, site: &Site<'_>, is_unwanted: &dyn Fn() -> bool) -> Result<InContainer, Setback> {
        let online = is_online(site.network)?;
        let leak = self.survey.leak.as_ref().filter(|_| !online);
        let blueprint = Blueprint {
            settings: &self.settings,
            image: &self.image,
            runtime: self.runtime.as_deref(),
            access: if online { Access::Setup } else { Access::Closed },
            closes_itself: leak.is_some(),
            needs_policy: !self.standing.closes,
            limits: site.limits,
        };
        let pod = Pod::start(&self.cluster, &blueprint, is_unwanted)?;
        if pod.image_id() != self.survey.image_id && !self.image.contains('@') {
            let _ = fs::remove_file(&self.survey_file);
            return Err(Error::new(
                format!("the image {} is not the same in every pod", self.image),
                "name it by its digest",
            )
            .into());
        }
        let network = match (online, leak, pod.has_own_network()) {
            (true, ..) => None,
            (_, None, _) => Some("network-policy"),
            (_, Some(_), true) => Some("namespace"),
            (_, Some(_), false) => Some("open"),
        };
        let isolation = Isolation {
            mode: "kubernetes".into(),
            namespaces: ["mount", "pid", "network", "ipc", "uts"].map(Into::into).into(),
            seccomp: true,
            landlock: None,
            memory_limit: "cgroup".into(),
            process_limit: "none".into(),
            image: Some(self.survey.image_id.rsplit('@').next().unwrap_or_default().into()),
            runtime: self.runtime.clone(),
            network: network.map(Into::into),
            leak: leak.filter(|_| !pod.has_own_network()).cloned(),
        };
        let shell = Shell::new(pod);
        let furnished = shell.script("cd / && tar -xpf -", |to| self.furnish(site, to), |_| Ok(()));
        let made = furnished.and_then(|()| InContainer::new(shell.clone(), self.env.clone(), isolation, site));
        made.map_err(|error| shell.container.loss().map_or(Setback::Final(error), Setback::Lost))
    }
}

impl Backend for Kubernetes {
    /// A job whose results were collected had its pod to the end. Any other may have failed for want of it.
    fn run(&self, job: &Job<'_>, overdue: &dyn Fn(Duration) -> bool) -> Result<Ran, Error> {
        let mut was_killed = false;
        with_tries(|| {
            let sandbox = self.sandbox(&job.site, &|| overdue(Duration::ZERO))?;
            let ran = mirror::run(&sandbox, job, overdue);
            match (ran.as_ref().is_ok_and(|ran| ran.limit.is_none()), ran) {
                (false, _) if let Some(loss) = sandbox.loss() => Err(Setback::Lost(loss)),
                // A node that runs out of memory kills a pod in the same way as its own limit does.
                (false, _) if !was_killed && sandbox.ended() == Some(Some(Limit::Memory)) => {
                    was_killed = true;
                    Err(Setback::Lost(job::lost("ran out of memory")))
                }
                (_, ran) => Ok(ran?),
            }
        })
    }

    fn open(&self, site: &Site<'_>) -> Result<Box<dyn Live>, Error> {
        Ok(Box::new(with_tries(|| self.sandbox(site, &|| false))?))
    }

    fn width(&self) -> Option<usize> {
        Some(self.settings.parts.map_or(USUAL_PARTS, Into::into))
    }

    fn fingerprint(&self) -> String {
        format!(
            "kubernetes {} {:?} {:?} {:?}",
            self.survey.image_id, self.runtime, self.env, self.registries.home_files
        )
    }

    fn home_files(&self) -> Vec<(PathBuf, String)> {
        self.registries.home_files.clone()
    }
}

/// The image's own variables.
pub fn variables(dirs: &Dirs, operator: &Operator, image: &Image) -> Result<BTreeMap<String, String>, Error> {
    Ok(Kubernetes::new(dirs, operator, image)?.survey.env)
}

/// Without an image, only the connection can be tried.
pub(crate) fn examine(dirs: &Dirs, operator: &Operator) -> Vec<Probe> {
    let reach = |cluster: Cluster| {
        cluster.list("pods?limit=1").map_err(|refusal| refusal.into_error("list pods"))?;
        Ok(format!("the namespace {} at {}", cluster.namespace, cluster.address))
    };
    let try_pod = |id: &String| {
        let image = Image { id: id.clone(), env: Default::default(), runtime: operator.kubernetes.runtime.clone() };
        let workspace = crate::Workspace::Stacked { layers: &[], keep: None, copied_except: None };
        let site =
            Site { workspace, shown: &[], network: crate::Network::None, limits: Limits::new(&Default::default()) };
        let isolation = Kubernetes::new(dirs, operator, &image)?.open(&site)?.isolation();
        Ok(isolation
            .leak
            .iter()
            .fold(isolation.to_string(), |text, why| format!("{text}; the best verdict is review, because {why}")))
    };
    let cluster = Probe { name: "cluster", result: Cluster::connect(&operator.kubernetes).and_then(reach) };
    let pod = operator
        .kubernetes
        .image
        .iter()
        .filter(|_| cluster.result.is_ok())
        .map(|id| Probe { name: "pod", result: try_pod(id) });
    let pod: Vec<Probe> = pod.collect();
    [cluster].into_iter().chain(pod).collect()
}
