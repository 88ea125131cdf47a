//! The connection to Docker or Podman, and the images that sandboxes start from.

use std::collections::{BTreeMap, HashMap};
use std::future::Future;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bollard::models::SystemInfo;
use bollard::query_parameters::{BuildImageOptions, CreateImageOptions, ListContainersOptions, RemoveContainerOptions};
use futures_util::TryStreamExt;
use proofbox_report::text;
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use crate::layer::archive::Packer;
use crate::layer::items::{self, Item};
use crate::{Context, Error, Operator};

/// The label on every container and image that proofbox makes.
pub(super) const LABEL: &str = "proofbox";
/// Long, because uploads and commits take time in proportion to the files' size.
const TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Engine {
    pub(super) api: bollard::Docker,
    pub(super) info: Arc<SystemInfo>,
    pub(super) tasks: Arc<Runtime>,
    address: String,
}

/// What a repository's containers are made from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    pub id: String,
    /// The image's own variables, and the dev container's.
    pub env: BTreeMap<String, String>,
    /// `None` means the engine's default runtime.
    pub runtime: Option<String>,
}

pub struct Build {
    pub context: PathBuf,
    /// The Dockerfile's contents, since the file may lie outside the context.
    pub dockerfile: Vec<u8>,
    pub args: BTreeMap<String, String>,
    pub target: Option<String>,
}

pub(super) fn failed(what: &str) -> impl Fn(bollard::errors::Error) -> Error {
    move |cause| {
        Error::new(
            format!("the container engine cannot {what}: {}", in_words(&cause)),
            "run `proofbox doctor --mode docker`",
        )
    }
}

fn in_words(cause: &bollard::errors::Error) -> String {
    match cause {
        bollard::errors::Error::DockerResponseServerError { message, .. } => message.clone(),
        bollard::errors::Error::DockerStreamError { error } => error.clone(),
        other => other.to_string(),
    }
}

/// The address that `DOCKER_HOST` or the operator names, or else the first of the usual sockets that exists.
fn address(operator: &Operator) -> String {
    let named =
        std::env::var("DOCKER_HOST").ok().filter(|host| !host.is_empty()).or_else(|| operator.docker.host.clone());
    let own = std::env::var_os("XDG_RUNTIME_DIR")
        .map(PathBuf::from)
        .into_iter()
        .flat_map(|run| [run.join("docker.sock"), run.join("podman/podman.sock")]);
    let desktop = std::env::home_dir().map(|home| home.join(".docker/run/docker.sock"));
    let system = PathBuf::from("/var/run/docker.sock");
    let mut usual = own.chain(desktop).chain([system.clone(), "/run/podman/podman.sock".into()]);
    named.unwrap_or_else(|| format!("unix://{}", usual.find(|socket| socket.exists()).unwrap_or(system).display()))
}

impl Engine {
    pub fn connect(operator: &Operator) -> Result<Self, Error> {
        let address = address(operator);
        let tasks = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .doing("start a thread")?;
        let connect = async {
            let api = bollard::Docker::connect_with_host(&address)?
                .with_timeout(Duration::from_secs(20))
                .negotiate_version()
                .await?;
            Ok((api.info().await?, api.with_timeout(TIMEOUT)))
        };
        let (info, api) = tasks.block_on(connect).map_err(|cause| {
            let remedy = "start Docker, or `podman system service`, and name its socket in DOCKER_HOST; you need the right to use it";
            Error::new(format!("no container engine answers at {address}: {}", in_words(&cause)), remedy)
        })?;
        if info.memory_limit == Some(false) || info.pids_limit == Some(false) {
            let remedy = "give it the memory and pids cgroups; a rootless engine needs cgroup v2 with both delegated";
            return Err(Error::new(format!("the container engine at {address} cannot enforce limits"), remedy));
        }
        Ok(Self { api, info: Arc::new(info), tasks: Arc::new(tasks), address })
    }

