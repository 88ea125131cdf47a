//! One call of a tool: its arguments, its progress and its result.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use proofbox_service::{AuthorizedRequest, Error, Fault};
use rmcp::RoleServer;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, ProgressNotificationParam};
use rmcp::service::RequestContext;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::compact::Spill;
use crate::Authenticated;

/// Clients give up on a call that is silent for long.
const HEARTBEAT: Duration = Duration::from_secs(5);

pub(super) struct Call<'a> {
    pub auth: Authenticated,
    pub spill: &'a Spill,
    pub repository: Option<String>,
    /// The top of the worktree that the call is about, for a caller in the checkout.
    work_tree: Option<PathBuf>,
    arguments: JsonObject,
    context: &'a RequestContext<RoleServer>,
    notes: AtomicU32,
}

/// A result as text and as JSON. Each must be complete, because some clients read only one.
pub(super) fn answer(text: String, structured: Value) -> CallToolResult {
    let mut result = words(text);
    result.structured_content = Some(structured);
    result
}

pub(super) fn words(text: String) -> CallToolResult {
    CallToolResult::success(vec![ContentBlock::text(text)])
}

impl<'a> Call<'a> {
    pub fn new(
        auth: Authenticated,
        arguments: JsonObject,
        context: &'a RequestContext<RoleServer>,
        spill: &'a Spill,
    ) -> Result<Self, Error> {
        let mut call =
            Self { auth, spill, repository: None, work_tree: None, arguments, context, notes: AtomicU32::new(0) };
        call.repository = call.take("repository")?;
        Ok(call)
    }

    pub async fn choose_work_tree(&mut self, roots: Vec<PathBuf>) -> Result<(), Error> {
        let named: Option<PathBuf> = self.take("folder")?;
        self.work_tree = Some(self.auth.ask(move |caller| caller.work_in(named.as_deref(), &roots)).await?);
        Ok(())
    }

    /// Adds to a result which worktree it is about, since an agent may be in another than this server takes it to be.
    pub fn naming_work_tree(&self, mut result: CallToolResult) -> CallToolResult {
        let Some(folder) = self.work_tree.as_ref().map(|folder| folder.to_string_lossy()) else { return result };
        result.structured_content.iter_mut().for_each(|structured| structured["folder"] = folder.as_ref().into());
        let said = format!("This is about the worktree {folder}. If you work in another, give that as `folder`.");
        result.content.push(ContentBlock::text(said));
        result
    }

    /// Removes and returns an argument that only MCP has.
    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, Error> {
        serde_json::from_value(self.arguments.remove(name).unwrap_or_default())
            .map_err(|cause| Fault::Input.because(format!("`{name}` is not valid: {cause}")))
    }

    /// Parses the remaining arguments.
    pub fn arguments<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        crate::read(std::mem::take(&mut self.arguments))
            .map_err(|cause| Fault::Input.because(format!("the arguments are not valid: {cause}")))
    }

    pub async fn tell(&self, doing: &str) {
        if let Some(token) = self.context.meta.get_progress_token() {
            let count = self.notes.fetch_add(1, Ordering::Relaxed) + 1;
            let _ = self
                .context
                .peer
                .notify_progress(ProgressNotificationParam::new(token, count.into()).with_message(doing))
                .await;
        }
    }

    /// Awaits `work` while sending progress notifications. `None` if the client cancels first.
    pub async fn handle<T>(&self, work: impl Future<Output = T>, doing: impl Fn() -> String) -> Option<T> {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                done = &mut work => return Some(done),
                () = self.context.ct.cancelled() => return None,
                () = tokio::time::sleep(HEARTBEAT) => self.tell(&doing()).await,
            }
        }
    }

    /// `work` also gets the repository that the call names.
    pub async fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&AuthorizedRequest, Option<&str>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (repository, steps) = (self.repository.clone(), self.auth.caller.steps());
        let work = self.auth.ask(move |caller| work(caller, repository.as_deref()));
        self.handle(work, || steps.borrow().clone()).await.ok_or_else(cancelled)?
    }
}

pub(super) fn cancelled() -> Error {
    Fault::Gone.because("the call was cancelled")
}
