//! Where a suite's tests get the project's files, and the failures which suggest another place.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::facts::runs::{Failure, TestRun};

/// Each is nearer to CI's checkout than the one before, and slower.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Checkout {
    /// An overlay on the layers.
    #[default]
    Stacked,
    /// A copy, in which folders can be renamed.
    Copied,
    /// A copy in a folder that has the repository's name.
    Named,
}

/// Whether the run failed with `EXDEV`, which rootless overlayfs returns for a rename of a lower layer's folder.
pub(super) fn needs_copy(run: &TestRun) -> bool {
    let messages = run.tests.iter().filter_map(|test| test.failure.as_ref()).map(|failure| &failure.message);
    run.has_failures()
        && messages.chain([&run.run.tail]).any(|text| text.contains("ross-device link") || text.contains("EXDEV"))
}

/// Whether a failure shows the usual name of the project's folder, `work`, in a path or in quotes.
pub(super) fn shows_folder_name(failure: &Failure) -> bool {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\bwork/|["'`/]work\b"#).expect("the pattern is a constant"));
    NAME.is_match(&failure.message)
}
