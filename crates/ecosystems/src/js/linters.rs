//! proofbox's own commands for a JavaScript project's lint stage: the types of a workspace's members, and the tarball.

use proofbox_report::Kind;
use proofbox_syntax::path::{below, join};
use proofbox_syntax::pattern;
use serde_json::Value;

use super::managers::is_berry;
use super::workspace::{self, Member};
use crate::lint::Lint;
use crate::project::Project;
use crate::shell::quote;

/// For each member whose scripts call the compiler, unless the root's `tsconfig.json` refers to the members.
pub(super) fn of_members(project: &Project<'_>) -> Vec<Lint> {
    let members = workspace::members(project);
    let check = |member: &Member| {
        let tsconfig = Project { dir: &member.dir, ..*project }.data("tsconfig.json");
        let compiler = pattern!(r"\b(vue-)?tsc\b").find(&member.package["scripts"].to_string())?.as_str().to_owned();
        let mode = if tsconfig.as_object()?.contains_key("references") { "--build" } else { "--noEmit" };
        let launcher = if is_berry(project) { "yarn " } else { "PATH=node_modules/.bin:$PATH " };
        let command =
            format!("cd {} && {launcher}{compiler} {mode} --pretty false", quote(below(project.dir, &member.dir)?));
        let shared = ["tsconfig.json", "tsconfig.base.json"].map(|name| join(project.dir, name));
        Some(Lint {
            scope: [workspace::with_dependencies(member, &members), shared.into()].concat(),
            ..Lint::own(Kind::Compile, command)
        })
    };
    members.iter().filter(|_| !project.data("tsconfig.json")["references"].is_array()).filter_map(check).collect()
}

/// The tests import from the work tree, so they cannot tell that a new file is not shipped.
pub(super) fn of_tarball(project: &Project<'_>, package: &Value) -> Option<Lint> {
    (package["private"] != true && (package["files"].is_array() || project.has(".npmignore"))).then(|| Lint {
        scope: vec![project.dir.into()],
        new_extensions: ["js", "cjs", "mjs", "json"].map(Into::into).into(),
        ..Lint::own(Kind::Lint, "proofbox-tarball".into())
    })
}
