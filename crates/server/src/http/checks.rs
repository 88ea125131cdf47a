//! Routes for checks and decisions.

use std::convert::Infallible;

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, LOCATION};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{Html, IntoResponse, Response};
use futures_util::{StreamExt, stream};
use proofbox_judge::why_no_decision;
use proofbox_report::{Impact, Report};
use proofbox_service::{CheckPage, Error, Job, Search, Submission};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Problem;
use super::extract::{Idempotent, Params, Posted, Segments};
use crate::Authenticated;
use crate::follow::{CheckEvent, Follower, Until};
use crate::http::state::Shared;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(submit_check, list_checks))
        .routes(routes!(get_check))
        .routes(routes!(check_events))
        .routes(routes!(cancel_check))
        .routes(routes!(replay_check))
        .routes(routes!(get_evidence))
        .routes(routes!(export_check))
        .routes(routes!(get_queue))
        .routes(routes!(get_impact))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Submitting {
    /// Its name. It is needed only if the key holds for several that are served here.
    repository: Option<String>,
    /// Answer only when there is a report.
    wait: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Waiting {
    /// Answer only when there is a report.
    wait: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Following {
    #[param(inline)]
    until: Option<Until>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Code {
    /// Its name. It is needed only if the key holds for several that are served here.
    repository: Option<String>,
    /// A file or a folder, relative to the repository's root.
    path: String,
    /// One name that is defined there.
    symbol: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Repetition {
    /// Merge the change onto the target's tip first.
    on_tip: Option<bool>,
}

async fn check_status(auth: &Authenticated, id: &str, wait: Option<bool>) -> Result<Response, Problem> {
    let mut follower = Follower::new(auth, id, Until::Verdict).await?;
    loop {
        let (status, body) = match follower.next().await? {
            Some(CheckEvent::Report(report) | CheckEvent::Decision(report)) => {
                (StatusCode::OK, Json(report).into_response())
            }
            Some(CheckEvent::Progress(job)) if wait != Some(true) => (StatusCode::ACCEPTED, Json(job).into_response()),
            _ => continue,
        };
        return Ok((status, [(LOCATION, format!("/v1/checks/{id}"))], body).into_response());
    }
}

/// Check a change
///
/// Without `base`, the change is made on the target's tip. The check goes on if the caller leaves, and if the server is
/// restarted.
#[utoipa::path(post, path = "/v1/checks", tag = "checks", params(Submitting, Idempotent), request_body = Submission, responses(
    (status = 200, description = "Its report, whatever the verdict.", body = Report),
    (status = 202, description = "It waits or runs.", body = Job),
))]
async fn submit_check(
    auth: Authenticated,
    Params(params): Params<Submitting>,
    posted: Posted<Submission>,
) -> Result<Response, Problem> {
    let id = auth
        .ask(move |caller| caller.submit(params.repository.as_deref(), posted.body, posted.idempotency_key.as_ref()))
        .await?;
    check_status(&auth, &id, params.wait).await
}

/// List finished checks
#[utoipa::path(get, path = "/v1/checks", tag = "checks", params(Search), responses((status = 200, description = "One page.", body = CheckPage)))]
async fn list_checks(auth: Authenticated, Params(search): Params<Search>) -> Result<Json<CheckPage>, Problem> {
    Ok(Json(auth.ask(move |caller| caller.checks(&search)).await?))
}

/// List checks that run or wait
#[utoipa::path(get, path = "/v1/queue", tag = "checks", responses((status = 200, description = "Those that run come first.", body = Vec<Job>)))]
async fn get_queue(auth: Authenticated) -> Result<Json<Vec<Job>>, Problem> {
    Ok(Json(auth.ask(|caller| caller.pending()).await?))
}

/// Get a check
#[utoipa::path(get, path = "/v1/checks/{id}", tag = "checks", params(("id" = String, Path), Waiting), responses(
    (status = 200, description = "Its report, with a person's decision once there is one.", body = Report),
    (status = 202, description = "It waits or runs.", body = Job),
))]
async fn get_check(
    auth: Authenticated,
    Segments(id): Segments<String>,
    Params(params): Params<Waiting>,
) -> Result<Response, Problem> {
    check_status(&auth, &id, params.wait).await
}

