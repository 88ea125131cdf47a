//! What a search observed.

use std::collections::{BTreeMap, BTreeSet};

use crate::outcome::{DifferenceKind, Outcome};
use crate::value::Input;

#[derive(Debug, Default)]
pub struct SearchResult {
    /// For each changed function.
    pub tallies: BTreeMap<u32, Tally>,
    /// The differences that no proven marker covers come first.
    pub candidates: Vec<Candidate>,
    /// The markers of the tests' own calls on which the sides differ.
    pub markers_of_differing_tests: BTreeSet<u32>,
    pub inputs: usize,
    /// Slow calls ended the search early.
    pub ran_out_of_time: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// The inputs that reached the function's changed code, and that the base handled or rejected on purpose.
    pub compared: usize,
    /// Those of them that came through a function which the package offers.
    pub from_outside: usize,
    /// The markers of the inputs on which the sides agreed, with all of the outcome in view.
    pub agreed: BTreeSet<u32>,
    /// Some outcome differed, if only in private state, or could not be seen to its end.
    pub has_doubt: bool,
    /// Some call gave a result or output, or had an object to alter.
    pub has_shown_something: bool,
    /// The function takes only booleans, so a few inputs are all there is.
    pub is_exhausted: bool,
    /// Why nothing was compared.
    pub gap: Option<Gap>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// The base lacks the function, and no function that it has leads there.
    New,
    NoPublicCaller,
    Unrebuildable,
    /// No test calls it, and its types say too little.
    NoInputs,
    NotReached,
    /// Every input made the base fail.
    Rejected,
    Effects,
    Budget,
    /// Its code could not be loaded, or the harness not built.
    NoWorker,
    /// Made-up inputs are not run without a sandbox.
    NoSandbox,
}

/// A difference that is not yet confirmed.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// The changed function that it is put down to.
    pub function: u32,
    /// The changed functions that may be the cause.
    pub suspects: BTreeSet<u32>,
    /// The markers of the changed code that it ran.
    pub markers: BTreeSet<u32>,
    /// All of those markers are proven.
    pub is_covered: bool,
    pub kind: DifferenceKind,
    /// The sides differ only where the input has the literals that both a test and the new code have.
    pub is_tied_to_literals: bool,
    /// Inputs that show it, best first, each with its outcomes on the base, on the base again, and on the change.
    pub examples: Vec<(Input, [Outcome; 3])>,
}
