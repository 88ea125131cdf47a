//! The packages of a workspace, and how they depend on each other.

use std::collections::BTreeSet;

use proofbox_judge::TestRun;
use proofbox_syntax::data::{entries, strings};
use proofbox_syntax::path::{below, join, split};
use proofbox_syntax::yaml;
use serde_json::Value;

use super::scripts::has_test_script;
use crate::project::{Project, listed};
use crate::shell;

pub(super) struct Member {
    /// From the repository's root.
    pub dir: String,
    pub package: Value,
}

pub(super) fn globs(project: &Project<'_>) -> Vec<String> {
    let declared = &project.data("package.json")["workspaces"];
    let pnpm = yaml::value(&project.text("pnpm-workspace.yaml"));
    [declared, &declared["packages"], &pnpm["packages"]].into_iter().flat_map(strings).collect()
}

pub(super) fn members(project: &Project<'_>) -> Vec<Member> {
    let globs = globs(project);
    let manifests = project.paths().into_iter().filter(|path| split(path).1 == "package.json");
    manifests
        .filter(|path| listed(&globs, split(path).0))
        .map(|path| Member { dir: join(project.dir, split(path).0), package: project.data(path) })
        .collect()
}

fn dependency_names(package: &Value) -> impl Iterator<Item = &String> {
    let tables = entries(package).filter(|(key, _)| key.to_ascii_lowercase().ends_with("dependencies"));
    tables.flat_map(|(_, table)| entries(table)).map(|(name, _)| name)
}

/// The folders of a member and of all members that it depends on, directly or not.
pub(super) fn with_dependencies(member: &Member, members: &[Member]) -> Vec<String> {
    let (mut needed, mut others): (Vec<&Member>, Vec<&Member>) =
        members.iter().partition(|other| other.dir == member.dir);
    while let Some(at) = others.iter().position(|other| needed.iter().any(|user| uses(user, other))) {
        needed.push(others.remove(at));
    }
    needed.into_iter().map(|member| member.dir.clone()).collect()
}

fn uses(user: &Member, used: &Member) -> bool {
    dependency_names(&user.package).any(|name| used.package["name"] == *name)
}

/// What decides the links in node_modules, beside the list of dependencies: the members, which of them each package
/// uses, and which locked version pnpm gives to each package.
pub(super) fn links(project: &Project<'_>) -> BTreeSet<String> {
    let members = members(project);
    let root = Member { dir: project.dir.to_owned(), package: project.data("package.json") };
    let is_member = |name: &&String| members.iter().any(|member| member.package["name"] == **name);
    let mut links: BTreeSet<String> =
        members.iter().map(|member| format!("{} is {}", member.dir, member.package["name"])).collect();
    for user in members.iter().chain([&root]) {
        links.extend(dependency_names(&user.package).filter(is_member).map(|name| format!("{} uses {name}", user.dir)));
    }
    for lock in yaml::documents(&project.text("pnpm-lock.yaml")).unwrap_or_default() {
        let locked = entries(&lock["importers"]).chain(entries(&lock["snapshots"]));
        links.extend(locked.map(|(name, resolved)| format!("{name} locks {resolved}")));
    }
    links
}

pub(super) fn packages_without_results(
    project: &Project<'_>,
    changed: &BTreeSet<String>,
    run: &TestRun,
) -> Vec<String> {
    let members = members(project);
    let statuses = |member: &Member| {
        let prefix = format!("{}: ", member.dir);
        run.parts.iter().filter(|(name, _)| name.starts_with(&prefix)).map(|(_, status)| *status).collect::<Vec<_>>()
    };
    if members.iter().all(|member| statuses(member).is_empty()) {
        return Vec::new();
    }
    let holds = |member: &Member, path: &str| below(&member.dir, path).is_some();
    let (mut affected, mut others): (Vec<&Member>, Vec<&Member>) =
        members.iter().partition(|member| changed.iter().any(|path| holds(member, path)));
    while let Some(at) = others.iter().position(|other| affected.iter().any(|member| uses(other, member))) {
        affected.push(others.remove(at));
    }
    let lacks_results = |member: &&Member| {
        let statuses = statuses(member);
        has_test_script(&member.package)
            && !shell::is_trivial(member.package["scripts"]["test"].as_str().unwrap_or_default())
            && (statuses.is_empty() || statuses.iter().any(|status| *status != 0))
            && !run.tests.iter().filter_map(|test| test.file.as_deref()).any(|file| holds(member, file))
    };
    affected.into_iter().filter(lacks_results).map(|member| member.dir.clone()).collect()
}
