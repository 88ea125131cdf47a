//! Searches for a call on which a change and its base behave differently. It makes inputs, compares outcomes and shrinks
//! witnesses alike for every language. No I/O: a [`Worker`] runs the calls.

mod catalog;
mod confirm;
mod function;
pub mod literal;
mod outcome;
pub mod requests;
mod script;
mod search;
mod seeds;
mod shrink;
mod types;
mod value;
mod vary;
mod witness;
mod worker;

pub use catalog::{Catalog, Hints};
pub use confirm::{FreshWorkers, confirm};
pub use function::{Function, Location, Parameter, Passing, Role};
pub use outcome::{DifferenceKind, ERROR, End, Exception, Outcome, Place, Root, Step};
pub use script::{Dialect, Script};
pub use search::{Budget, Candidate, Gap, Proven, SearchResult, Tally, search};
pub use seeds::RecordedCall;
pub use types::{Shape, Type};
pub use value::{Call, Float, Input, Made, Name, Value};
pub use witness::{Assertion, Witness};
pub use worker::{RunOptions, Worker};
