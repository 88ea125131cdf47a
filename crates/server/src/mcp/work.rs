//! The tools for commands, boxes and their files.

use proofbox_service::{AuthorizedRequest, BoxFile, BoxView, Error, Execution, Fault, FileWrite, NewBox};
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Deserialize;
use serde_json::{Map, json};
use utoipa::ToSchema;

use super::call::{Call, answer, words};
use super::checks::window;
use super::compact;

#[derive(Deserialize, ToSchema)]
pub(super) struct MaybeInBox {
    /// Run it in this box, which keeps its files and processes.
    #[serde(rename = "box")]
    name: Option<String>,
}

#[derive(Deserialize, ToSchema)]
pub(super) struct InBox {
    /// The box's name.
    #[serde(rename = "box")]
    name: String,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Action {
    New,
    List,
    Fork,
    Snapshot,
    Reset,
    Diff,
    Logs,
    Stop,
    Remove,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BoxArguments {
    action: Action,
    /// The box's name, for all but `list`: small letters, digits, `-`, `_` and `.`.
    name: Option<String>,
    /// For `fork`: the new box's name.
    to: Option<String>,
    /// For `snapshot`, `reset` and `fork`: a snapshot's name. `start` is how the box began.
    snapshot: Option<String>,
    /// For `new`: the commit to start from.
    base: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FileArguments {
    /// Relative to the repository's root, which is the default.
    path: Option<String>,
}

fn needed(name: &str, value: Option<String>) -> Result<String, Error> {
    value.ok_or_else(|| Fault::Input.because(format!("this needs `{name}`")))
}

fn box_of(call: &mut Call<'_>) -> Result<InBox, Error> {
    Ok(InBox { name: needed("box", call.take("box")?)? })
}

pub(super) async fn run(mut call: Call<'_>) -> Result<CallToolResult, Error> {
    let (place, mut execution) = (MaybeInBox { name: call.take("box")? }, call.arguments::<Execution>()?);
    let (is_detached, is_in_box) = (execution.detach == Some(true), place.name.is_some());
    execution.services.get_or_insert(true);
    let mut ran = call
        .ask(move |caller, repository| match &place.name {
            Some(name) => caller.exec(repository, name, execution),
            None => caller.run(repository, execution),
        })
        .await?;
    call.spill.shorten(&call.auth.caller, &mut ran.stdout)?;
    call.spill.shorten(&call.auth.caller, &mut ran.stderr)?;
    ran.network.retain(|tried| tried.denied.is_some());
    ran.network.truncate(10);
    let mut lines = vec![match ran.limit {
        Some(limit) => format!("It hit the limit on {limit}, with status {}.", ran.status),
        None if is_detached && ran.status == 0 => "It has started. `box` with the action `logs` has its output.".into(),
        None => format!("Exit status {}.", ran.status),
    }];
    let streams = [("stdout", &ran.stdout), ("stderr", &ran.stderr)];
    lines.extend(
        streams.iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| format!("{name}:\n{}", text.trim_end())),
    );
    lines.extend(ran.network.iter().map(|tried| format!("Note: {tried} was refused; only the operator can allow it.")));
    lines.extend(ran.warnings.iter().map(|warning| format!("Note: {warning}")));
    let result = answer(lines.join("\n"), json!(ran));
    Ok(if is_in_box { result } else { call.naming_work_tree(result) })
}

pub(super) async fn python(mut call: Call<'_>) -> Result<CallToolResult, Error> {
    let computation = call.arguments()?;
    let mut computed = call.ask(|caller, _| caller.compute(computation)).await?;
    let (whole, caller) = (format!("{:#}", computed.value), &call.auth.caller);
    let mut shown = whole.clone();
    [&mut shown, &mut computed.stdout]
        .into_iter()
        .chain(&mut computed.error)
        .try_for_each(|text| call.spill.shorten(caller, text))?;
    if shown != whole {
        computed.value = shown.into();
    }
    Ok(CallToolResult::structured(json!(computed)))
}

enum Done {
    Box(BoxView),
    Boxes(Vec<BoxView>),
    Text(Vec<u8>),
}

fn act(caller: &AuthorizedRequest, repository: Option<&str>, arguments: BoxArguments) -> Result<Done, Error> {
    let BoxArguments { action, name, to, snapshot, base } = arguments;
    let (name, snapshot) = (needed("name", name), snapshot.as_deref());
    Ok(match action {
        Action::List => Done::Boxes(caller.boxes(repository)?),
        Action::New => Done::Box(caller.new_box(repository, NewBox { name: name?, base, env: None })?),
        Action::Fork => Done::Box(caller.fork_box(repository, &name?, &needed("to", to)?, snapshot)?),
        Action::Snapshot => Done::Box(caller.snapshot_box(repository, &name?, snapshot)?),
        Action::Reset => Done::Box(caller.reset_box(repository, &name?, snapshot)?),
        Action::Stop => Done::Box(caller.stop_box(repository, &name?)?),
        Action::Diff => Done::Text(caller.box_diff(repository, &name?)?),
        Action::Logs => Done::Text(caller.box_log(repository, &name?)?),
        Action::Remove => caller.remove_box(repository, &name?).map(|()| Done::Text("It is removed.".into()))?,
    })
}

pub(super) async fn boxes(mut call: Call<'_>) -> Result<CallToolResult, Error> {
    let arguments: BoxArguments = call.arguments()?;
    let is_new = matches!(arguments.action, Action::New);
    Ok(match call.ask(|caller, repository| act(caller, repository, arguments)).await? {
        Done::Box(one) if is_new => call.naming_work_tree(CallToolResult::structured(json!(one))),
        Done::Box(one) => CallToolResult::structured(json!(one)),
        Done::Boxes(all) => {
            let brief =
                all.iter().map(|one| (one.name.clone(), json!({"running": one.running, "base": one.base.short()})));
            CallToolResult::structured(json!({"boxes": brief.collect::<Map<_, _>>()}))
        }
        Done::Text(bytes) => {
            let mut text = if bytes.is_empty() {
                "There is nothing.".into()
            } else {
                String::from_utf8_lossy(&bytes).into_owned()
            };
            call.spill.shorten(&call.auth.caller, &mut text)?;
            words(text)
        }
    })
}

pub(super) async fn read_file(mut call: Call<'_>) -> Result<CallToolResult, Error> {
    let (place, window): (InBox, compact::Window) = (box_of(&mut call)?, window(&mut call)?);
    let path = call.arguments::<FileArguments>()?.path.unwrap_or_default();
    Ok(words(match call.ask(move |caller, repository| caller.read_file(repository, &place.name, &path)).await? {
        BoxFile { content: Some(text), .. } => window.of(&text),
        BoxFile { entries: Some(_), .. } if window.search.is_some() => {
            "[this is a folder; to search its files, `run` grep]".into()
        }
        BoxFile { entries: Some(names), .. } => window.of(&names.join("\n")),
        BoxFile { symlink: Some(to), .. } => format!("[a link to {to}]"),
        _ => "[a file that is not UTF-8 text; look at it with `run`]".into(),
    }))
}

pub(super) async fn write_file(mut call: Call<'_>) -> Result<CallToolResult, Error> {
    let (place, file) = (box_of(&mut call)?, call.arguments::<FileWrite>()?);
    call.ask(move |caller, repository| caller.write_file(repository, &place.name, file)).await?;
    Ok(words("It is written.".into()))
}

pub(super) async fn drive(mut call: Call<'_>) -> Result<CallToolResult, Error> {
    let (place, drive) = (box_of(&mut call)?, call.arguments()?);
    let driven = call.ask(move |caller, repository| caller.drive_box(repository, &place.name, drive)).await?;
    let mut text = driven.in_words();
    call.spill.shorten(&call.auth.caller, &mut text)?;
    let mut result = words(if text.is_empty() { "The services run, and nothing is open.".into() } else { text });
    result.content.extend(driven.picture.map(|png| ContentBlock::image(png, "image/png")));
    result.is_error = Some(!driven.passed);
    Ok(result)
}
