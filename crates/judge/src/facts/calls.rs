//! What was observed when both sides got the same calls and requests.

use std::collections::BTreeSet;

use proofbox_calls::{DifferenceKind, Tally};
use proofbox_report::Witness;

#[derive(Clone, Debug, Default)]
pub struct CallFacts {
    pub inputs: usize,
    pub requests: usize,
    pub ran_out_of_time: bool,
    pub functions: Vec<ComparedFunction>,
    pub differences: Vec<CallDifference>,
    /// The markers of the tests' own calls on which the sides differ.
    pub markers_of_differing_tests: BTreeSet<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct ComparedFunction {
    pub name: String,
    pub path: String,
    pub line: u32,
    pub tally: Tally,
    /// The markers of the changed constants and imports that it uses.
    pub load_markers: BTreeSet<u32>,
    /// It may alter something that outcomes do not show, such as a global variable.
    pub may_hide_effects: bool,
}

#[derive(Clone, Debug)]
pub struct CallDifference {
    /// The changed function or the route.
    pub subject: String,
    pub path: Option<String>,
    pub line: Option<u32>,
    pub witness: Witness,
    pub kind: DifferenceKind,
    /// The markers of the changed code that the call ran.
    pub markers: BTreeSet<u32>,
    /// The sides differ only where the input has the literals that both a test and the new code have.
    pub is_tied_to_literals: bool,
    /// The call is one that the package does not offer, and its own callers were compared too.
    pub is_hidden_by_callers: bool,
}

impl CallFacts {
    pub fn extend(&mut self, other: Self) {
        self.inputs += other.inputs;
        self.requests += other.requests;
        self.ran_out_of_time |= other.ran_out_of_time;
        self.functions.extend(other.functions);
        self.differences.extend(other.differences);
        self.markers_of_differing_tests.extend(other.markers_of_differing_tests);
    }
}