    pub(super) fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.tasks.block_on(work)
    }

    fn runtimes(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.info.runtimes.iter().flat_map(HashMap::keys).map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    pub fn describe(&self) -> String {
        let version = self.info.server_version.as_deref().unwrap_or_default();
        format!("version {version} at {}, with the runtimes {}", self.address, self.runtimes().join(", "))
    }

    pub fn has(&self, image: &str) -> bool {
        self.wait(self.api.inspect_image(image)).is_ok()
    }

    /// Pulls the image if the engine lacks it.
    pub fn image(&self, name: &str, runtime: Option<String>, pulling: &dyn Fn()) -> Result<Image, Error> {
        if let Some(runtime) = runtime.as_deref().filter(|runtime| !self.runtimes().contains(runtime)) {
            let remedy = format!("register it with the engine, or use one of {}", self.runtimes().join(", "));
            return Err(Error::new(format!("the container engine has no runtime {runtime:?}"), remedy));
        }
        if name.is_empty()
            || !name.bytes().all(|c| c.is_ascii_alphanumeric() || b"._-/:@".contains(&c))
            || name.contains("..")
        {
            return Err(Error::new(format!("{name:?} is no name of an image"), "write it like python:3.13"));
        }
        if !self.has(name) {
            pulling();
            // Without a tag, the engine would pull every tag.
            let tag = (!name.rsplit('/').next().unwrap_or_default().contains([':', '@'])).then(|| "latest".to_owned());
            let options = CreateImageOptions { from_image: Some(name.into()), tag, ..Default::default() };
            self.wait(self.api.create_image(Some(options), None, None).try_for_each(|_| async { Ok(()) })).map_err(
                |cause| {
                    Error::new(
                        format!("cannot pull the image {name}: {}", in_words(&cause)),
                        "correct its name, or log in and pull it yourself",
                    )
                },
            )?;
        }
        let found = self.wait(self.api.inspect_image(name)).map_err(failed("find the image"))?;
        let env = found.config.and_then(|config| config.env).unwrap_or_default();
        let env = env.iter().filter_map(|pair| pair.split_once('=')).map(|(name, value)| (name.into(), value.into()));
        Ok(Image { id: found.id.unwrap_or_else(|| name.into()), env: env.collect(), runtime })
    }

    /// Builds an image unless there is one of this `key`, and returns its name.
    pub fn build(&self, key: &str, prepare: impl FnOnce() -> Result<Build, Error>) -> Result<String, Error> {
        const DOCKERFILE: &str = ".proofbox.Dockerfile";
        let name = format!("localhost/proofbox-devcontainer:{key}");
        if self.has(&name) {
            return Ok(name);
        }
        let Build { context, dockerfile, args, target } = prepare()?;
        let options = BuildImageOptions {
            dockerfile: DOCKERFILE.into(),
            t: Some(name.clone()),
            buildargs: Some(args.into_iter().collect()),
            target: target.unwrap_or_default(),
            rm: true,
            forcerm: true,
            ..Default::default()
        };
        let pack = |to: &mut dyn Write| {
            let mut packer = Packer::new(to);
            items::walk(&context, &mut |path, folder, node| {
                items::with_item(path, folder, node, |item: Item<'_>| packer.put(path, item))
            })?;
            packer.put_bytes(DOCKERFILE.as_ref(), 0o644, &dockerfile).and_then(|()| packer.finish()).map(drop)
        };
        let mut log = String::new();
        let built = self.sending(pack, |body| {
            self.api.build_image(options, None, Some(body)).try_for_each(|step| {
                log += step.stream.as_deref().unwrap_or_default();
                std::future::ready(Ok(()))
            })
        })?;
        built.map_err(|cause| {
            let message =
                format!("cannot build the dev container's Dockerfile: {}\n{}", in_words(&cause), text::tail(&log, 8));
            Error::new(message, "mend it on the base, or name an image with --image")
        })?;
        Ok(name)
    }

    /// Makes a request, and streams its body from `write`.
    pub(super) fn sending<T, F: Future<Output = Result<T, bollard::errors::Error>>>(
        &self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
        request: impl FnOnce(Body) -> F,
    ) -> Result<Result<T, bollard::errors::Error>, Error> {
        let (sender, mut pieces) = tokio::sync::mpsc::channel(4);
        let body = bollard::body_stream(futures_util::stream::poll_fn(move |context| pieces.poll_recv(context)));
        std::thread::scope(|scope| {
            let writing = scope.spawn(move || write(&mut io::BufWriter::with_capacity(1 << 18, Pieces(sender))));
            let answer = self.wait(request(body));
            match writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
                Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                    Err(cause).doing("send files to the container engine")
                }
                _ => Ok(answer),
            }
        })
    }

    /// Removes containers that never started. They are left behind when proofbox is killed between create and start.
    pub(super) fn sweep(&self) {
        let filters =
            [("label", LABEL), ("status", "created")].map(|(key, value)| (key.to_owned(), vec![value.to_owned()]));
        let options = ListContainersOptions { all: true, filters: Some(filters.into()), ..Default::default() };
        let long_ago =
            (SystemTime::now() - 2 * TIMEOUT).duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().cast_signed();
        let listed = self.wait(self.api.list_containers(Some(options))).unwrap_or_default();
        for id in listed.into_iter().filter(|one| one.created.is_some_and(|at| at < long_ago)).filter_map(|one| one.id)
        {
            remove(self, &id);
        }
    }

    /// Reads a small file from a container, if it exists.
    pub(super) fn download(&self, container: &str, path: &str) -> Option<Vec<u8>> {
        let options = bollard::query_parameters::DownloadFromContainerOptions { path: path.into() };
        let pieces: Vec<_> =
            self.wait(self.api.download_from_container(container, Some(options)).try_collect()).ok()?;
        let (archive, mut contents) = (pieces.concat(), Vec::new());
        tar::Archive::new(&archive[..]).entries().ok()?.next()?.ok()?.read_to_end(&mut contents).ok()?;
        Some(contents)
    }
}

type Body = http_body_util::Either<
    http_body_util::Full<bytes::Bytes>,
    http_body_util::StreamBody<
        std::pin::Pin<Box<dyn futures_util::Stream<Item = io::Result<hyper::body::Frame<bytes::Bytes>>> + Send>>,
    >,
>;

struct Pieces(tokio::sync::mpsc::Sender<bytes::Bytes>);

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(bytes.to_vec().into()).map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn remove(engine: &Engine, id: &str) {
    let options = RemoveContainerOptions { v: true, force: true, link: false };
    // The engine may already be removing the container; if so, this waits for it.
    for _ in 0..300 {
        if engine.wait(engine.api.remove_container(id, Some(options.clone()))).is_ok()
            || engine.wait(engine.api.inspect_container(id, None)).is_err()
        {
            return;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Commands run as a user who owns nothing in any image, so writes outside the layers fail instead of being lost. The
/// first process runs as yet another user, so that commands cannot kill it.
pub(crate) const UID: u32 = 60_000;
