//! Routes about the server and the caller.

use std::sync::atomic::Ordering;

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use proofbox_service::{Fault, Me, Scope};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Problem;
use crate::Authenticated;
use crate::http::state::Shared;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(health)).routes(routes!(metrics)).routes(routes!(me))
}

#[derive(Serialize, ToSchema)]
struct Health {
    version: &'static str,
}

/// Whether the server takes requests
#[utoipa::path(get, path = "/healthz", tag = "server", security(), responses((status = 200, description = "It does.", body = Health)))]
async fn health(State(server): State<Shared>) -> Result<Json<Health>, Problem> {
    if server.service.stopping.load(Ordering::SeqCst) {
        return Err(Fault::Stopping.because("proofbox is stopping").into());
    }
    Ok(Json(Health { version: env!("CARGO_PKG_VERSION") }))
}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "server",
    responses((status = 200, description = "Counts since the server started.", body = String, content_type = "text/plain")))]
async fn metrics(State(server): State<Shared>, auth: Authenticated) -> Result<impl IntoResponse, Problem> {
    auth.caller.needs(&[Scope::Read])?;
    Ok(([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], auth.ask(move |_| server.metrics.text(&server.service)).await?))
}

/// What this key may do
#[utoipa::path(get, path = "/v1/me", tag = "server", responses((status = 200, description = "The key and its repositories.", body = Me)))]
async fn me(auth: Authenticated) -> Json<Me> {
    Json(auth.caller.me())
}
