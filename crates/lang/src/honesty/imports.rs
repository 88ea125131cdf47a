//! Where the names in a test file come from.

use std::collections::BTreeSet;

use crate::project::{join, split, tidy};
use crate::{harness, pattern};

/// The names by which JavaScript tests are defined and judged.
pub(super) const FRAMEWORK: [&str; 5] = ["assert", "expect", "test", "it", "describe"];

#[derive(Default)]
pub(super) struct Imports {
    /// Names from the product or from libraries. `cart.total` and `total` mean the same if `cart` is one.
    pub outside: BTreeSet<String>,
    /// Names from the harness itself, which can be anything that the change wants them to be.
    pub own: BTreeSet<String>,
}

impl Imports {
    pub fn of(path: &str, source: &str) -> Self {
        let forms = [
            pattern!(r"(?m)^\s*from (?<from>[\w.]+) import (?<names>\([^)]*\)|.*)"),
            pattern!(r"(?m)^\s*import (?<names>(?<from>[\w.]+)( as \w+)?)$"),
            pattern!(r#"import (?<names>[^;'"]+?) from ['"](?<from>[^'"]+)"#),
            pattern!(r#"(?<names>\w+|\{[^}]*\}) = require\(['"](?<from>[^'"]+)"#),
            pattern!(r#"(?m)^\s*(import )?"(?<from>([^"\s]*/)?(?<names>\w+))"$"#),
        ];
        let mut imports = Self::default();
        for found in forms.iter().flat_map(|form| form.captures_iter(source)) {
            let from = &found["from"];
            let file = match from.strip_prefix('.') {
                Some(_) if from.contains('/') || !path.ends_with(".py") => tidy(&join(split(path).0, from)),
                Some(sibling) if !sibling.starts_with('.') => join(split(path).0, sibling),
                _ if path.ends_with(".py") => from.trim_start_matches('.').replace('.', "/") + "/",
                _ => String::new(),
            };
            let is_own = harness::is_harness(&file) || pattern!(r"(?i)(^|[/_])(fakes?|stubs?)\b").is_match(&file);
            let names = pattern!(r"\w+").find_iter(&found["names"]).map(|name| name.as_str().to_owned());
            if is_own { &mut imports.own } else { &mut imports.outside }.extend(names);
        }
        imports
    }
}
