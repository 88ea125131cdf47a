//! Tells the product from the harness: its tests, their fixtures, and the runner's settings.

use crate::languages::{LANGUAGES, is_source};
use crate::path::{extension, in_folder_named, split};
use crate::{languages, pattern};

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

pub fn in_test_folder(path: &str) -> bool {
    in_folder_named(path, &TEST_FOLDERS)
}

/// Whether all of a file belongs to the harness.
pub fn is_harness(path: &str) -> bool {
    in_test_folder(path)
        || (path.to_ascii_lowercase().contains("test")
            && pattern!(r"(?i)(^|/)test[_-]?(utils?|helpers?|lib|support)[./]").is_match(path))
        || ["snap", "golden", "bats", "ambr"].contains(&extension(path))
        || LANGUAGES.iter().any(|language| language.is_harness(path))
}

/// Whether a file is named as one that holds tests, and not fixtures or settings.
pub fn names_tests(path: &str) -> bool {
    pattern!(r"^test[_.-]|[._-](test|spec)s?\.").is_match(split(path).1) && is_source(path)
}

/// Whether the runner loads a file for all tests around it, without any import.
pub fn is_shared_fixture(path: &str) -> bool {
    LANGUAGES.iter().any(|language| language.is_shared_fixture(path))
}

/// Whether a product file may hold tests too.
pub fn may_hold_inline_tests(path: &str) -> bool {
    languages::conventions(path).has_inline_tests
}

/// The product code of one version of a source file, with the tests of another. `None` if it cannot hold tests.
pub fn swap_inline_tests(path: &str, product: &str, harness: &str) -> Option<String> {
    LANGUAGES.iter().find_map(|language| language.swap_tests(path, product, harness))
}

pub(crate) fn without_inline_tests(path: &str, text: &str) -> String {
    swap_inline_tests(path, text, "").unwrap_or_else(|| text.to_owned())
}
