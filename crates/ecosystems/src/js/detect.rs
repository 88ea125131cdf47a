//! How a JavaScript project is installed, built and tested.

use proofbox_report::SuiteSettings;
use proofbox_syntax::data::entries;
use proofbox_syntax::{Language, languages, pattern};
use serde_json::Value;

use super::managers::{hook_call, in_members, is_berry, manager, script_call};
use super::scripts::{called_by_test, has_test_script};
use super::{linters, workspace};
use crate::ci::declared::Declared;
use crate::project::Project;
use crate::traits::ecosystem::Detected;

/// Switches off the caches of task runners. They key on the inputs that a project declares, so with an incomplete list
/// they would replay the base's build or tests for the change.
pub(super) fn without_task_caches(project: &Project<'_>) -> impl Iterator<Item = (String, String)> {
    let has = |name: &str| project.has(name) || project.files.has(name);
    let (turbo, nx) = (has("turbo.json") || has("turbo.jsonc"), has("nx.json") || has("lerna.json"));
    let settings = [(turbo, "TURBO_FORCE", "true"), (nx, "NX_SKIP_NX_CACHE", "true"), (nx, "NX_DAEMON", "false")];
    settings.into_iter().filter(|(is_used, ..)| *is_used).map(|(_, name, value)| (name.into(), value.into()))
}

/// Whether the package's entry point is something that its build makes.
fn needs_build(project: &Project<'_>, package: &Value) -> bool {
    let entries = [&package["main"], &package["exports"], &package["bin"]].map(Value::to_string).join(" ");
    let made = pattern!(r#""(?:\./)?((?:dist|lib|build|out|cjs|esm)/[^"*]+)""#)
        .captures_iter(&entries)
        .any(|entry| !project.has(&entry[1]) && !project.has(&format!("{}.js", &entry[1])));
    let mut before_tests = called_by_test(package).into_iter().take_while(|name| name != "posttest");
    made && package["scripts"]["build"].is_string() && !before_tests.any(|name| name == "build")
}

pub(super) fn detect(project: &Project<'_>, declared: &Declared) -> Option<Detected> {
    let package = project.data("package.json");
    // A manifest like `{"type": "module"}` only tells Node how to read the files beside it.
    package.as_object().filter(|keys| project.dir.is_empty() || keys.keys().any(|key| key != "type"))?;
    let manager = manager(project, &package);
    let (paths, members) = (project.paths(), workspace::members(project));
    let members: Vec<(Project<'_>, &Value)> =
        members.iter().map(|member| (Project { dir: &member.dir, ..*project }, &member.package)).collect();
    let depends_on =
        |name: &str| ["dependencies", "devDependencies"].iter().any(|table| package[table].get(name).is_some());
    let in_members = |script: &str| in_members(project, manager, script);

    let hooks: Vec<&str> = ["preinstall", "install", "postinstall", "prepare"]
        .into_iter()
        .filter(|hook| package["scripts"][hook].is_string())
        .collect();
    let has_dependencies = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"]
        .iter()
        .any(|table| entries(&package[table]).next().is_some());
    let setup = match manager {
        "bun" if project.has("bun.lock") => Some("bun install --frozen-lockfile"),
        "bun" => Some("bun install"),
        _ if !has_dependencies && members.is_empty() && hooks.is_empty() && !project.has("binding.gyp") => None,
        "pnpm" if project.has("pnpm-lock.yaml") => Some("pnpm install --frozen-lockfile"),
        "pnpm" => Some("pnpm install --no-frozen-lockfile"),
        "yarn" if is_berry(project) => Some("yarn install --no-immutable"),
        "yarn" => Some("yarn install --pure-lockfile"),
        _ if project.has("package-lock.json") || project.has("npm-shrinkwrap.json") => Some("npm ci"),
        _ => Some("npm install"),
    };
    let native = (project.has("binding.gyp") && !hooks.contains(&"install")).then(|| "npm rebuild".to_owned());
    let of_members = ["postinstall", "prepare"]
        .into_iter()
        .filter(|hook| members.iter().any(|(_, member)| member["scripts"][hook].is_string()))
        .map(in_members);
    let refresh: Vec<String> =
        native.into_iter().chain(of_members).chain(hooks.iter().map(|hook| hook_call(manager, hook))).collect();

    let test = if has_test_script(&package) {
        Some(script_call(manager, "test"))
    } else if members.iter().any(|(_, member)| has_test_script(member)) {
        Some(in_members("test"))
    } else {
        let runner = [("vitest", "vitest run"), ("jest", "jest"), ("mocha", "mocha")]
            .into_iter()
            .find(|(name, _)| depends_on(name));
        let own = || {
            paths.iter().any(|path| {
                (languages::JavaScript.is_harness(path) || path.starts_with("test/"))
                    && project.text(path).contains("node:test")
            })
        };
        let of_bun = || paths.iter().any(|path| manager == "bun" && languages::JavaScript.is_harness(path));
        let built_in = || own().then_some("node --test").or_else(|| of_bun().then_some("bun test"));
        runner.map(|(_, command)| command).or_else(built_in).map(Into::into)
    };
    let members_build = members.iter().any(|(member, package)| needs_build(member, package));
    let build = match package["scripts"]["build"].is_string() {
        true if members_build || needs_build(project, &package) => Some(format!("{manager} run build")),
        _ => members_build.then(|| in_members("build")),
    };
    let tsconfig = project.data("tsconfig.json");
    let release = ["devDependencies", "dependencies"].iter().find_map(|table| package[table]["typescript"].as_str());
    let tsc = if tsconfig["references"].is_array() {
        "tsc --build --pretty false"
    } else if release.is_some_and(|range| pattern!(r"^[\^~>= ]*([5-9]|\d\d)").is_match(range)) {
        // The file stays in the base's layer. It knows sources by their contents, so a change is checked only where it differs.
        "tsc --noEmit --pretty false --incremental --tsBuildInfoFile ~/.tsbuildinfo"
    } else {
        "tsc --noEmit --pretty false"
    };
    let tsc = if manager == "yarn" && is_berry(project) { format!("yarn {tsc}") } else { tsc.into() };
    let typecheck = (tsconfig.is_object() && depends_on("typescript")).then(|| vec![tsc]);
    let mut settings =
        SuiteSettings { setup: setup.map(Into::into), build, typecheck, test, ..SuiteSettings::default() };
    if declared.installs.iter().any(|install| pattern!(r"^npm .*--(legacy-peer-deps|force)").is_match(&install.text)) {
        settings.env.insert("npm_config_legacy_peer_deps".into(), "true".into());
    }
    let lints = linters::of_members(project).into_iter().chain(linters::of_tarball(project, &package)).collect();
    Some(Detected { settings, refresh: Some(refresh.join(" && ")), lints, ..Detected::default() })
}
