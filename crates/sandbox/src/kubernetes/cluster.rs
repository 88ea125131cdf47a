//! The connection to the API server, in one namespace.

use std::future::Future;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::Request;
use kube::config::KubeConfigOptions;
use proofbox_net::client::backoff;
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::operator::KubernetesSettings;
use crate::{Context, Error};

const MAX_TRIES: u32 = 5;
pub(super) const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct Cluster {
    pub client: kube::Client,
    pub tasks: Arc<Runtime>,
    pub address: String,
    pub namespace: String,
}

/// Why a request to the API server failed.
pub(super) struct Refusal {
    /// The HTTP status, or 0 if the server did not answer.
    pub status: u16,
    pub words: String,
}

impl From<kube::Error> for Refusal {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self { status: status.code, words: status.message },
            other => {
                let causes = std::iter::successors(Some(&other as &dyn std::error::Error), |cause| cause.source());
                Self { status: 0, words: causes.last().map(ToString::to_string).unwrap_or_default() }
            }
        }
    }
}

impl Refusal {
    pub fn is_quota(&self) -> bool {
        self.words.contains("exceeded quota")
    }

    pub fn into_error(self, what: &str) -> Error {
        let remedy = match self.status {
            _ if self.words.contains("quota") => {
                "raise the namespace's quota, or lower the sizes under [kubernetes] in proofbox's config.toml"
            }
            401 => "log in to the cluster again",
            403 if self.words.contains(" cannot ") => "give proofbox's account the Role of deploy/sandboxes.yaml",
            0 | 429 | 500.. => "see whether `kubectl` reaches it, and try again",
            _ => "correct that in the namespace, or under [kubernetes] in proofbox's config.toml",
        };
        Error::new(format!("the cluster does not {what}: {}", self.words), remedy)
    }
}

/// Gives up on a server that does not answer.
pub(super) async fn with_timeout<T>(work: impl Future<Output = Result<T, kube::Error>>) -> Result<T, Refusal> {
    let silent = || Refusal { status: 0, words: "it does not answer".into() };
    Ok(tokio::time::timeout(TIMEOUT, work).await.map_err(|_| silent())??)
}

pub(super) fn request(method: &str, path: &str, body: Option<&Value>) -> Result<Request<Vec<u8>>, kube::Error> {
    let kind = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
    let request = Request::builder().method(method).uri(path).header("content-type", kind);
    request.body(body.map(|body| body.to_string().into()).unwrap_or_default()).map_err(kube::Error::HttpError)
}

impl Cluster {
    /// Connects with the usual kubeconfig, or else with the pod's service account.
    pub fn connect(settings: &KubernetesSettings) -> Result<Self, Error> {
        let tasks = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .doing("start a thread")?;
        let connect = async {
            let options = KubeConfigOptions { context: settings.context.clone(), ..KubeConfigOptions::default() };
            let mut config = match options.context {
                Some(_) => kube::Config::from_kubeconfig(&options).await.map_err(|cause| cause.to_string())?,
                None => kube::Config::infer().await.map_err(|cause| cause.to_string())?,
            };
            // A command may be silent for as long as its limit allows.
            (config.read_timeout, config.write_timeout, config.connect_timeout) =
                (None, None, Some(Duration::from_secs(10)));
            let (address, namespace) = (config.cluster_url.to_string(), config.default_namespace.clone());
            Ok::<_, String>((kube::Client::try_from(config).map_err(|cause| cause.to_string())?, address, namespace))
        };
        let (client, address, usual) = tasks.block_on(connect).map_err(|why| {
            Error::new(
                format!("there is no cluster to use: {why}"),
                "name a kubeconfig in KUBECONFIG, or run proofbox in a pod",
            )
        })?;
        Ok(Self { client, tasks: Arc::new(tasks), address, namespace: settings.namespace.clone().unwrap_or(usual) })
    }

    pub fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.tasks.block_on(work)
    }

    /// `rest` starts with the kind of object.
    pub fn path(&self, rest: &str) -> String {
        let group = match rest {
            _ if rest.starts_with("jobs") => "apis/batch",
            _ if rest.starts_with("networkpolicies") => "apis/networking.k8s.io",
            _ => "api",
        };
        format!("/{group}/v1/namespaces/{}/{rest}", self.namespace)
    }

    /// Sends a request, with retries. Any request is safe to repeat, because proofbox chooses the name of each object.
    pub fn ask(&self, method: &str, rest: &str, body: Option<&Value>) -> Result<Value, Refusal> {
        let mut tries = 0;
        loop {
            tries += 1;
            let once = async { self.client.request_text(request(method, &self.path(rest), body)?).await };
            match self.wait(with_timeout(once)) {
                Err(Refusal { status: 0 | 429 | 500.., .. }) if tries < MAX_TRIES => std::thread::sleep(backoff(tries)),
                // Concurrent requests can also conflict on a quota's count.
                Err(Refusal { status: 409, words }) if !words.contains("already exists") && tries < MAX_TRIES => {}
                Err(Refusal { status: 409, .. }) if method == "POST" && tries > 1 => {
                    let name = body.and_then(|body| body["metadata"]["name"].as_str()).unwrap_or_default();
                    return self.ask("GET", &format!("{rest}/{name}"), None);
                }
                answer => return answer.map(|text| serde_json::from_str(&text).unwrap_or_default()),
            }
        }
    }

    pub fn list(&self, rest: &str) -> Result<Vec<Value>, Refusal> {
        Ok(self.ask("GET", rest, None)?["items"].as_array().cloned().unwrap_or_default())
    }

    /// The latest state of a Job's pod, as soon as `is_enough` accepts it, or else after two seconds.
    pub fn watch_pod(&self, job: &str, is_enough: impl Fn(&Value) -> bool) -> Result<Option<Value>, Refusal> {
        let rest = format!("pods?labelSelector=job-name%3D{job}");
        let watch = async {
            let request = request("GET", &self.path(&format!("{rest}&watch=true&timeoutSeconds=2")), None)?;
            let (head, mut body) = self.client.send(request.map(Into::into)).await?.into_parts();
            if !head.status.is_success() {
                return Ok(None);
            }
            let (mut bytes, mut latest) = (Vec::new(), None);
            while let Some(frame) = body.frame().await {
                bytes.extend(frame?.into_data().unwrap_or_default());
                while let Some(end) = bytes.iter().position(|byte| *byte == b'\n') {
                    let mut event: Value =
                        serde_json::from_slice(&Vec::from_iter(bytes.drain(..=end))).unwrap_or_default();
                    latest = Some(event["object"].take()).filter(|pod| pod["kind"] == "Pod");
                    if latest.as_ref().is_some_and(&is_enough) {
                        return Ok(Some(latest));
                    }
                }
            }
            Ok(Some(latest))
        };
        // If the watch fails, a plain request gives a better error, and is retried.
        match self.wait(with_timeout(watch)) {
            Ok(Some(latest)) => Ok(latest),
            _ => {
                self.list(&rest).map(|mut pods| pods.pop()).inspect(|_| std::thread::sleep(Duration::from_millis(300)))
            }
        }
    }
}
