//! Where the walk is, and what it has found so far.

use std::collections::{BTreeMap, BTreeSet};

use tree_sitter::Node;

use crate::honesty::assertion::Values;
use crate::honesty::imports::Imports;
use crate::honesty::unit::Unit;
use crate::language::Language;
use crate::tokens::Tokens;

#[derive(Clone, Default)]
pub(super) struct Scope {
    pub unit: usize,
    pub names: Vec<String>,
    pub values: Values,
    pub guards: BTreeSet<String>,
    /// The guards that come from the test's own `if`s, each with its condition as it is written.
    pub conditions: BTreeMap<String, Tokens>,
    pub rows: BTreeSet<Vec<Tokens>>,
    /// For each row of the innermost table, what the loop's variables stand for.
    pub cells: Vec<Values>,
    pub in_harness: bool,
    pub in_hook: bool,
    pub in_closure: bool,
    pub calls_deep: u8,
}

pub(super) struct Walk<'a> {
    pub path: &'a str,
    pub source: &'a str,
    pub language: &'static dyn Language,
    pub imports: Imports,
    /// Functions of the harness's other files.
    pub helpers: &'a [Unit],
    pub functions: BTreeMap<&'a str, Node<'a>>,
    pub units: Vec<Unit>,
    /// The conditions under which the current function has already returned.
    pub exits: BTreeSet<String>,
}

impl Scope {
    /// Enters a loop over a table. Its variables are identified by position, so that their names do not matter.
    pub fn run_over(&mut self, names: &[String], table: Vec<Vec<Tokens>>) {
        let depth =
            self.values.values().filter(|value| value.first().is_some_and(|first| first.starts_with('<'))).count();
        let places: Vec<String> = (depth..depth + names.len()).map(|place| format!("<{place}>")).collect();
        self.values.extend(names.iter().cloned().zip(places.iter().map(|place| vec![place.clone()])));
        self.cells = table
            .iter()
            .filter(|row| row.len() == names.len())
            .map(|row| places.iter().cloned().zip(row.clone()).collect())
            .collect();
        self.rows.extend(table);
    }
}
