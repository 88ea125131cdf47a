//! Routes for commands, boxes and restricted Python. All need the scope `exec`.

use axum::Json;
use axum::http::StatusCode;
use proofbox_boxes::Drive;
use proofbox_probes::Driven;
use proofbox_service::{BoxFile, BoxView, Computation, Computed, Executed, Execution, FileWrite, NewBox};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Problem;
use super::extract::{Idempotent, Params, Posted, RepositoryQuery, Segments};
use crate::Authenticated;
use crate::http::state::Shared;

type Answer<T> = Result<Json<T>, Problem>;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(run_command))
        .routes(routes!(run_python))
        .routes(routes!(create_box, list_boxes))
        .routes(routes!(get_box, remove_box))
        .routes(routes!(exec_in_box))
        .routes(routes!(drive_box))
        .routes(routes!(fork_box))
        .routes(routes!(snapshot_box))
        .routes(routes!(reset_box))
        .routes(routes!(stop_box))
        .routes(routes!(get_box_diff))
        .routes(routes!(get_box_logs))
        .routes(routes!(read_box_file, write_box_file))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Fork {
    /// The new box's.
    name: String,
    /// By default, the files as they are now.
    snapshot: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SnapshotName {
    /// By default the next number for a new one, and the latest for a reset.
    snapshot: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct FilePlace {
    /// Its name. It is needed only if the key holds for several that are served here.
    repository: Option<String>,
    /// Relative to the repository's root, which is the default.
    path: Option<String>,
}

/// Run a command in a throwaway sandbox
///
/// It has the project, by default at the target's tip, and its dependencies. It is killed if the caller leaves.
#[utoipa::path(post, path = "/v1/runs", tag = "commands", params(RepositoryQuery, Idempotent), request_body = Execution,
    responses((status = 200, description = "How it ended, whatever its status.", body = Executed)))]
async fn run_command(
    auth: Authenticated,
    Params(place): Params<RepositoryQuery>,
    posted: Posted<Execution>,
) -> Answer<Executed> {
    posted.once(&auth, move |caller, execution| caller.run(place.repository.as_deref(), execution)).await
}

/// Run restricted Python
#[utoipa::path(post, path = "/v1/python", tag = "commands", params(Idempotent), request_body = Computation,
    responses((status = 200, description = "Its value, or its traceback.", body = Computed)))]
async fn run_python(auth: Authenticated, posted: Posted<Computation>) -> Answer<Computed> {
    posted.once(&auth, |caller, computation| caller.compute(computation)).await
}

/// Make a box
#[utoipa::path(post, path = "/v1/boxes", tag = "boxes", params(RepositoryQuery, Idempotent), request_body = NewBox,
    responses((status = 201, description = "The box.", body = BoxView)))]
async fn create_box(
    auth: Authenticated,
    Params(place): Params<RepositoryQuery>,
    posted: Posted<NewBox>,
) -> Result<(StatusCode, Json<BoxView>), Problem> {
    Ok((
        StatusCode::CREATED,
        posted.once(&auth, move |caller, new| caller.new_box(place.repository.as_deref(), new)).await?,
    ))
}

/// List a repository's boxes
#[utoipa::path(get, path = "/v1/boxes", tag = "boxes", params(RepositoryQuery), responses((status = 200, description = "All of them.", body = Vec<BoxView>)))]
async fn list_boxes(auth: Authenticated, Params(place): Params<RepositoryQuery>) -> Answer<Vec<BoxView>> {
    Ok(Json(auth.ask(move |caller| caller.boxes(place.repository.as_deref())).await?))
}

/// Get a box
#[utoipa::path(get, path = "/v1/boxes/{name}", tag = "boxes", params(("name" = String, Path), RepositoryQuery),
    responses((status = 200, description = "The box.", body = BoxView)))]
async fn get_box(
    auth: Authenticated,
    Segments(name): Segments<String>,
    Params(place): Params<RepositoryQuery>,
) -> Answer<BoxView> {
    Ok(Json(auth.ask(move |caller| caller.one_box(place.repository.as_deref(), &name)).await?))
}

/// Remove a box, with its files and processes
#[utoipa::path(delete, path = "/v1/boxes/{name}", tag = "boxes", params(("name" = String, Path), RepositoryQuery),
    responses((status = 204, description = "It is gone.")))]
async fn remove_box(
    auth: Authenticated,
    Segments(name): Segments<String>,
    Params(place): Params<RepositoryQuery>,
) -> Result<StatusCode, Problem> {
    auth.ask(move |caller| caller.remove_box(place.repository.as_deref(), &name)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Run a command in a box
#[utoipa::path(post, path = "/v1/boxes/{name}/exec", tag = "boxes", params(("name" = String, Path), RepositoryQuery, Idempotent),
    request_body = Execution, responses((status = 200, description = "How it ended, whatever its status.", body = Executed)))]
async fn exec_in_box(
    auth: Authenticated,
    Segments(name): Segments<String>,
    Params(place): Params<RepositoryQuery>,
    posted: Posted<Execution>,
) -> Answer<Executed> {
    posted.once(&auth, move |caller, execution| caller.exec(place.repository.as_deref(), &name, execution)).await
}

/// Use the program in a box: a browser, a terminal, a desktop
///
/// The first call starts the services of the box's `proofbox.toml`. What a call opens stays open for the next.
#[utoipa::path(post, path = "/v1/boxes/{name}/drive", tag = "boxes", params(("name" = String, Path), RepositoryQuery, Idempotent),
    request_body = Drive, responses((status = 200, description = "How each step went, and a picture.", body = Driven)))]
