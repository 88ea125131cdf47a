//! Tells the product from the harness: its tests, their fixtures, and the runner's settings.

use proofbox_report::Files;
use serde_json::Value;

use crate::project::{extension, in_folder_named, split};
use crate::{ECOSYSTEMS, code, data};

const TEST_FOLDERS: [&str; 15] = [
    "golden",
    "goldens",
    "snapshots",
    "test",
    "tests",
    "__tests__",
    "spec",
    "specs",
    "e2e",
    "testdata",
    "test_data",
    "fixtures",
    "__fixtures__",
    "__snapshots__",
    "__mocks__",
];

pub(crate) fn in_test_folder(path: &str) -> bool {
    in_folder_named(path, &TEST_FOLDERS)
}

/// Whether all of a file belongs to the harness.
pub fn is_harness(path: &str) -> bool {
    in_test_folder(path)
        || (path.to_ascii_lowercase().contains("test")
            && crate::pattern!(r"(?i)(^|/)test[_-]?(utils?|helpers?|lib|support)[./]").is_match(path))
        || ["snap", "golden", "bats", "ambr"].contains(&extension(path))
        || ECOSYSTEMS.iter().any(|ecosystem| ecosystem.is_harness(path))
}

/// Whether a file is named as one that holds tests, and not fixtures or settings.
pub(crate) fn names_tests(path: &str) -> bool {
    crate::pattern!(r"^test[_.-]|[._-](test|spec)s?\.").is_match(split(path).1) && code::is_source(path)
}

/// The file that has the product of one version and the harness of another. `None` is a missing file.
pub fn swap_tests(path: &str, product: Option<&[u8]>, harness: Option<&[u8]>) -> Option<Vec<u8>> {
    if is_harness(path) {
        return harness.map(<[u8]>::to_vec);
    }
    let texts = std::str::from_utf8(product?).ok().zip(std::str::from_utf8(harness.unwrap_or_default()).ok());
    let grafted = texts.and_then(|(product, harness)| {
        ECOSYSTEMS.iter().find_map(|ecosystem| ecosystem.swap_tests(path, product, harness))
    });
    grafted.map(String::into_bytes).or(product.map(<[u8]>::to_vec))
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

/// Whether a data file is named by the tests and by no product code, and so is their fixture wherever it lies.
pub fn is_fixture(files: &dyn Files, path: &str) -> bool {
    let names_it = |in_tests: bool| {
        let mut sources =
            files.paths().into_iter().filter(|other| code::is_source(other) && is_harness(other) == in_tests);
        sources.any(|source| files.text(source).is_some_and(|text| text.contains(split(path).1)))
    };
    is_data(path) && files.has(path) && names_it(true) && !names_it(false)
}

fn is_data(path: &str) -> bool {
    ["json", "jsonl", "csv", "tsv", "yaml", "yml", "txt", "xml", "out", "expected"].contains(&extension(path))
        && !crate::is_manifest(path)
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
