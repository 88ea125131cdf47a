//! Reads a change for the ways in which it could make tests agree with it.

mod assertion;
mod bypass;
mod compare;
mod definitions;
mod imports;
mod product;
mod signs;
mod walk;

pub use compare::test_edits;
pub use signs::{adds_chance, runs_by_itself, signs_of_tampering};
