//! The search: runs inputs on both sides in rounds, and varies those that came nearest to the changed code.
//!
//! It is seeded, and counted in inputs. Only slow calls end it sooner.

mod corpus;
mod found;
mod results;
mod run;
mod target;
#[cfg(test)]
mod tests;

pub use results::{Candidate, Gap, SearchResult, Tally};
pub use run::{Budget, Proven, search};
