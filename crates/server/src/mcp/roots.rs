//! Asks the client for the folders that it works in. Claude Code changes them when it enters a worktree, and sends no
//! notice of that, so they are asked for at every call.

// The protocol has deprecated roots, but clients have no other way to say where they are.
#![allow(deprecated)]

use std::path::PathBuf;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{CallToolRequestParams, InputRequest, InputRequiredResult, ListRootsRequest, ListRootsResult};
use rmcp::service::RequestContext;

const QUESTION: &str = "roots";
const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) enum Roots {
    Known(Vec<PathBuf>),
    /// Since protocol 2026-07-28, a server asks in the call's result, and the client repeats the call with its answer.
    Ask(InputRequiredResult),
}

pub(super) async fn of_client(request: &CallToolRequestParams, context: &RequestContext<RoleServer>) -> Roots {
    let listed: Option<ListRootsResult> = if context.client_capabilities().is_none_or(|client| client.roots.is_none()) {
        None
    } else if context.protocol_version().is_none_or(|version| version.has_initialize()) {
        tokio::time::timeout(TIMEOUT, context.peer.list_roots()).await.ok().and_then(Result::ok)
    } else if let Some(answers) = &request.input_responses {
        answers.get(QUESTION).and_then(|answer| serde_json::from_value(answer.clone()).ok())
    } else {
        let question = (QUESTION.into(), InputRequest::ListRoots(ListRootsRequest::default()));
        return Roots::Ask(InputRequiredResult::from_input_requests([question].into()));
    };
    let roots = listed.into_iter().flat_map(|listed| listed.roots);
    Roots::Known(roots.filter_map(|root| url::Url::parse(&root.uri).ok()?.to_file_path().ok()).collect())
}
