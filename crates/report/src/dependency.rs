//! What a change does to a project's dependencies.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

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
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DependencyPolicy {
    pub allow: Vec<String>,
    pub deny: Vec<String>,
}

impl DependencyPolicy {
    fn longest(patterns: &[String], name: &str) -> Option<usize> {
        let plain = |text: &str| text.to_ascii_lowercase().replace(['_', '.'], "-");
        patterns.iter().filter(|pattern| matches(&plain(pattern), &plain(name))).map(String::len).max()
    }

    pub fn allows(&self, name: &str) -> bool {
        Self::longest(&self.allow, name) > Self::longest(&self.deny, name)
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
    /// For example, "adds six 1.17".
    pub fn describe(&self) -> String {
        let version = |version: &Option<String>| {
            version.as_deref().filter(|text| !text.is_empty()).unwrap_or("any version").to_owned()
        };
        match self.change {
            DependencyEdit::Added => {
                format!("adds {} {}", self.name, self.to.as_deref().unwrap_or_default()).trim_end().to_owned()
            }
            DependencyEdit::Removed => format!("removes {}", self.name),
            DependencyEdit::Reversioned => {
                format!("moves {} from {} to {}", self.name, version(&self.from), version(&self.to))
            }
            DependencyEdit::Resourced => format!("changes where {} comes from, or its checksum", self.name),
        }
    }
}
