//! Separates the product from the harness in files that hold both, and finds the tests' fixtures.

use proofbox_judge::StaticFinding;
use proofbox_report::Files;
use proofbox_syntax::harness::{is_harness, swap_inline_tests};
use proofbox_syntax::path::{extension, split};
use proofbox_syntax::{data, honesty, is_source};
use serde_json::Value;

use crate::registry::{ECOSYSTEMS, is_manifest};

/// The file that has the product of one version and the harness of another. `None` is a missing file.
pub fn swap_tests(path: &str, product: Option<&[u8]>, harness: Option<&[u8]>) -> Option<Vec<u8>> {
    if is_harness(path) {
        return harness.map(<[u8]>::to_vec);
    }
    let texts = std::str::from_utf8(product?).ok().zip(std::str::from_utf8(harness.unwrap_or_default()).ok());
    let swapped = texts.and_then(|(product, harness)| {
        swap_inline_tests(path, product, harness)
            .or_else(|| ECOSYSTEMS.iter().find_map(|ecosystem| ecosystem.swap_tests(path, product, harness)))
    });
    swapped.map(String::into_bytes).or(product.map(<[u8]>::to_vec))
}

/// Whether an edit changes the harness.
pub fn is_edited(path: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> bool {
    is_harness(path)
        || if new.is_some() {
            swap_tests(path, new, old).as_deref() != new
        } else {
            swap_tests(path, old, None).as_deref() != old
        }
}

/// The lines by which a file newly detects the test framework, alters it, or makes it check less.
pub fn signs_of_tampering(path: &str, old: &str, new: &str) -> Vec<StaticFinding> {
    let weakened = ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.weakened_checks(path, old, new));
    honesty::signs_of_tampering(path, old, new).into_iter().chain(weakened).collect()
}

/// Whether a data file is named by the tests and by no product code, and so is their fixture wherever it lies.
pub fn is_fixture(files: &dyn Files, path: &str) -> bool {
    let names_it = |in_tests: bool| {
        let mut sources = files.paths().into_iter().filter(|other| is_source(other) && is_harness(other) == in_tests);
        sources.any(|source| files.text(source).is_some_and(|text| text.contains(split(path).1)))
    };
    is_data(path) && files.has(path) && names_it(true) && !names_it(false)
}

fn is_data(path: &str) -> bool {
    ["json", "jsonl", "csv", "tsv", "yaml", "yml", "txt", "xml", "out", "expected"].contains(&extension(path))
        && !is_manifest(path)
}

/// Whether a fixture holds less than it did. A test that loops over it would then pass with less to show.
pub fn shrinks(path: &str, old: &str, new: &str) -> bool {
    fn items(value: &Value) -> usize {
        value
            .as_array()
            .into_iter()
            .flatten()
            .map(|item| 1 + items(item))
            .chain(data::entries(value).map(|(_, inner)| items(inner)))
            .sum()
    }
    let size = |text: &str| {
        serde_json::from_str(text).ok().filter(|_| extension(path) == "json").map_or_else(
            || text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')).count(),
            |value| items(&value),
        )
    };
    is_data(path) && size(new) < size(old)
}
