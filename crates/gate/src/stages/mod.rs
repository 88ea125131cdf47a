//! The stages, cheapest first. Each adds to the observations, and none decides.

mod crossed;
mod loaded;
pub(crate) mod reading;
pub(crate) mod setup;
pub(crate) mod suite;
pub(crate) mod syntax;
mod tests;

use proofbox_git::Tree;
use proofbox_model::{Change, FileChange};

/// The change under test, with its submodules' files in place.
pub(crate) struct Subject<'a> {
    pub change: &'a Change,
    pub base: Tree<'a>,
    pub tree: Tree<'a>,
    pub differences: Vec<FileChange>,
}
