//! Makes the same calls on the base and on the change. Workers are built and loaded while the tests run, and the search
//! begins when those have ended.

mod comparison;
mod language;
mod observed;
mod worker;

pub(crate) use comparison::beside_tests;
