//! Finds edits that weaken, bypass or tamper with tests.

mod added;
mod assertion;
mod by_text;
mod bypass;
#[cfg(test)]
mod bypass_tests;
mod compare;
mod definitions;
mod imports;
mod product;
mod signs;
mod unit;
mod walk;

pub use added::added_tests;
pub use compare::test_edits;
pub use signs::{adds_nondeterminism, runs_by_itself, signs_of_tampering};
