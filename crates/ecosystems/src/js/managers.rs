//! Which package manager a project uses, and which release of it.

use proofbox_report::{Version, WantedVersion};
use proofbox_syntax::{pattern, yaml};
use serde_json::Value;

use crate::project::Project;

/// `NAME@VERSION`, where the version may be a range or empty.
fn declared_manager(package: &Value) -> String {
    let engines = &package["devEngines"]["packageManager"];
    let engine = engines.get(0).unwrap_or(engines);
    let of_engine = || Some(format!("{}@{}", engine["name"].as_str()?, engine["version"].as_str().unwrap_or_default()));
    package["packageManager"].as_str().map(Into::into).or_else(of_engine).unwrap_or_default()
}

pub(super) fn manager(project: &Project<'_>, package: &Value) -> &'static str {
    let declared = declared_manager(package);
    let locks = [
        ("pnpm", "pnpm-lock.yaml"),
        ("npm", "package-lock.json"),
        ("yarn", "yarn.lock"),
        ("bun", "bun.lock"),
        ("bun", "bun.lockb"),
        ("pnpm", "pnpm-workspace.yaml"),
    ];
    let named = locks.iter().find(|(name, _)| declared.starts_with(&format!("{name}@")));
    named.or_else(|| locks.iter().find(|(_, lock)| project.has(lock))).map_or("npm", |(name, _)| name)
}

/// Tells the `provide` wrapper which release to install if the machine has none.
pub(super) fn manager_version(project: &Project<'_>) -> Option<(String, String)> {
    let package = project.data("package.json");
    let declared =
        pattern!(r"@(\^?\d+\.\d+\.\d+)").captures(&declared_manager(&package)).map(|version| version[1].to_owned());
    match manager(project, &package) {
        "pnpm" => {
            let lock = project.text("pnpm-lock.yaml");
            // Only pnpm 11 and later write a first document, which may lock pnpm's own release.
            let own = lock.starts_with("---").then(|| yaml::value(&lock));
            let locked = own
                .as_ref()
                .and_then(|own| own["importers"]["."]["packageManagerDependencies"]["pnpm"]["version"].as_str());
            let by_lock =
                match pattern!(r"lockfileVersion: '?(\d+)").captures(&lock).as_ref().map(|version| &version[1]) {
                    _ if own.is_some() => {
                        locked.filter(|version| pattern!(r"^\d[\w.-]*$").is_match(version)).unwrap_or("12")
                    }
                    Some("5") => "7",
                    Some("6") => "8",
                    _ => "10",
                };
            Some((
                "PROOFBOX_PNPM".into(),
                format!(
                    "pnpm@{}",
                    declared.filter(|range| locked.is_none() || !range.starts_with('^')).unwrap_or(by_lock.into())
                ),
            ))
        }
        "yarn" if is_berry(project) => {
            Some(("PROOFBOX_YARN".into(), format!("@yarnpkg/cli-dist@{}", declared.unwrap_or("4".into()))))
        }
        "bun" => Some(("PROOFBOX_BUN".into(), format!("bun@{}", declared.unwrap_or("1".into())))),
        _ => None,
    }
}

/// The command that runs a script in each member of a workspace that has it.
pub(super) fn in_members(project: &Project<'_>, manager: &str, script: &str) -> String {
    match manager {
        "pnpm" => format!("pnpm --recursive --no-bail --workspace-concurrency=1 run {script}"),
        "yarn" if is_berry(project) => format!("yarn workspaces foreach --all --topological run {script}"),
        _ => format!("npm run {script} --workspaces --if-present"),
    }
}

/// The command that repeats one of a package's install scripts. npm refuses a project whose `devEngines` names another
/// manager.
pub(super) fn hook_call(manager: &str, hook: &str) -> String {
    match manager {
        "npm" => format!("npm run --ignore-scripts {hook}"),
        "pnpm" => format!("pnpm --config.enable-pre-post-scripts=false run {hook}"),
        _ => format!("{manager} run {hook}"),
    }
}

/// The command that runs one of the project's own scripts. `bun test` would start bun's runner, and not the script.
pub(super) fn script_call(manager: &str, script: &str) -> String {
    if script == "test" && manager != "bun" { format!("{manager} test") } else { format!("{manager} run {script}") }
}

/// From `volta`, or else from `engines`.
pub(super) fn supported_nodes(package: &Value) -> Option<WantedVersion> {
    let pinned = package["volta"]["node"].as_str().and_then(WantedVersion::parse);
    let range = package["engines"]["node"].as_str().unwrap_or_default();
    let majors = |range: &str| -> Vec<u32> {
        pattern!(r"(?:^|[^\d.])(\d\d?)\b").captures_iter(range).filter_map(|found| found[1].parse().ok()).collect()
    };
    let of_engines = match majors(range)[..] {
        [] | [0, ..] => None,
        [lowest, limit] if range.contains('<') && !range.contains('|') => {
            let end = limit + u32::from(range.contains("<="));
            Some(WantedVersion::one_of((lowest..end).map(|major| Version(vec![major])).collect()))
        }
        _ if range.contains(['<', '-']) => None,
        [lowest, ..] if range.contains('>') => Some(WantedVersion::AtLeast(Version(vec![lowest]))),
        ref listed => Some(WantedVersion::one_of(listed.iter().map(|major| Version(vec![*major])).collect())),
    };
    // pnpm 11 does not start on an older Node, whatever the project supports.
    let for_pnpm = Version(vec![22, 13]);
    let has_new_pnpm = pattern!(r"^pnpm@\^?(1[1-9]|[2-9]\d)\.").is_match(&declared_manager(package));
    pinned.or(match of_engines {
        Some(WantedVersion::AtLeast(lowest)) if has_new_pnpm => Some(WantedVersion::AtLeast(lowest.max(for_pnpm))),
        Some(WantedVersion::OneOf(listed)) if has_new_pnpm => {
            Some(WantedVersion::one_of(listed.into_iter().filter(|major| *major >= for_pnpm.cut(1)).collect()))
        }
        None if has_new_pnpm => Some(WantedVersion::AtLeast(for_pnpm)),
        other => other,
    })
}

/// Whether the project uses yarn 2 or later.
pub(super) fn is_berry(project: &Project<'_>) -> bool {
    project.has(".yarnrc.yml") || project.text("yarn.lock").contains("\n__metadata:")
}