async fn drive_box(
    auth: Authenticated,
    Segments(name): Segments<String>,
    Params(place): Params<RepositoryQuery>,
    posted: Posted<Drive>,
) -> Answer<Driven> {
    posted.once(&auth, move |caller, drive| caller.drive_box(place.repository.as_deref(), &name, drive)).await
}

/// Make a new box with this one's files
#[utoipa::path(post, path = "/v1/boxes/{name}/fork", tag = "boxes", params(("name" = String, Path), RepositoryQuery, Idempotent),
    request_body = Fork, responses((status = 201, description = "The new box.", body = BoxView)))]
async fn fork_box(
    auth: Authenticated,
    Segments(name): Segments<String>,
    Params(place): Params<RepositoryQuery>,
    posted: Posted<Fork>,
) -> Result<(StatusCode, Json<BoxView>), Problem> {
    let fork = posted.once(&auth, move |caller, fork| {
        caller.fork_box(place.repository.as_deref(), &name, &fork.name, fork.snapshot.as_deref())
    });
    Ok((StatusCode::CREATED, fork.await?))
}

/// Keep a box's files as they are now
#[utoipa::path(post, path = "/v1/boxes/{name}/snapshot", tag = "boxes", params(("name" = String, Path), RepositoryQuery, Idempotent),
    request_body(content = Option<SnapshotName>), responses((status = 200, description = "The box. The new snapshot is its last.", body = BoxView)))]
async fn snapshot_box(
    auth: Authenticated,
    Segments(name): Segments<String>,
    Params(place): Params<RepositoryQuery>,
    posted: Posted<SnapshotName>,
) -> Answer<BoxView> {
    posted
        .once(&auth, move |caller, new| {
            caller.snapshot_box(place.repository.as_deref(), &name, new.snapshot.as_deref())
        })
        .await
}

/// Take a box back to a snapshot
#[utoipa::path(post, path = "/v1/boxes/{name}/reset", tag = "boxes", params(("name" = String, Path), RepositoryQuery, Idempotent),
    request_body(content = Option<SnapshotName>), responses((status = 200, description = "The box. Its processes have ended.", body = BoxView)))]
async fn reset_box(
    auth: Authenticated,
    Segments(name): Segments<String>,
    Params(place): Params<RepositoryQuery>,
    posted: Posted<SnapshotName>,
) -> Answer<BoxView> {
    posted
        .once(&auth, move |caller, to| caller.reset_box(place.repository.as_deref(), &name, to.snapshot.as_deref()))
        .await
}

/// End a box's processes, and keep its files
#[utoipa::path(post, path = "/v1/boxes/{name}/stop", tag = "boxes", params(("name" = String, Path), RepositoryQuery),
    responses((status = 200, description = "The box.", body = BoxView)))]
async fn stop_box(
    auth: Authenticated,
    Segments(name): Segments<String>,
    Params(place): Params<RepositoryQuery>,
) -> Answer<BoxView> {
    Ok(Json(auth.ask(move |caller| caller.stop_box(place.repository.as_deref(), &name)).await?))
}

/// Get what a box has changed
#[utoipa::path(get, path = "/v1/boxes/{name}/diff", tag = "boxes", params(("name" = String, Path), RepositoryQuery),
    responses((status = 200, description = "A patch.", content_type = "application/octet-stream")))]
async fn get_box_diff(
    auth: Authenticated,
    Segments(name): Segments<String>,
    Params(place): Params<RepositoryQuery>,
) -> Result<Vec<u8>, Problem> {
    Ok(auth.ask(move |caller| caller.box_diff(place.repository.as_deref(), &name)).await?)
}

/// Get the output of a box's detached commands
#[utoipa::path(get, path = "/v1/boxes/{name}/logs", tag = "boxes", params(("name" = String, Path), RepositoryQuery),
    responses((status = 200, description = "The log.", content_type = "application/octet-stream")))]
async fn get_box_logs(
    auth: Authenticated,
    Segments(name): Segments<String>,
    Params(place): Params<RepositoryQuery>,
) -> Result<Vec<u8>, Problem> {
    Ok(auth.ask(move |caller| caller.box_log(place.repository.as_deref(), &name)).await?)
}

/// Read a file or list a folder of a box, without starting it
#[utoipa::path(get, path = "/v1/boxes/{name}/files", tag = "boxes", params(("name" = String, Path), FilePlace),
    responses((status = 200, description = "What is there. A file may have up to 16 MiB.", body = BoxFile)))]
async fn read_box_file(
    auth: Authenticated,
    Segments(name): Segments<String>,
    Params(file): Params<FilePlace>,
) -> Answer<BoxFile> {
    let path = file.path.unwrap_or_default();
    Ok(Json(auth.ask(move |caller| caller.read_file(file.repository.as_deref(), &name, &path)).await?))
}

/// Write or edit a file of a box
#[utoipa::path(post, path = "/v1/boxes/{name}/files", tag = "boxes", params(("name" = String, Path), RepositoryQuery, Idempotent),
    request_body = FileWrite, responses((status = 204, description = "It is written.")))]
async fn write_box_file(
    auth: Authenticated,
    Segments(name): Segments<String>,
    Params(place): Params<RepositoryQuery>,
    posted: Posted<FileWrite>,
) -> Result<StatusCode, Problem> {
    let Json(()) =
        posted.once(&auth, move |caller, file| caller.write_file(place.repository.as_deref(), &name, file)).await?;
    Ok(StatusCode::NO_CONTENT)
}
