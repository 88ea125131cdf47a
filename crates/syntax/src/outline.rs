//! The definitions, mentions and imports of one source file.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    pub definitions: Vec<Definition>,
    pub mentions: Vec<Mention>,
    /// The modules, as the file spells them.
    pub imports: BTreeSet<String>,
    /// Names that are imported under another: the original, then the local one.
    pub aliases: Vec<(String, String)>,
    /// The words of strings that could name a module or a file.
    pub quoted: BTreeSet<String>,
    /// The file could not be read or parsed, so nothing above is known.
    pub is_unread: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    /// The type that it is a member of.
    pub owner: Option<String>,
    pub line: u32,
    pub is_test: bool,
    /// A digest of the definition's code, without its members, comments and layout.
    pub digest: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mention {
    pub name: String,
    pub line: u32,
    /// The index in [`Outline::definitions`] of the definition around it.
    pub within: Option<usize>,
}

impl Definition {
    pub fn full_name(&self) -> String {
        self.owner.as_ref().map_or(self.name.clone(), |owner| format!("{owner}.{}", self.name))
    }
}

/// How near an import comes to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    None,
    /// The import names a package that holds the file, and that may re-export its names.
    Package,
    File,
}

impl Outline {
    pub(crate) fn names_any(&self, names: &[&str]) -> bool {
        let mentioned = self.mentions.iter().map(|mention| &mention.name);
        self.imports.iter().chain(mentioned).any(|name| names.contains(&name.as_str()))
    }
}

/// How to recognise the files whose imports do not show all that they run.
pub struct BlindSpots {
    /// Whether a file loads code by a name that it does not spell out, or that cannot be resolved.
    pub loads_anything: Box<dyn Fn(&Outline) -> bool>,
    /// Imports and names with which a file starts programs.
    pub starts_programs: &'static [&'static str],
}