fn event(news: Result<CheckEvent, Error>) -> Result<Event, Infallible> {
    let named = |name| Event::default().event(name);
    let event = match news {
        Ok(CheckEvent::Progress(job)) => named("progress").json_data(job),
        Ok(CheckEvent::Report(report)) => named("report").json_data(report),
        Ok(CheckEvent::Decision(report)) => named("decision").json_data(report),
        Ok(CheckEvent::DeadEnd(report)) => {
            let why = format!(
                "no decision will come on check {}: {}",
                report.id,
                why_no_decision(&report).unwrap_or_default()
            );
            named("problem").json_data(Problem::new(StatusCode::GONE, why))
        }
        Err(error) => named("problem").json_data(Problem::from(error)),
    };
    Ok(event.unwrap_or_default())
}

/// Follow a check
///
/// Server-sent events: `progress` with a Job, any number of times; `report` with the Report; with `until=decision`,
/// `decision` with the Report again. A `problem` ends the stream early, also when no decision will come.
/// Each event is complete in itself, so after a
/// break it is enough to connect again.
#[utoipa::path(get, path = "/v1/checks/{id}/events", tag = "checks", params(("id" = String, Path), Following),
    responses((status = 200, description = "The events.", content_type = "text/event-stream")))]
async fn check_events(
    auth: Authenticated,
    Segments(id): Segments<String>,
    Params(params): Params<Following>,
) -> Result<Response, Problem> {
    let mut follower = Follower::new(&auth, &id, params.until.unwrap_or_default()).await?;
    let first = follower.next().await?;
    let rest = stream::unfold(follower, async |mut follower| Some((follower.next().await.transpose()?, follower)));
    let events = Sse::new(stream::iter(first.map(Ok)).chain(rest).map(event)).keep_alive(KeepAlive::default());
    // The header keeps nginx from holding events back.
    Ok(([("x-accel-buffering", "no")], events).into_response())
}

/// Cancel a check
#[utoipa::path(post, path = "/v1/checks/{id}/cancel", tag = "checks", params(("id" = String, Path)),
    responses((status = 204, description = "Its sandboxes end. It has no report, unless that was being written just then.")))]
async fn cancel_check(auth: Authenticated, Segments(id): Segments<String>) -> Result<StatusCode, Problem> {
    auth.ask(move |caller| caller.cancel(&id)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Check the same change again
#[utoipa::path(post, path = "/v1/checks/{id}/replay", tag = "checks", params(("id" = String, Path), Waiting, Idempotent),
    request_body(content = Option<Repetition>), responses(
    (status = 200, description = "The new check's report.", body = Report),
    (status = 202, description = "The new check waits or runs.", body = Job),
))]
async fn replay_check(
    auth: Authenticated,
    Segments(id): Segments<String>,
    Params(params): Params<Waiting>,
    Posted { body, idempotency_key }: Posted<Repetition>,
) -> Result<Response, Problem> {
    let again = auth.ask(move |caller| caller.replay(&id, body.on_tip == Some(true), idempotency_key.as_ref())).await?;
    check_status(&auth, &again, params.wait).await
}

/// Get a check's diff, its policy or one of its logs
#[utoipa::path(get, path = "/v1/checks/{id}/evidence/{name}", tag = "checks",
    params(("id" = String, Path), ("name" = String, Path, description = "As the report's `evidence` has it.")),
    responses((status = 200, description = "The bytes whose digest the report gives.", content_type = "application/octet-stream")))]
async fn get_evidence(
    auth: Authenticated,
    Segments((id, name)): Segments<(String, String)>,
) -> Result<Response, Problem> {
    let bytes = auth.ask(move |caller| caller.evidence(&id, &name)).await?;
    Ok(([(CONTENT_TYPE, "application/octet-stream")], bytes).into_response())
}

/// Get a check as one signed HTML file
#[utoipa::path(get, path = "/v1/checks/{id}/export", tag = "checks", params(("id" = String, Path)),
    responses((status = 200, description = "The page, with all evidence.", body = String, content_type = "text/html")))]
async fn export_check(auth: Authenticated, Segments(id): Segments<String>) -> Result<Response, Problem> {
    let name = format!("attachment; filename=\"proofbox-{id}.html\"");
    Ok(([(CONTENT_DISPOSITION, name)], Html(auth.ask(move |caller| caller.export(&id)).await?)).into_response())
}

/// Find what uses some code, at the target's tip
#[utoipa::path(get, path = "/v1/impact", tag = "checks", params(Code),
    responses((status = 200, description = "Callers, importers, and the tests that reach it.", body = Impact)))]
async fn get_impact(auth: Authenticated, Params(code): Params<Code>) -> Result<Json<Impact>, Problem> {
    Ok(Json(
        auth.ask(move |caller| caller.impact(code.repository.as_deref(), &code.path, code.symbol.as_deref())).await?,
    ))
}
