//! Finds the definitions that a change renames and otherwise leaves as they are.

use std::collections::BTreeMap;

use proofbox_report::Files;
use proofbox_report::text::has_word;

use crate::harness::is_harness;
use crate::languages::is_source;
use crate::nodes::text_of;
use crate::outline::{Definition, Outline};
use crate::path::extension;
use crate::symbols::outline;
use crate::tree::parse;

/// How many pairs of a lost and a new name are tried in one file.
const MAX_PAIRS: usize = 50;

/// Old names, and their new ones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Renames(BTreeMap<String, String>);

/// The digests of a definition and of its members.
fn code_of(outline: &Outline, name: &str) -> Vec<u64> {
    let is_part = |one: &&Definition| one.name == name || one.owner.as_deref() == Some(name);
    outline.definitions.iter().filter(is_part).map(|one| one.digest).collect()
}

/// Whether any source file defines or mentions the name.
fn is_in_use(files: &dyn Files, name: &str) -> bool {
    files.paths().into_iter().filter(|path| is_source(path)).any(|path| {
        let Some(text) = files.text(path).filter(|text| has_word(text, name)) else { return false };
        let found = outline(path, &text);
        found.is_unread
            || found.definitions.iter().any(|one| one.name == name)
            || found.mentions.iter().any(|one| one.name == name)
    })
}

/// Whether settings, templates or the product's strings may refer to the name, as an entry point does.
fn is_referred_to(files: &dyn Files, name: &str) -> bool {
    let is_read = |path: &&str| {
        !(["md", "rst", "txt", "lock"].contains(&extension(path)) || (is_source(path) && is_harness(path)))
    };
    let refers = |text: String| {
        text.match_indices(name).any(|(at, _)| {
            let (before, after) = (&text[..at], &text[at + name.len()..]);
            before.ends_with([':', '.', '"', '\'']) && !after.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        })
    };
    files.paths().into_iter().filter(is_read).filter_map(|path| files.text(path)).any(refers)
}

impl Renames {
    /// A rename counts only if the code is the same, the old name is gone everywhere, and the new one was free.
    pub fn find(base: &dyn Files, change: &dyn Files, changed: &[String]) -> Self {
        let mut found = BTreeMap::new();
        for path in changed.iter().filter(|path| is_source(path) && !is_harness(path)) {
            let Some((old_text, new_text)) = base.text(path).zip(change.text(path)) else { continue };
            let (old, new) = (outline(path, &old_text), outline(path, &new_text));
            let only = |one: &Outline, other: &Outline| -> Vec<String> {
                let own = one.definitions.iter().filter(|one| !one.is_test && code_of(other, &one.name).is_empty());
                own.map(|one| one.name.clone()).collect()
            };
            let (lost, gained) = (only(&old, &new), only(&new, &old));
            for (from, to) in lost.iter().flat_map(|from| gained.iter().map(move |to| (from, to))).take(MAX_PAIRS) {
                let renamed = Self([(from.clone(), to.clone())].into()).apply(path, &old_text);
                let is_same = renamed.is_some_and(|text| code_of(&outline(path, &text), to) == code_of(&new, to));
                if is_same
                    && !found.values().any(|taken| taken == to)
                    && !is_in_use(change, from)
                    && !is_referred_to(change, from)
                    && !is_in_use(base, to)
                {
                    found.entry(from.clone()).or_insert_with(|| to.clone());
                }
            }
        }
        Self(found)
    }

    pub fn reversed(&self) -> Self {
        Self(self.0.iter().map(|(from, to)| (to.clone(), from.clone())).collect())
    }

    /// The source with its identifiers renamed. Strings stay. `None` if nothing changes.
    pub fn apply(&self, path: &str, source: &str) -> Option<String> {
        let tree = self.0.keys().any(|name| source.contains(name)).then(|| parse(path, source))??;
        let (mut renamed, mut copied, mut pending) = (String::new(), 0, vec![tree.root_node()]);
        while let Some(node) = pending.pop() {
            pending.extend(node.children(&mut node.walk()).collect::<Vec<_>>().into_iter().rev());
            if let Some(name) = self
                .0
                .get(text_of(node, source))
                .filter(|_| node.child_count() == 0 && node.kind().contains("identifier"))
            {
                renamed.extend([&source[copied..node.start_byte()], name]);
                copied = node.end_byte();
            }
        }
        (copied > 0).then(|| renamed + &source[copied..])
    }

    /// A tree as it would be after the renames.
    pub fn applied_to<'a>(&'a self, files: &'a dyn Files) -> impl Files + 'a {
        Renamed { renames: self, files }
    }
}

struct Renamed<'a> {
    renames: &'a Renames,
    files: &'a dyn Files,
}

impl Files for Renamed<'_> {
    fn paths(&self) -> Vec<&str> {
        self.files.paths()
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        let bytes = self.files.read(path)?;
        let renamed = str::from_utf8(&bytes).ok().and_then(|source| self.renames.apply(path, source));
        Some(renamed.map_or(bytes, String::into_bytes))
    }

    fn has(&self, path: &str) -> bool {
        self.files.has(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str =
        "def total(prices):\n    return sum(prices)\n\nclass Cart:\n    def size(self):\n        return 1\n";

    fn renames(new: &str, other: &str) -> Vec<(String, String)> {
        let tree = |text: &str| BTreeMap::from([("a.py".to_owned(), text.to_owned()), ("b.py".into(), other.into())]);
        Renames::find(&tree(OLD), &tree(new), &["a.py".into()]).0.into_iter().collect()
    }

    #[test]
    fn only_unaltered_code_under_a_free_name_is_renamed() {
        let renamed = OLD.replace("total", "subtotal");
        assert_eq!(renames(&renamed, "# total"), [("total".into(), "subtotal".into())]);
        assert_eq!(renames(&OLD.replace("Cart", "Basket"), ""), [("Cart".into(), "Basket".into())]);
        assert_eq!(renames(&renamed.replace("sum", "max"), ""), []);
        assert_eq!(renames(&OLD.replace("Cart", "Basket").replace('1', "2"), ""), []);
        assert_eq!(renames(&renamed, "import a\na.total([])"), []);
        assert_eq!(renames(&renamed, "ENTRY = 'a:total'"), []);
        assert_eq!(renames(&renamed, "def subtotal(): pass"), []);
    }

    #[test]
    fn strings_keep_the_old_name() {
        let renames = Renames([("total".into(), "sum".into())].into());
        assert_eq!(renames.apply("a.js", "a.total('total', totals)").unwrap(), "a.sum('total', totals)");
    }
}
