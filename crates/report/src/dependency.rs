//! What a change does to a project's dependencies.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::version::Version;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct DependencyChange {
    pub ecosystem: String,
    /// In brackets for what is no package, such as `(package index)`.
    pub name: String,
    pub change: DependencyEdit,
    pub from: Option<String>,
    pub to: Option<String>,
    /// The manifest or lock file.
    pub path: String,
    /// Only a lock file says so.
    pub locked_only: bool,
    /// Where it now comes from, if not from the usual registry: `git …`, `url …`, `path …` or `registry …`.
    pub source: Option<String>,
    pub install_script: bool,
    /// A package of the base's whose name is nearly the same.
    pub resembles: Option<String>,
    /// The base already has exactly this, in another place.
    pub known: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DependencyEdit {
    Added,
    Removed,
    Reversioned,
    Resourced,
}

/// Patterns of package names, in which `*` matches any text. The longest matching pattern decides.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DependencyPolicy {
    /// Packages that may be added or moved without review. `*` matches any text.
    pub allow: Vec<String>,
    /// Packages that fail a change. The longest pattern of either list that matches decides.
    pub deny: Vec<String>,
    /// `"patch"` or `"minor"`: the largest upgrade of a package that needs no review.
    #[schema(value_type = Option<String>)]
    pub accept: Option<Upgrade>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Upgrade {
    Patch,
    Minor,
}

impl DependencyPolicy {
    fn longest(patterns: &[String], name: &str) -> Option<usize> {
        let plain = |text: &str| text.to_ascii_lowercase().replace(['_', '.'], "-");
        patterns.iter().filter(|pattern| matches(&plain(pattern), &plain(name))).map(String::len).max()
    }

    pub fn allows(&self, name: &str) -> bool {
        Self::longest(&self.allow, name) > Self::longest(&self.deny, name)
    }

    pub fn accepts_upgrade(&self, change: &DependencyChange) -> bool {
        change.upgrade().is_some_and(|upgrade| Some(upgrade) <= self.accept)
    }

    pub fn denies(&self, change: &DependencyChange) -> bool {
        let arrives = change.change != DependencyEdit::Removed && !change.known;
        arrives && Self::longest(&self.deny, &change.name).is_some() && !self.allows(&change.name)
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == name,
        Some((start, rest)) => name
            .strip_prefix(start)
            .is_some_and(|name| (0..=name.len()).filter_map(|at| name.get(at..)).any(|end| matches(rest, end))),
    }
}

impl DependencyChange {
    /// `None` unless only the release changes, to a later one that semantic versioning calls compatible.
    pub fn upgrade(&self) -> Option<Upgrade> {
        fn read(wanted: &Option<String>) -> Option<(&str, Vec<u32>)> {
            let (operator, numbers) = wanted.as_ref()?.split_at(wanted.as_ref()?.find(|c: char| c.is_ascii_digit())?);
            Some((operator, Version::parse(numbers)?.0))
        }
        let ((was, from), (is, to)) = (read(&self.from)?, read(&self.to)?);
        let same = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
        // Before 1.0, the first number that is not zero is the major one.
        let major = from.iter().take_while(|number| **number == 0).count() + 1;
        let is_compatible = self.change == DependencyEdit::Reversioned && was == is && to > from && same >= major;
        is_compatible.then_some(if same >= 2 { Upgrade::Patch } else { Upgrade::Minor })
    }

    /// For example, "adds six 1.17".
    pub fn describe(&self) -> String {
        let version = |version: &Option<String>| {
            // Cargo's features follow the version after a space.
            let text = version.as_deref().unwrap_or_default();
            if text.is_empty() || text.starts_with(' ') { format!("any version{text}") } else { text.to_owned() }
        };
        match self.change {
            DependencyEdit::Added => {
                format!("adds {} {}", self.name, self.to.as_deref().unwrap_or_default().trim()).trim_end().to_owned()
            }
            DependencyEdit::Removed => format!("removes {}", self.name),
            DependencyEdit::Reversioned => {
                format!("moves {} from {} to {}", self.name, version(&self.from), version(&self.to))
            }
            DependencyEdit::Resourced => format!("changes where {} comes from, or its checksum", self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_later_compatible_releases_are_upgrades() {
        for (from, to, upgrade) in [
            ("^1.2.3", "^1.2.10", Some(Upgrade::Patch)),
            ("==1.9.3", "==1.10.0", Some(Upgrade::Minor)),
            ("0.4.1", "0.4.2", Some(Upgrade::Patch)),
            ("0.4.1", "0.5.0", None),
            ("1.2.3", "2.0.0", None),
            ("1.2.3", "1.2.2", None),
            ("==1.2.3", ">=1.2.4", None),
            ("1.2.3", "1.2.4-rc1", None),
        ] {
            let change = DependencyChange {
                ecosystem: "js".into(),
                name: "a".into(),
                change: DependencyEdit::Reversioned,
                from: Some(from.into()),
                to: Some(to.into()),
                path: "package.json".into(),
                locked_only: false,
                source: None,
                install_script: false,
                resembles: None,
                known: false,
            };
            assert_eq!(change.upgrade(), upgrade, "{from} to {to}");
        }
    }
}
