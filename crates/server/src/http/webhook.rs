//! The route that GitHub and Gitea call. Its caller has no key, but signs what it sends.

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};

use super::Problem;
use crate::http::state::Shared;

pub async fn take(
    State(server): State<Shared>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<(StatusCode, String), Problem> {
    let signature =
        headers.get("x-hub-signature-256").and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned();
    Ok((StatusCode::ACCEPTED, crate::blocking(move || server.service.take_webhook(&signature, &body)).await?))
}
