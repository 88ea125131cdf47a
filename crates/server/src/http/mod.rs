//! The HTTP server: the API, its OpenAPI document, the review page, and MCP.

mod boxes;
mod checks;
mod connections;
mod decisions;
pub(crate) mod extract;
mod guard;
mod metrics;
mod problem;
mod service;
pub(crate) mod state;
mod webhook;

use std::net::TcpListener;
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::middleware::from_fn_with_state;
use axum::response::Html;
use axum::routing::{get, post};
use axum::{Json, Router};
use problem::Problem;
use proofbox_sandbox::Context;
use proofbox_service::{ApiService, Error};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;

use crate::http::extract::MAX_BYTES;
use crate::http::state::{Server, Shared};

pub use metrics::Metrics;

#[derive(OpenApi)]
#[openapi(
    info(title = "proofbox", description = "Checks a change against its base in sandboxes. Only a person lands it."),
    security(("key" = [])),
    components(schemas(Problem)),
)]
struct Api;

fn api() -> (Router<Shared>, utoipa::openapi::OpenApi) {
    let routes = OpenApiRouter::with_openapi(Api::openapi());
    let (router, mut document) = routes
        .merge(checks::routes())
        .merge(decisions::routes())
        .merge(boxes::routes())
        .merge(service::routes())
        .split_for_parts();
    let key = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("key", key);
    problem::describe(&mut document);
    (router, document)
}

pub fn openapi() -> serde_json::Value {
    serde_json::json!(api().1)
}

fn app(server: &Shared) -> Router {
    let (api, document) = api();
    let policy = format!("{}; frame-ancestors 'none'", proofbox_page::policy(true));
    let page = ([(CONTENT_SECURITY_POLICY, policy)], Html(proofbox_page::served()));
    let mcp = Router::new().route_service("/mcp", crate::mcp::over_http(&server.service));
    api.route("/", get(page))
        .route("/openapi.json", get(Json(document)))
        .route("/webhook", post(webhook::take))
        .merge(mcp.layer(from_fn_with_state(Arc::clone(server), guard::needs_key)))
        .fallback(Problem::new(StatusCode::NOT_FOUND, "there is no such route; /openapi.json lists them"))
        .method_not_allowed_fallback(Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method"))
        .layer(DefaultBodyLimit::max(MAX_BYTES))
        .layer(from_fn_with_state(Arc::clone(server), guard::guard))
        .layer(from_fn_with_state(server.metrics.clone(), metrics::count))
        .with_state(Arc::clone(server))
}

/// Serves until a signal arrives.
pub fn serve(
    service: &Arc<ApiService>,
    listener: TcpListener,
    hosts: Vec<String>,
    metrics: Metrics,
) -> Result<(), Error> {
    let server = Arc::new(Server { service: Arc::clone(service), metrics, hosts });
    crate::run(service, async {
        let listener = listener
            .set_nonblocking(true)
            .and_then(|()| tokio::net::TcpListener::from_std(listener))
            .doing("listen")?;
        connections::serve(listener, app(&server)).await
    })
}
