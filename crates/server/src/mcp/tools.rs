//! What a model is told about the tools.

use proofbox_boxes::Drive;
use proofbox_report::schema;
use proofbox_service::{AuthorizedRequest, Computation, EntryPoint, Execution, FileWrite, Scope, Submission};
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde_json::{Value, json};

use super::checks::{EvidenceArguments, ImpactArguments, Patience, ReportArguments};
use super::compact::Window;
use super::work::{BoxArguments, FileArguments, InBox, MaybeInBox};

/// The tools that read the work tree of a caller in the checkout.
pub(super) const WITH_FOLDER: [&str; 4] = ["check", "impact", "run", "box"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    /// The tool changes nothing, and runs no project code.
    Reads,
    Adds,
    /// The tool can destroy work in a box.
    Changes,
}

fn merged(parts: &[Value]) -> JsonObject {
    let properties = parts.iter().filter_map(|part| part["properties"].as_object().cloned()).flatten();
    let required = parts.iter().filter_map(|part| part["required"].as_array().cloned()).flatten();
    [
        ("type", "object".into()),
        ("properties", properties.collect()),
        ("required", required.collect()),
        ("additionalProperties", false.into()),
    ]
    .into_iter()
    .map(|(name, value)| (name.into(), value))
    .collect()
}

/// The tools that the caller's scopes allow.
pub(super) fn offered(caller: &AuthorizedRequest, entry_point: EntryPoint) -> Vec<Tool> {
    let names: Vec<String> = caller.me().repositories.into_iter().map(|one| one.name).collect();
    let place = if names.len() > 1 {
        json!({"properties": {"repository": {"type": "string", "enum": names}}})
    } else {
        json!({})
    };
    let (what, files) = match entry_point {
        EntryPoint::Checkout => (
            "With no arguments it checks the work tree as it is now, untracked files too, against the target branch. Or \
             give `files` or a `patch` on top of HEAD, which leaves uncommitted edits out, or a `box`.",
            "the work tree",
        ),
        _ => ("Give `files` or a `patch` on top of the target branch's tip, or a `box`.", "the target branch's tip"),
    };
    let (readers, exec) = (&[Scope::Read, Scope::Check][..], &[Scope::Exec][..]);
    let tool = |name, scopes, effect, parts: &[Value], description: &str| {
        let hints = ToolAnnotations::new()
            .read_only(effect == Effect::Reads)
            .destructive(effect == Effect::Changes)
            .open_world(name == "run");
        let folder = (entry_point == EntryPoint::Checkout && WITH_FOLDER.contains(&name)).then(|| {
            let description = "The git worktree that you work in, if it is not where your session began.";
            json!({"properties": {"folder": {"type": "string", "description": description}}})
        });
        let arguments = merged(&[parts, folder.as_slice()].concat());
        caller.needs(scopes).ok().map(|()| Tool::new(name, description.to_owned(), arguments).with_annotations(hints))
    };
    let tools = [
        tool(
            "check",
            &[Scope::Check][..],
            Effect::Adds,
            &[schema::<Submission>(), schema::<Patience>(), place.clone()],
            &format!(
                "Prove a change: run the project's build and tests on it and on its base, in sandboxes, and get what it fixed \
             and broke. {what} The verdict is `pass`, `fail`, `review` (a person must accept something, such as a changed \
             test or a new dependency) or `inconclusive`. Nothing is written to the repository. Long lists are cut, as \
             `omitted` says; `evidence` has the rest."
            ),
        ),
        tool(
            "report",
            readers,
            Effect::Reads,
            &[schema::<ReportArguments>()],
            "Get a check's report, with the person's decision and their reason once there is one. It can wait for the \
             verdict of a running check, or for the decision. Without an id, it lists the latest checks.",
        ),
        tool(
            "evidence",
            &[Scope::Read, Scope::Check, Scope::Exec],
            Effect::Reads,
            &[schema::<EvidenceArguments>(), schema::<Window>()],
            "Read or search what a result left out: a check's log, screenshot, diff or whole report, or a command's long output.",
        ),
        tool(
            "impact",
            &[Scope::Read, Scope::Check, Scope::Exec],
            Effect::Reads,
            &[schema::<ImpactArguments>(), place.clone()],
            &format!(
                "Before you edit code: find what calls or imports it, and which tests reach it, in {files}. It reads names and \
             imports and runs nothing, so it is a guide and no proof."
            ),
        ),
        tool(
            "run",
            exec,
            Effect::Changes,
            &[schema::<Execution>(), schema::<MaybeInBox>(), place.clone()],
            &format!(
                "Run a shell command in a sandbox that has the project, its dependencies, the services that its tests need, and only the network that the \
             operator allows. Without `box` it runs on a throwaway copy of {files}, and what it writes is dropped. \
             To git in there, the files that it starts with are committed."
            ),
        ),
        tool(
            "box",
            exec,
            Effect::Changes,
            &[schema::<BoxArguments>(), place.clone()],
            &format!(
                "Manage boxes: sandboxes that keep their files and processes, starting from {files}. Work in one with `run`, \
             `read_file` and `write_file`, and then `check` it. `fork` copies one, to try another approach; `reset` goes \
             back to a `snapshot`; `diff` shows what it changed; `logs` has the output of detached commands."
            ),
        ),
        tool(
            "drive",
            exec,
            Effect::Changes,
            &[schema::<InBox>(), schema::<Drive>(), place.clone()],
            "Use the program in a box as a person would, in Chromium, a terminal or an X desktop, and get a picture. The \
             first call starts the services of proofbox.toml, and what you open stays open. For example: steps \
             [{\"go\": \"http://localhost:8000\"}, {\"click\": \"Pay\"}, {\"wait\": \"Thank you\"}]. `save` turns your steps \
             into a probe, which every check then replays.",
        ),
        tool(
            "read_file",
            exec,
            Effect::Reads,
            &[schema::<InBox>(), schema::<FileArguments>(), schema::<Window>(), place.clone()],
            "Read or search a text file of a box, or list a folder there.",
        ),
        tool(
            "write_file",
            exec,
            Effect::Changes,
            &[schema::<InBox>(), schema::<FileWrite>(), place],
            "Write a file in a box, or with `replace` change one passage of it.",
        ),
        tool(
            "python",
            exec,
            Effect::Adds,
            &[schema::<Computation>()],
            "Compute something small in a subset of Python: no files, network, processes or installed packages, and not \
             the project's code. For those, use `run`.",
        ),
    ];
    tools.into_iter().flatten().collect()
}
