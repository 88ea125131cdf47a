//! Unit tests, which sit inside source files.

use std::collections::BTreeMap;
use std::ops::Range;

use syn::spanned::Spanned;
use syn::{Attribute, Item, Meta};

use crate::parsed::is_parsable;
use crate::pattern;

/// Whether the attribute makes its item a test, or compiles it for tests only.
fn marks_test(attribute: &Attribute) -> bool {
    let name = attribute.path().segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
    match &attribute.meta {
        Meta::List(list) if name == "cfg" => {
            pattern!(r"^(test|all ?\((.*, )?test( ?,.*)?\))$").is_match(&list.tokens.to_string())
        }
        _ => ["test", "rstest", "test_case", "quickcheck"].contains(&name.as_str()),
    }
}

fn attributes(item: &Item) -> &[Attribute] {
    match item {
        Item::Mod(item) => &item.attrs,
        Item::Fn(item) => &item.attrs,
        Item::Use(item) => &item.attrs,
        Item::Impl(item) => &item.attrs,
        Item::Struct(item) => &item.attrs,
        Item::Enum(item) => &item.attrs,
        Item::Const(item) => &item.attrs,
        Item::Static(item) => &item.attrs,
        Item::Macro(item) => &item.attrs,
        Item::Trait(item) => &item.attrs,
        Item::Type(item) => &item.attrs,
        Item::ExternCrate(item) => &item.attrs,
        _ => &[],
    }
}

/// For each module of the product, by its path: where its test items are, and where it ends.
type Modules = BTreeMap<String, (Vec<Range<usize>>, usize)>;

fn modules(text: &str) -> Option<Modules> {
    fn walk(items: &[Item], path: String, end: usize, found: &mut Modules) {
        let mut tests = Vec::new();
        for item in items {
            if attributes(item).iter().any(marks_test) {
                tests.push(item.span().byte_range());
            } else if let Item::Mod(syn::ItemMod { ident, content: Some((braces, inner)), .. }) = item {
                walk(inner, format!("{path}::{ident}"), braces.span.close().byte_range().start, found);
            }
        }
        found.insert(path, (tests, end));
    }
    // Unlike `parse_file`, this keeps offsets as they are.
    let file: syn::File = is_parsable(text.as_bytes()).then(|| syn::parse_str(text).ok())??;
    let mut found = Modules::new();
    walk(&file.items, String::new(), text.len(), &mut found);
    Some(found)
}

/// `product` with the test items of `harness` in place of its own.
pub(super) fn swap_tests(product: &str, harness: &str) -> Option<String> {
    if !product.contains("test") && !harness.contains("test") {
        return None;
    }
    let (ours, theirs) = (modules(product)?, modules(harness)?);
    let texts = |text: &str, ranges: &[Range<usize>]| {
        ranges.iter().filter_map(|range| text.get(range.clone()).map(str::to_owned)).collect::<Vec<_>>()
    };
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    for (path, (tests, end)) in &ours {
        let mut wanted = theirs.get(path).map(|(tests, _)| texts(harness, tests)).unwrap_or_default();
        // A crate that only the tests needed may be one that the product now declares itself.
        let is_declared =
            |line: &str| product.match_indices(line).any(|(at, _)| tests.iter().all(|range| !range.contains(&at)));
        wanted.retain(|item| {
            !item.lines().last().is_some_and(|line| line.starts_with("extern crate ") && is_declared(line))
        });
        if wanted != texts(product, tests) {
            // Each takes the place of its counterpart, because macros must come before their use.
            let mut wanted = wanted.into_iter();
            edits.extend(tests.iter().map(|range| (range.clone(), wanted.next().unwrap_or_default())));
            edits.push((*end..*end, wanted.map(|item| format!("\n{item}\n")).collect()));
        }
    }
    edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
    let mut swapped = product.to_owned();
    for (range, text) in edits {
        swapped.get(range.clone())?;
        swapped.replace_range(range, &text);
    }
    Some(swapped)
}

/// The item, the line and the code of each example in a doc comment that is run as a test.
pub(super) fn doc_tests(source: &str) -> Vec<(String, u32, String)> {
    let blocks =
        pattern!(r"(?m)^[ \t]*//[/!] ?```(?<flags>.*)\n(?<code>(?:[ \t]*//[/!].*\n)*?)[ \t]*//[/!] ?```[ \t]*$")
            .captures_iter(source);
    let runs = |block: &regex::Captures<'_>| {
        block["flags"]
            .split([',', ' '])
            .all(|flag| matches!(flag, "" | "rust" | "should_panic") || flag.starts_with("edition"))
    };
    let example = |block: regex::Captures<'_>| {
        let whole = block.get_match();
        let item = pattern!(r"(?m)^[^/\n]*\b(?:fn|struct|enum|trait|type|mod|static|macro_rules!) +(\w+)")
            .captures(&source[whole.end()..]);
        let item = item
            .filter(|_| !whole.as_str().trim_start().starts_with("//!"))
            .map_or("doc".to_owned(), |item| item[1].to_owned());
        let code = pattern!(r"(?m)^[ \t]*//[/!] ?(# )?").replace_all(&block["code"], "").replace("fn main()", "");
        (item, proofbox_report::text::line_at(source, whole.start()), code)
    };
    blocks.filter(runs).map(example).collect()
}

#[cfg(test)]
mod tests {
    use super::swap_tests;

    #[test]
    fn tests_are_swapped_and_the_product_stays() {
        let file = |product: u8, test: u8| {
            format!("fn é() -> u8 {{ {product} }}\nmod a {{\n#[cfg(test)]\nmod t {{ const X: u8 = {test}; }}\n}}\n")
        };
        assert_eq!(swap_tests(&file(1, 1), &file(2, 2)), Some(file(1, 2)));
        assert_eq!(
            swap_tests("#[cfg(not(test))] fn a() {}", "#[test] fn b() {}").unwrap(),
            "#[cfg(not(test))] fn a() {}\n#[test] fn b() {}\n"
        );
        let product = "#[cfg(any(test, feature = \"std\"))]\nextern crate std;\n";
        assert_eq!(swap_tests(product, "#[cfg(test)]\nextern crate std;\n").unwrap(), product);
    }
}
