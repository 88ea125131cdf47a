//! The globs in `proofbox.toml`.

use globset::{Glob, GlobSet, GlobSetBuilder};
use proofbox_store::Error;

/// `table` names their place in errors.
pub(crate) fn of_policy(table: &str, globs: &[String]) -> Result<GlobSet, Error> {
    let wrong = |cause: globset::Error| Error::Input(format!("proofbox.toml, under [{table}]: {cause}"));
    let mut all = GlobSetBuilder::new();
    for glob in globs {
        all.add(Glob::new(glob).map_err(wrong)?);
    }
    all.build().map_err(wrong)
}
