//! What the server counts, for Prometheus.

use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use prometheus::{Histogram, HistogramOpts, IntCounterVec, IntGaugeVec, Opts, Registry, TextEncoder};
use proofbox_report::{Report, Verdict};
use proofbox_service::{ApiService, Error, Fault};

const SECONDS: [f64; 10] = [0.1, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 180.0, 600.0, 1800.0];

#[derive(Clone)]
pub struct Metrics {
    registry: Registry,
    checks: IntCounterVec,
    seconds: Histogram,
    queue: IntGaugeVec,
    requests: IntCounterVec,
}

fn failed(cause: prometheus::Error) -> Error {
    Fault::Machine.because(format!("cannot keep metrics: {cause}"))
}

impl Metrics {
    pub fn new() -> Result<Self, Error> {
        let make = || {
            let metrics = Self {
                registry: Registry::new(),
                checks: IntCounterVec::new(Opts::new("proofbox_checks_total", "Finished checks"), &["verdict"])?,
                seconds: Histogram::with_opts(
                    HistogramOpts::new("proofbox_check_seconds", "How long checks ran").buckets(SECONDS.into()),
                )?,
                queue: IntGaugeVec::new(Opts::new("proofbox_queue_checks", "Checks that wait or run"), &["state"])?,
                requests: IntCounterVec::new(
                    Opts::new("proofbox_http_requests_total", "Answered requests"),
                    &["route", "status"],
                )?,
            };
            metrics.registry.register(Box::new(metrics.checks.clone()))?;
            metrics.registry.register(Box::new(metrics.seconds.clone()))?;
            metrics.registry.register(Box::new(metrics.queue.clone()))?;
            metrics.registry.register(Box::new(metrics.requests.clone()))?;
            for verdict in [Verdict::Pass, Verdict::Fail, Verdict::Review, Verdict::Inconclusive] {
                metrics.checks.with_label_values(&[verdict.to_string()]);
            }
            Ok(metrics)
        };
        make().map_err(failed)
    }

    pub fn add(&self, report: &Report) {
        self.checks.with_label_values(&[report.verdict.to_string()]).inc();
        self.seconds.observe(report.ms as f64 / 1000.0);
    }

    pub(super) fn text(&self, service: &ApiService) -> Result<String, Error> {
        let (waiting, running) = service.load();
        self.queue.with_label_values(&["queued"]).set(waiting as i64);
        self.queue.with_label_values(&["running"]).set(running as i64);
        TextEncoder::new().encode_to_string(&self.registry.gather()).map_err(failed)
    }
}

pub(super) async fn count(State(metrics): State<Metrics>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let response = next.run(request).await;
    metrics.requests.with_label_values(&[route.as_str(), response.status().as_str()]).inc();
    response
}
