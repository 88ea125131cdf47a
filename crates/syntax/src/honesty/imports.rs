//! Where the names in a test file come from.

use std::collections::{BTreeMap, BTreeSet};

use crate::conventions::ImportStyle;
use crate::path::{join, split, tidy};
use crate::{harness, languages, pattern};

/// The names by which JavaScript tests are defined and judged.
pub(super) const FRAMEWORK: [&str; 5] = ["assert", "expect", "test", "it", "describe"];

#[derive(Clone, Debug, Default)]
pub(super) struct Imports {
    /// Names from the product or from libraries. `cart.total` and `total` mean the same if `cart` is one.
    pub outside: BTreeSet<String>,
    /// Names from the harness itself, which can be anything that the change wants them to be.
    pub own: BTreeSet<String>,
    /// The modules that each name comes from. `cart.total` makes `total` come from where `cart` does.
    pub origins: BTreeMap<String, BTreeSet<String>>,
    /// The module of each name that an import binds, and the members of the name that the file uses.
    pub bound: BTreeMap<String, (String, BTreeSet<String>)>,
    /// The original name for each that is imported under another.
    pub aliases: BTreeMap<String, String>,
    /// Every word of the imports, any of which may name a file.
    pub modules: BTreeSet<String>,
}

impl Imports {
    pub fn of(path: &str, source: &str) -> Self {
        // Patterns are slow to compile, so each is tried only if its keyword occurs.
        let forms = [
            ("import ", pattern!(r"(?m)^\s*from (?<from>[\w.]+) import (?<names>\([^)]*\)|.*)")),
            ("import ", pattern!(r"(?m)^\s*import (?<names>(?<from>[\w.]+)( as \w+)?)$")),
            ("import ", pattern!(r#"import (?<names>[^;'"]+?) from ['"](?<from>[^'"]+)"#)),
            ("require(", pattern!(r#"(?<names>\w+|\{[^}]*\}) = require\(['"](?<from>[^'"]+)"#)),
            ("\"", pattern!(r#"(?m)^\s*(import )?"(?<from>([^"\s]*/)?(?<names>\w+))"$"#)),
        ];
        let style = languages::conventions(path).imports;
        let mut imports = Self::default();
        let likely = forms.iter().filter(|(keyword, _)| source.contains(keyword));
        for found in likely.flat_map(|(_, form)| form.captures_iter(source)) {
            let from = &found["from"];
            let file = match from.strip_prefix('.') {
                Some(_) if from.contains('/') || style != ImportStyle::Dotted => tidy(&join(split(path).0, from)),
                Some(sibling) if !sibling.starts_with('.') => join(split(path).0, sibling),
                _ if style == ImportStyle::Dotted => from.trim_start_matches('.').replace('.', "/") + "/",
                _ => String::new(),
            };
            let is_own = harness::is_harness(&file) || pattern!(r"(?i)(^|[/_])(fakes?|stubs?)\b").is_match(&file);
            let names = pattern!(r"\w+").find_iter(&found["names"]).map(|name| name.as_str().to_owned());
            if is_own { &mut imports.own } else { &mut imports.outside }.extend(names);
            imports.add_origin(&found[0], &found["names"], from);
        }
        for statement in
            pattern!(r"(?m)^\s*(use|mod) [^;]*;").find_iter(source).filter(|_| style == ImportStyle::UseDeclarations)
        {
            imports.add_aliases(statement.as_str());
        }
        for chain in pattern!(r"\w+(\.\w+)+").find_iter(source) {
            let mut names = chain.as_str().split('.');
            let Some((from, members)) = names.next().and_then(|first| imports.bound.get_mut(first)) else { continue };
            for name in names {
                members.insert(name.to_owned());
                imports.origins.entry(name.to_owned()).or_default().insert(from.clone());
            }
        }
        imports
    }

    fn add_origin(&mut self, statement: &str, names: &str, from: &str) {
        self.add_aliases(statement);
        for name in pattern!(r"\w+").find_iter(names).map(|name| name.as_str()).filter(|name| *name != "as") {
            self.origins.entry(name.to_owned()).or_default().insert(from.to_owned());
            self.bound.insert(name.to_owned(), (from.to_owned(), BTreeSet::new()));
        }
    }

    fn add_aliases(&mut self, statement: &str) {
        self.modules.extend(pattern!(r"[\w-]+").find_iter(statement).map(|word| word.as_str().to_owned()));
        for found in pattern!(r"(\w+)(?: as |: +)(\w+)").captures_iter(statement) {
            self.aliases.insert(found[2].to_owned(), found[1].to_owned());
        }
    }
}
