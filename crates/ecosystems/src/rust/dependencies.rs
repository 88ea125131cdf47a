//! What Cargo.toml and Cargo.lock name.

use proofbox_syntax::data;
use proofbox_syntax::data::{entries, strings};
use proofbox_syntax::path::split;
use serde_json::Value;

use crate::traits::package_manager::Dependency;

fn declared((name, wanted): (&String, &Value)) -> Option<Dependency> {
    let pinned: String =
        ["rev", "tag", "branch"].iter().filter_map(|key| Some(format!(" {key} {}", wanted[key].as_str()?))).collect();
    let source =
        ["git", "path", "registry"].iter().find_map(|kind| Some(format!("{kind} {}{pinned}", wanted[kind].as_str()?)));
    // The version beside a path is only for publishing.
    let version =
        wanted.as_str().or(wanted["version"].as_str()).filter(|_| wanted["path"].is_null()).unwrap_or_default();
    // Features can bring further packages.
    let features: String = strings(&wanted["features"]).iter().map(|feature| format!(" +{feature}")).collect();
    let inherited = wanted["workspace"] == true && features.is_empty();
    (!inherited).then(|| Dependency {
        source,
        ..Dependency::new(wanted["package"].as_str().unwrap_or(name), format!("{version}{features}"))
    })
}

fn locked(package: &Value) -> Option<Dependency> {
    // The workspace's own crates have no source.
    let (kind, place) = package["source"].as_str()?.split_once('+')?;
    let (source, origin) =
        if kind == "git" { (Some(format!("git {place}")), None) } else { (None, Some(place.to_owned())) };
    let checksum = package["checksum"].as_str().map(Into::into);
    Some(Dependency {
        source,
        origin,
        checksum,
        ..Dependency::new(package["name"].as_str()?, package["version"].as_str()?)
    })
}

pub(super) fn read(path: &str, text: &str) -> Vec<Dependency> {
    let file = data::value("toml", text).unwrap_or_default();
    if split(path).1 == "Cargo.lock" {
        return file["package"].as_array().into_iter().flatten().filter_map(locked).collect();
    }
    let owners = [&file, &file["workspace"]].into_iter().chain(entries(&file["target"]).map(|(_, target)| target));
    let tables = owners
        .flat_map(entries)
        .filter(|(key, _)| key.ends_with("dependencies") || *key == "replace")
        .chain(entries(&file["patch"]));
    tables.flat_map(|(_, table)| entries(table)).filter_map(declared).collect()
}
