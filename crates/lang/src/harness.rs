//! Tells the product from the harness: its tests, their fixtures, and the runner's settings.

use crate::ECOSYSTEMS;
use crate::project::{extension, in_folder_named};

const TEST_FOLDERS: [&str; 12] = [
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
        || ["snap", "golden", "bats", "ambr"].contains(&extension(path))
        || ECOSYSTEMS.iter().any(|ecosystem| ecosystem.is_harness(path))
}

/// The file that has the product of one version and the harness of another. `None` is a missing file.
pub fn graft(path: &str, product: Option<&[u8]>, harness: Option<&[u8]>) -> Option<Vec<u8>> {
    if is_harness(path) {
        return harness.map(<[u8]>::to_vec);
    }
    let texts = std::str::from_utf8(product?).ok().zip(std::str::from_utf8(harness.unwrap_or_default()).ok());
    let grafted = texts
        .and_then(|(product, harness)| ECOSYSTEMS.iter().find_map(|ecosystem| ecosystem.graft(path, product, harness)));
    grafted.map(String::into_bytes).or(product.map(<[u8]>::to_vec))
}

/// Whether an edit changes the harness.
pub fn is_edited(path: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> bool {
    is_harness(path)
        || if new.is_some() {
            graft(path, new, old).as_deref() != new
        } else {
            graft(path, old, None).as_deref() != old
        }
}
