//! Error responses in the format of RFC 9457.

use axum::Json;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use proofbox_service::{Error, Fault};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder};

const MEDIA_TYPE: &str = "application/problem+json";
const STATUSES: [(&str, &str); 12] = [
    ("400", "The request is malformed."),
    ("401", "There is no valid key."),
    ("403", "The key may not do this, or the request came from another site."),
    ("404", "It does not exist, or is not for this key."),
    ("409", "Things are not as the request needs them."),
    ("410", "The check was cancelled, or could not run."),
    ("413", "The body has more than 32 MiB."),
    ("415", "The body is not `application/json`."),
    ("422", "The request is well formed, but cannot be carried out as it is."),
    ("429", "The queue is full, or a quota is used up. `Retry-After` says for how long."),
    ("500", "The machine is at fault."),
    ("503", "The server is stopping, or has too many connections."),
];

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Problem {
    /// Always `about:blank`: the status says what kind of problem it is.
    #[serde(rename = "type")]
    kind: &'static str,
    title: &'static str,
    status: u16,
    /// The cause, and the remedy.
    detail: String,
    /// In seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_after: Option<u64>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self { kind: "about:blank", title, status: status.as_u16(), detail: detail.into(), retry_after: None }
    }

    pub fn malformed(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn crowded(connections: u64) -> Self {
        let detail = format!("the server has {connections} connections, and takes no more; close some, or try again");
        Self { retry_after: Some(1), ..Self::new(StatusCode::SERVICE_UNAVAILABLE, detail) }
    }
}

impl From<Error> for Problem {
    fn from(Error { fault, message }: Error) -> Self {
        let (status, retry_after) = match fault {
            Fault::Unauthenticated => (StatusCode::UNAUTHORIZED, None),
            Fault::Forbidden => (StatusCode::FORBIDDEN, None),
            Fault::Missing => (StatusCode::NOT_FOUND, None),
            Fault::Input => (StatusCode::UNPROCESSABLE_ENTITY, None),
            Fault::Conflict => (StatusCode::CONFLICT, None),
            Fault::Gone => (StatusCode::GONE, None),
            Fault::Busy(wait) => (StatusCode::TOO_MANY_REQUESTS, Some(wait.as_secs().max(1))),
            Fault::Stopping => (StatusCode::SERVICE_UNAVAILABLE, Some(1)),
            Fault::Machine => (StatusCode::INTERNAL_SERVER_ERROR, None),
        };
        Self { retry_after, ..Self::new(status, message) }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, [(CONTENT_TYPE, MEDIA_TYPE)], Json(&self)).into_response();
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then(|| (WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")));
        response
            .headers_mut()
            .extend(challenge.into_iter().chain(self.retry_after.map(|wait| (RETRY_AFTER, wait.into()))));
        response
    }
}

/// Adds the errors to every operation.
pub fn describe(document: &mut OpenApi) {
    let components = document.components.get_or_insert_default();
    for (status, meaning) in STATUSES {
        let content = Content::new(Some(Ref::from_schema_name("Problem")));
        let response = ResponseBuilder::new().description(meaning).content(MEDIA_TYPE, content).build();
        components.responses.insert(format!("Problem{status}"), response.into());
    }
    let items = document.paths.paths.values_mut();
    for operation in items.flat_map(|item| [&mut item.get, &mut item.post, &mut item.put, &mut item.delete]).flatten() {
        let has_body = operation.request_body.is_some();
        for (status, _) in STATUSES.iter().filter(|(status, _)| has_body || !["413", "415"].contains(status)) {
            let named = Ref::from_response_name(format!("Problem{status}"));
            operation.responses.responses.entry((*status).into()).or_insert(named.into());
        }
    }
}
