//! The back end that runs each sandbox as a Job's pod. The layers on this machine are authoritative. Each pod gets a
//! copy as a stream, and cannot request anything else.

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
use job::PodError;
use manifest::{Access, JobSpec, OWN, UID};
use pod::Pod;
use proofbox_report::{Isolation, Limit};
use survey::{NamespacePolicies, Survey};

use crate::container::files::{pack_folder, pack_view};
use crate::container::{InContainer, Shell, environment, is_online};
use crate::docker::Image;
use crate::doctor::probe::Probe;
use crate::host::Registries;
use crate::job::LAYERS;
use crate::kubernetes::job::with_tries;
use crate::layer::View;
use crate::layer::archive::Packer;
use crate::layer::items::Item;
use crate::live::Env;
use crate::operator::KubernetesSettings;
use crate::{Backend, Dirs, Error, Job, Limits, Live, OUT, Operator, Ran, SandboxSpec, mirror};

const DEFAULT_PARTS: usize = 4;

pub(crate) struct Kubernetes {
    cluster: Cluster,
    settings: KubernetesSettings,
    /// The image, named by digest if the cluster can pull it that way.
    image: String,
    runtime: Option<String>,
    namespace_policies: NamespacePolicies,
    survey: Survey,
    survey_file: PathBuf,
    registries: Registries,
    env: Env,
}

/// The path in a pod of a file from this machine. It differs because the pod's root is read-only.
fn in_pod(path: &Path) -> String {
    format!("{OWN}/host{}", path.display())
}

impl Kubernetes {
    pub fn new(dirs: &Dirs, operator: &Operator, image: &Image) -> Result<Self, Error> {
        let (cluster, settings) = (Cluster::connect(&operator.kubernetes)?, operator.kubernetes.clone());
        let namespace_policies = NamespacePolicies::of(
            &cluster.list("networkpolicies").map_err(|refusal| refusal.into_error("list NetworkPolicies"))?,
        );
        let closed = JobSpec {
            settings: &settings,
            image: &image.id,
            runtime: image.runtime.as_deref(),
            access: Access::Closed,
            closes_itself: false,
            needs_policy: !namespace_policies.closes,
            limits: Limits {
                memory: 256 << 20,
                is_memory_chosen: true,
                disk: 64 << 20,
                ..Limits::new(&Default::default())
            },
        };
        let (mut survey, survey_file) = Survey::of(dirs, &cluster, &closed)?;
        let opened =
            namespace_policies.opens.as_ref().map(|name| format!("the NetworkPolicy {name} lets closed pods out"));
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
            namespace_policies,
            survey,
            survey_file,
            registries,
        })
    }

    fn upload_files(&self, site: &SandboxSpec<'_>, to: &mut dyn Write) -> std::io::Result<()> {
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

    fn sandbox(&self, site: &SandboxSpec<'_>, is_unwanted: &dyn Fn() -> bool) -> Result<InContainer, PodError> {
        let online = is_online(site.network)?;
        let leak = self.survey.leak.as_ref().filter(|_| !online);
        let job_spec = JobSpec {
            settings: &self.settings,
            image: &self.image,
            runtime: self.runtime.as_deref(),
            access: if online { Access::Setup } else { Access::Closed },
            closes_itself: leak.is_some(),
            needs_policy: !self.namespace_policies.closes,
            limits: site.limits,
        };
        let pod = Pod::start(&self.cluster, &job_spec, is_unwanted)?;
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
        let furnished = shell.script("cd / && tar -xpf -", |to| self.upload_files(site, to), |_| Ok(()));
        let made = furnished.and_then(|()| InContainer::new(shell.clone(), self.env.clone(), isolation, site));
        made.map_err(|error| shell.container.loss().map_or(PodError::Final(error), PodError::Lost))
    }
}

impl Backend for Kubernetes {
    /// If a job's results were collected, its pod lasted to the end. Any other job may have failed because its pod was
    /// lost.
    fn run(&self, job: &Job<'_>, overdue: &dyn Fn(Duration) -> bool) -> Result<Ran, Error> {
        let mut was_killed = false;
        with_tries(|| {
            let sandbox = self.sandbox(&job.site, &|| overdue(Duration::ZERO))?;
            let ran = mirror::run(&sandbox, job, overdue);
            match (ran.as_ref().is_ok_and(|ran| ran.limit.is_none()), ran) {
                (false, _) if let Some(loss) = sandbox.loss() => Err(PodError::Lost(loss)),
                // Retries once, because a node that runs out of memory kills a pod just as the pod's own limit does.
                (false, _) if !was_killed && sandbox.ended() == Some(Some(Limit::Memory)) => {
                    was_killed = true;
                    Err(PodError::Lost(job::lost("ran out of memory")))
                }
                (_, ran) => Ok(ran?),
            }
        })
    }

    fn open(&self, site: &SandboxSpec<'_>) -> Result<Box<dyn Live>, Error> {
        Ok(Box::new(with_tries(|| self.sandbox(site, &|| false))?))
    }

    fn width(&self) -> Option<usize> {
        Some(self.settings.parts.map_or(DEFAULT_PARTS, Into::into))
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

/// Without a configured image, only the connection is tested.
pub(crate) fn examine(dirs: &Dirs, operator: &Operator) -> Vec<Probe> {
    let reach = |cluster: Cluster| {
        cluster.list("pods?limit=1").map_err(|refusal| refusal.into_error("list pods"))?;
        Ok(format!("the namespace {} at {}", cluster.namespace, cluster.address))
    };
    let try_pod = |id: &String| {
        let image = Image { id: id.clone(), env: Default::default(), runtime: operator.kubernetes.runtime.clone() };
        let workspace = crate::Workspace::Stacked { layers: &[], keep: None, copied_except: None };
        let site = SandboxSpec {
            workspace,
            shown: &[],
            watched: &[],
            alias: None,
            network: crate::Network::None,
            limits: Limits::new(&Default::default()),
        };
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
