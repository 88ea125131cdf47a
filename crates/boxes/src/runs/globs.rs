//! The patterns of `run --keep`.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};
use proofbox_store::Error;

/// As in `.gitignore`, a bare name matches in every folder, and a folder matches everything in it.
pub(super) fn globs(patterns: &[String], dir: &Path) -> Result<GlobSet, Error> {
    let mut set = GlobSet::builder();
    for pattern in patterns {
        let wrong = |why: String| {
            Error::Input(format!("{pattern:?} is no glob of the project's files ({why}); write it like 'dist/*.whl'"))
        };
        if pattern.starts_with('/') || pattern.split('/').any(|part| part == "..") {
            return Err(wrong("it leaves the folder".into()));
        }
        let anywhere = if pattern.contains('/') { "" } else { "**/" };
        let own = format!("{anywhere}{}", pattern.trim_start_matches("./").trim_end_matches('/'));
        let whole = Path::new(&globset::escape(&dir.to_string_lossy())).join(own).to_string_lossy().into_owned();
        for glob in [format!("{whole}/**"), whole] {
            set.add(
                GlobBuilder::new(&glob)
                    .literal_separator(true)
                    .build()
                    .map_err(|cause| wrong(cause.kind().to_string()))?,
            );
        }
    }
    set.build().map_err(|cause| Error::Input(cause.to_string()))
}
