//! Routes for deciding on checks, and for the merge queue.

use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use proofbox_page::Playback;
use proofbox_report::{Kind, Report};
use proofbox_service::{AuthorizedRequest, CheckSummary, Review, ReviewState};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Problem;
use super::extract::{Idempotent, Params, Posted, Segments};
use crate::Authenticated;
use crate::http::state::Shared;

/// Another process may be working on the merge queue, so its outcome is polled.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(approve_check))
        .routes(routes!(withdraw_check))
        .routes(routes!(reject_check))
        .routes(routes!(get_merge_queue))
        .routes(routes!(get_review))
        .routes(routes!(get_review_state))
        .routes(routes!(get_playback))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Approving {
    /// With `false`, answer as soon as it is queued.
    #[param(default = true)]
    wait: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Approval {
    /// For a `review`: the kind of each finding whose effect is `review`.
    accept: Option<Vec<Kind>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rejection {
    /// What the proposer should do differently.
    why: String,
}

/// Land a checked change
///
/// It needs the scope `approve`, and a key that had no hand in the change. The change joins the merge queue, and stays
/// there if the caller leaves. If it is taken out, the answer is 409, with the cause.
#[utoipa::path(post, path = "/v1/checks/{id}/approve", tag = "decisions", params(("id" = String, Path), Approving, Idempotent),
    request_body(content = Option<Approval>), responses(
    (status = 200, description = "It has landed. The report has the decision.", body = Report),
    (status = 202, description = "It was queued.", body = Report),
))]
async fn approve_check(
    auth: Authenticated,
    Segments(id): Segments<String>,
    Params(params): Params<Approving>,
    posted: Posted<Approval>,
) -> Result<(StatusCode, Json<Report>), Problem> {
    let approve = move |caller: &_, approval: Approval| {
        AuthorizedRequest::approve(caller, &id, approval.accept.unwrap_or_default())
    };
    let queued: Json<Report> = posted.once(&auth, approve).await?;
    while params.wait != Some(false) {
        let id = queued.id.clone();
        match auth.ask(move |caller| caller.landed(&id)).await? {
            Some(report) => return Ok((StatusCode::OK, Json(report))),
            None => tokio::time::sleep(POLL_INTERVAL).await,
        }
    }
    Ok((StatusCode::ACCEPTED, queued))
}

/// Take an approved change out of the merge queue
#[utoipa::path(post, path = "/v1/checks/{id}/withdraw", tag = "decisions", params(("id" = String, Path)),
    responses((status = 200, description = "Its report. It can be approved again.", body = Report)))]
async fn withdraw_check(auth: Authenticated, Segments(id): Segments<String>) -> Result<Json<Report>, Problem> {
    Ok(Json(auth.ask(move |caller| caller.withdraw(&id)).await?))
}

/// Turn a checked change down
#[utoipa::path(post, path = "/v1/checks/{id}/reject", tag = "decisions", params(("id" = String, Path), Idempotent),
    request_body = Rejection, responses((status = 200, description = "The report, with the decision.", body = Report)))]
async fn reject_check(
    auth: Authenticated,
    Segments(id): Segments<String>,
    posted: Posted<Rejection>,
) -> Result<Json<Report>, Problem> {
    posted.once(&auth, move |caller, rejection| caller.reject(&id, &rejection.why)).await
}

/// List the approved changes that wait to land
#[utoipa::path(get, path = "/v1/merge-queue", tag = "decisions",
    responses((status = 200, description = "In the order in which they land.", body = Vec<CheckSummary>)))]
async fn get_merge_queue(auth: Authenticated) -> Result<Json<Vec<CheckSummary>>, Problem> {
    Ok(Json(auth.ask(|caller| caller.merge_queue()).await?))
}

/// Get what the review page shows of a check
#[utoipa::path(get, path = "/v1/checks/{id}/review", tag = "decisions", params(("id" = String, Path)),
    responses((status = 200, description = "The report, the coloured diff, and whether this key can land it.", body = Review)))]
async fn get_review(auth: Authenticated, Segments(id): Segments<String>) -> Result<Json<Review>, Problem> {
    Ok(Json(auth.ask(move |caller| caller.review(&id)).await?))
}

/// Get whether a check can land, waits to land or was decided
#[utoipa::path(get, path = "/v1/checks/{id}/state", tag = "decisions", params(("id" = String, Path)),
    responses((status = 200, description = "The parts of its review that change.", body = ReviewState)))]
async fn get_review_state(auth: Authenticated, Segments(id): Segments<String>) -> Result<Json<ReviewState>, Problem> {
    Ok(Json(auth.ask(move |caller| caller.review_state(&id)).await?))
}

/// Get a recording of a terminal, screen by screen
#[utoipa::path(get, path = "/v1/checks/{id}/playback/{name}", tag = "decisions",
    params(("id" = String, Path), ("name" = String, Path, description = "As the report's `evidence` has it.")),
    responses((status = 200, description = "What the review page plays.", body = Playback)))]
async fn get_playback(
    auth: Authenticated,
    Segments((id, name)): Segments<(String, String)>,
) -> Result<Json<Playback>, Problem> {
    Ok(Json(auth.ask(move |caller| caller.playback(&id, &name)).await?))
}
