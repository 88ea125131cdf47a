//! Accepts connections, up to a limit that leaves enough file descriptors for checks.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use proofbox_service::Error;
use rustix::process::{Resource, getrlimit};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::Problem;

const MAX_CONNECTIONS: u64 = 4096;
const TIME_FOR_HEADERS: Duration = Duration::from_secs(30);
/// Sending a refusal also takes a file descriptor. Beyond this many refusals, a connection is just closed.
const MAX_REFUSALS: usize = 16;
const TIME_FOR_REFUSAL: Duration = Duration::from_secs(2);

pub(super) async fn serve(mut listener: TcpListener, app: Router) -> Result<(), Error> {
    let max = getrlimit(Resource::Nofile).current.map_or(MAX_CONNECTIONS, |files| (files / 2).min(MAX_CONNECTIONS));
    let [places, refusals] = [max as usize, MAX_REFUSALS].map(|count| Arc::new(Semaphore::new(count)));
    let refusal = Router::new().fallback(Problem::crowded(max));
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        let _ = stream.set_nodelay(true);
        let connection = |app: &Router, lasts: bool| {
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(TIME_FOR_HEADERS)
                .keep_alive(lasts)
                .serve_connection(TokioIo::new(stream), TowerToHyperService::new(app.clone()))
        };
        if let Ok(place) = Arc::clone(&places).try_acquire_owned() {
            let served = connection(&app, true);
            tokio::spawn(async move { drop((served.await, place)) });
        } else if let Ok(place) = Arc::clone(&refusals).try_acquire_owned() {
            let refused = tokio::time::timeout(TIME_FOR_REFUSAL, connection(&refusal, false));
            tokio::spawn(async move { drop((refused.await, place)) });
        }
    }
}
