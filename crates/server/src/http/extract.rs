//! Extractors for the parts of a request. They reject invalid input with a problem response that says why.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use proofbox_service::{AuthorizedRequest, Error, IdempotencyKey};
use proofbox_store::digest;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::Problem;
use crate::Authenticated;
use crate::http::state::Shared;

pub(crate) fn bearer(headers: &HeaderMap) -> Option<String> {
    let (scheme, key) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| key.into())
}

impl FromRequestParts<Shared> for Authenticated {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, server: &Shared) -> Result<Self, Problem> {
        Ok(Self::admit(&server.service, bearer(&parts.headers)).await?)
    }
}

pub struct Segments<T>(pub T);

impl<T: DeserializeOwned + Send> FromRequestParts<Shared> for Segments<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, server: &Shared) -> Result<Self, Problem> {
        let Path(segments) =
            Path::from_request_parts(parts, server).await.map_err(|wrong| Problem::malformed(wrong.body_text()))?;
        Ok(Self(segments))
    }
}

pub struct Params<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Shared> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Shared) -> Result<Self, Problem> {
        let Query(params) = Query::try_from_uri(&parts.uri).map_err(|wrong| Problem::malformed(wrong.body_text()))?;
        Ok(Self(params))
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RepositoryQuery {
    /// Its name. It is needed only if the key holds for several that are served here.
    pub repository: Option<String>,
}

/// Describes the header for OpenAPI. [`Posted`] reads it.
#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
pub struct Idempotent {
    /// Any text of yours. For a day, the same request with the same text gets the first answer and does nothing.
    #[param(rename = "Idempotency-Key", nullable = false, max_length = 255)]
    _token: Option<String>,
}

/// A JSON object. `null` or an empty body stands for an empty one.
pub struct Posted<T> {
    pub body: T,
    pub idempotency_key: Option<IdempotencyKey>,
}

impl<T: DeserializeOwned> FromRequest<Shared> for Posted<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, server: &Shared) -> Result<Self, Problem> {
        let (headers, uri) = (request.headers().clone(), request.uri().clone());
        let bytes = Bytes::from_request(request, server).await.map_err(|wrong| match wrong.status() {
            StatusCode::PAYLOAD_TOO_LARGE => {
                Problem::new(wrong.status(), "the body has more than 32 MiB; split the change")
            }
            _ => Problem::malformed(wrong.body_text()),
        })?;
        let kind = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
        if !bytes.is_empty() && !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
            return Err(Problem::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "send JSON, with `Content-Type: application/json`",
            ));
        }
        let bytes = proofbox_report::text::in_utf8(&bytes);
        let json = bytes.trim_ascii();
        let json = if matches!(json, b"" | b"null") { b"{}" } else { json };
        if !json.starts_with(b"{") {
            return Err(Problem::malformed("the body must be a JSON object"));
        }
        let body = serde_json::from_slice(json)
            .map_err(|cause| cause.to_string())
            .and_then(|fields| crate::read(crate::with_integers(fields)))
            .map_err(|cause| Problem::malformed(format!("the body is not valid: {cause}")))?;
        let token = headers.get("idempotency-key").filter(|token| !token.is_empty());
        if token.is_some_and(|token| token.len() > 255) {
            return Err(Problem::malformed("the Idempotency-Key has more than 255 bytes; shorten it"));
        }
        // `wait` does not change a request's identity, so only `repository` is kept from the query.
        let query: Vec<&str> =
            uri.query().unwrap_or_default().split('&').filter(|pair| pair.starts_with("repository=")).collect();
        let request = || digest::short(&(uri.path(), query, digest::of(json)));
        Ok(Self {
            body,
            idempotency_key: token
                .map(|token| IdempotencyKey { token: digest::of(token.as_bytes()), request: request() }),
        })
    }
}

impl<T: Send + 'static> Posted<T> {
    /// Runs `work`, unless the request repeats an earlier one with the same idempotency key.
    pub async fn once<R: Serialize + DeserializeOwned + Send + 'static>(
        self,
        auth: &Authenticated,
        work: impl FnOnce(&AuthorizedRequest, T) -> Result<R, Error> + Send + 'static,
    ) -> Result<axum::Json<R>, Problem> {
        let Self { body, idempotency_key } = self;
        Ok(axum::Json(auth.ask(move |caller| caller.once(idempotency_key.as_ref(), || work(caller, body))).await?))
    }
}

pub(crate) const MAX_BYTES: usize = 32 << 20;
