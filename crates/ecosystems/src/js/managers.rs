//! Which package manager a project uses, and which release of it.

use proofbox_syntax::{pattern, yaml};
use serde_json::Value;

use crate::project::Project;

pub(super) fn manager(project: &Project<'_>, package: &Value) -> &'static str {
    let declared = package["packageManager"].as_str().unwrap_or_default();
    let locks = [
        ("pnpm", "pnpm-lock.yaml"),
        ("npm", "package-lock.json"),
        ("yarn", "yarn.lock"),
        ("pnpm", "pnpm-workspace.yaml"),
    ];
    let named = locks.iter().find(|(name, _)| declared.starts_with(&format!("{name}@")));
    named.or_else(|| locks.iter().find(|(_, lock)| project.has(lock))).map_or("npm", |(name, _)| name)
}

/// Tells the `provide` wrapper which release to install if the machine has none.
pub(super) fn manager_version(project: &Project<'_>) -> Option<(String, String)> {
    let package = project.data("package.json");
    let declared = package["packageManager"]
        .as_str()
        .and_then(|text| pattern!(r"@(\d+\.\d+\.\d+)").captures(text))
        .map(|version| version[1].to_owned());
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
            Some(("PROOFBOX_PNPM".into(), format!("pnpm@{}", declared.unwrap_or(by_lock.into()))))
        }
        "yarn" if is_berry(project) => {
            Some(("PROOFBOX_YARN".into(), format!("@yarnpkg/cli-dist@{}", declared.unwrap_or("4".into()))))
        }
        _ => None,
    }
}

/// Whether the project uses yarn 2 or later.
pub(super) fn is_berry(project: &Project<'_>) -> bool {
    project.has(".yarnrc.yml") || project.text("yarn.lock").contains("\n__metadata:")
}
