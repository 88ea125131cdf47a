//! The tools for checks, reports, evidence and impact.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proofbox_judge::{brief, decision_in_words};
use proofbox_report::Evidence;
use proofbox_report::text::one_line;
use proofbox_service::{Error, Job, Search, Submission};
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Deserialize;
use serde_json::{Map, json};
use tokio::time::Instant;
use utoipa::ToSchema;

use super::call::{Call, answer, cancelled, words};
use super::compact::{self, Window};
use crate::follow::{CheckEvent, Follower, Until};

#[derive(Deserialize, ToSchema)]
pub(super) struct Patience {
    /// Return after this long even if it has not finished; it goes on, and `report` has the result.
    pub wait_seconds: Option<u32>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReportArguments {
    /// Without one, the latest checks are listed.
    id: Option<String>,
    /// Wait up to this long for what `until` names. By default, do not wait.
    wait_seconds: Option<u32>,
    until: Option<Until>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct EvidenceArguments {
    /// A check's id, or the id of a command's output.
    id: String,
    /// `diff`, `policy`, `report` for the whole report, or a log's name. Without it, the logs are listed with their commands.
    name: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ImpactArguments {
    /// A source file or a folder, relative to the repository's root.
    path: String,
    /// One function, class or method that is defined there.
    symbol: Option<String>,
}

pub(super) fn window(call: &mut Call<'_>) -> Result<Window, Error> {
    Ok(Window { offset: call.take("offset")?, limit: call.take("limit")?, search: call.take("search")? })
}

fn doing(job: &Job) -> String {
    job.steps.last().cloned().unwrap_or_else(|| format!("{:?}", job.state).to_lowercase())
}

/// Waits for a check, and returns its latest state. `None` if the client cancels.
async fn follow(
    call: &Call<'_>,
    id: &str,
    until: Until,
    seconds: Option<u32>,
) -> Result<Option<CallToolResult>, Error> {
    let end = Instant::now() + Duration::from_secs(seconds.unwrap_or(u32::MAX).min(30 * 24 * 3600).into());
    let mut follower = Follower::new(&call.auth, id, until).await?;
    let (mut latest, mut warnings) = (follower.next().await?, Vec::new());
    loop {
        let step = match &latest {
            Some(CheckEvent::Progress(job)) => {
                warnings.clone_from(&job.warnings);
                doing(job)
            }
            Some(CheckEvent::Report(report)) if until == Until::Decision && report.decision.is_none() => {
                if report.approval.is_some() { "waiting in the merge queue" } else { "waiting for a person" }.into()
            }
            _ => break,
        };
        call.tell(&step).await;
        match call.handle(tokio::time::timeout_at(end, follower.next()), || step.clone()).await {
            None => return Ok(None),
            Some(Ok(news)) => latest = news?,
            Some(Err(_)) => break,
        }
    }
    Ok(latest.map(|news| match news {
        CheckEvent::Progress(job) => answer(
            format!("Check {id} has no verdict yet ({}). Call `report` with this id and `wait_seconds`.", doing(&job)),
            json!({"id": id, "state": job.state, "doing": doing(&job), "warnings": warnings}),
        ),
        CheckEvent::Report(report) | CheckEvent::Decision(report) | CheckEvent::DeadEnd(report) => {
            let mut structured = compact::report(&report);
            if !warnings.is_empty() {
                structured["warnings"] = json!(warnings);
            }
            answer(warnings.iter().fold(brief(&report), |text, warning| format!("{text}\nNote: {warning}")), structured)
        }
    }))
}

pub(super) async fn check(mut call: Call<'_>) -> Result<CallToolResult, Error> {
    let (timeout, change) = (Patience { wait_seconds: call.take("wait_seconds")? }, call.arguments::<Submission>()?);
    // `call.ask` could be cancelled before it returns the id, which is needed to cancel the check.
    let (repository, is_of_box) = (call.repository.clone(), change.in_box.is_some());
    let id = call.auth.ask(move |caller| caller.submit(repository.as_deref(), change, None)).await?;
    if let Some(result) = follow(&call, &id, Until::Verdict, timeout.wait_seconds).await? {
        return Ok(if is_of_box { result } else { call.naming_work_tree(result) });
    }
    call.auth.ask(move |caller| caller.cancel(&id)).await.and(Err(cancelled()))
}

pub(super) async fn report(mut call: Call<'_>) -> Result<CallToolResult, Error> {
    let ReportArguments { id, wait_seconds, until } = call.arguments()?;
    if let Some(id) = id {
        return follow(&call, &id, until.unwrap_or_default(), wait_seconds.or(Some(0))).await?.ok_or_else(cancelled);
    }
    let (pending, page) = call
        .ask(|caller, repository| {
            let search = Search { repository: repository.map(Into::into), limit: Some(10), ..Search::default() };
            Ok((caller.pending()?, caller.checks(&search)?))
        })
        .await?;
    let running = pending.iter().take(10).map(|job| format!("{} {}: {}", job.id, job.source, doing(job)));
    let done = page.items.iter().map(|check| {
        let (title, decided) =
            (check.title.as_ref().unwrap_or(&check.source), check.decision.as_ref().map(decision_in_words));
        format!("{} {} {title}: {}. {}", check.id, check.verdict, check.summary, decided.unwrap_or_default())
    });
    let lines: Vec<String> = running.chain(done).collect();
    Ok(words(if lines.is_empty() { "There are no checks yet.".into() } else { lines.join("\n") }))
}

fn described(Evidence { name, suite, command, status, .. }: &Evidence) -> String {
    let suite = suite.iter().map(|suite| format!("suite {suite}"));
    let command = command.iter().map(|command| format!("`{}`", one_line(command)));
    let facts: Vec<String> = suite.chain(command).chain(status.map(|status| format!("exit status {status}"))).collect();
    if facts.is_empty() { name.clone() } else { format!("{name} ({})", facts.join(", ")) }
}

pub(super) async fn evidence(mut call: Call<'_>) -> Result<CallToolResult, Error> {
    let (window, EvidenceArguments { id, name }) = (window(&mut call)?, call.arguments()?);
    if let Some(output) = call.spill.get(&call.auth.caller, &id) {
        return Ok(words(window.of(&output?)));
    }
    if let Some(name) = name.clone().filter(|name| name.ends_with(".png")) {
        let png = call.ask(move |caller, _| caller.evidence(&id, &name)).await?;
        return Ok(CallToolResult::success(vec![ContentBlock::image(STANDARD.encode(png), "image/png")]));
    }
    let text = call.ask(move |caller, _| match name.as_deref() {
        Some("report") => Ok(format!("{:#}", json!(caller.report(&id)?))),
        Some(name) => Ok(String::from_utf8_lossy(&caller.evidence(&id, name)?).into_owned()),
        None => Ok(caller
            .report(&id)?
            .evidence
            .iter()
            .fold("Give one of these as `name`:\nreport".into(), |all, one| format!("{all}\n{}", described(one)))),
    });
    Ok(words(window.of(&text.await?)))
}

pub(super) async fn impact(mut call: Call<'_>) -> Result<CallToolResult, Error> {
    let ImpactArguments { path, symbol } = call.arguments()?;
    let impact = call.ask(move |caller, repository| caller.impact(repository, &path, symbol.as_deref())).await?;
    let place = |place: &proofbox_report::Place| {
        format!("{}:{} {}", place.path, place.line, place.name.as_deref().unwrap_or_default())
    };
    let places = |places: &[proofbox_report::Place]| {
        places.iter().map(|one| place(one).trim_end().to_owned()).collect::<Vec<_>>()
    };
    let symbols = impact.symbols.iter().map(
        |one| json!({"name": one.name, "at": format!("{}:{}", one.path, one.line), "callers": places(&one.callers)}),
    );
    let mut value = json!({
        "symbols": symbols.collect::<Vec<_>>(), "importers": impact.importers, "tests": places(&impact.tests), "truncated": impact.truncated,
    });
    let mut omitted = Map::new();
    compact::shorten(&mut value, "", &mut omitted);
    if !omitted.is_empty() {
        value["omitted"] = omitted.into();
    }
    Ok(call.naming_work_tree(CallToolResult::structured(value)))
}
