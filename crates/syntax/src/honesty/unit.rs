//! What the walk finds in a test file: tests, helpers and their steps.

use std::collections::BTreeSet;

use proofbox_judge::TestName;

use super::assertion::Assertion;
use super::imports::Imports;
use crate::tokens::Tokens;

/// A test, a helper, or the code of a file outside any.
#[derive(Clone, Debug)]
pub(super) struct Unit {
    pub name: TestName,
    pub is_test: bool,
    pub assertions: Vec<Assertion>,
    /// The rows of the tables that the unit loops over.
    pub rows: BTreeSet<Vec<Tokens>>,
    pub parameters: Vec<String>,
    /// Its code, with its attributes.
    pub code: Tokens,
    /// Names that it gives another meaning: mocks, and for a file its own functions.
    pub replaced: BTreeSet<String>,
    /// Members of other objects that the unit assigns to.
    pub assigned: BTreeSet<String>,
    pub calls: BTreeSet<String>,
    pub steps: Vec<Step>,
    /// All that it returns or yields, with variables spelled out.
    pub returns: Tokens,
    /// The runner calls it before tests.
    pub is_hook: bool,
    /// Only a file's own unit has them.
    pub imports: Option<Imports>,
}

impl Unit {
    pub fn add_assertions(&mut self, assertions: impl IntoIterator<Item = Assertion>) {
        for mut assertion in assertions {
            assertion.steps_before = self.steps.len();
            self.assertions.push(assertion);
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub action: Action,
    /// The classes, groups and functions around it.
    pub within: Vec<String>,
    pub guards: BTreeSet<String>,
    /// The step runs before each test of its class or group.
    pub in_hook: bool,
    /// The step is not part of a larger expression.
    pub is_statement: bool,
    /// The names in its code, as they are written.
    pub names: BTreeSet<String>,
}

/// Values have their variables spelled out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Bind {
        name: String,
        value: Tokens,
        is_field: bool,
    },
    /// Alters what a variable holds, as in `order.total = 5` or `rows.sort()`.
    Write {
        variable: String,
        value: Tokens,
    },
    Call {
        callee: Tokens,
    },
    /// `owner` is the object or module whose member is replaced. It is empty for a variable of the same package.
    Mock {
        owner: Tokens,
        name: String,
    },
    /// A mock that names its target by a dotted path, as in `patch("till.price.total")`.
    MockPath(String),
    MockModule(String),
}
