//! What the rest of this crate asks of a language.

use std::collections::BTreeSet;

use proofbox_report::Files;

use crate::conventions::Conventions;
use crate::execution::Execution;
use crate::outline::{BlindSpots, Outline, Reach};
use crate::parsed::Parsed;
use crate::pattern::Pattern;
use crate::signatures::Signatures;

/// Each method that takes a path gives `None` or `false` for a file of another language.
pub trait Language: Sync {
    fn name(&self) -> &'static str;

    fn conventions(&self) -> &'static Conventions {
        &Conventions::DEFAULT
    }

    /// Checks a file's syntax.
    fn parse(&self, path: &str, text: &str) -> Option<Parsed>;

    /// The grammar for symbols, assertions, mutations and colours.
    fn grammar(&self, _path: &str) -> Option<tree_sitter::Language> {
        None
    }

    /// How its code divides into pieces that run separately. `None` if its lines cannot be measured.
    fn execution(&self) -> Option<&'static dyn Execution> {
        None
    }

    /// How its functions are declared. `None` if their calls cannot be compared.
    fn signatures(&self) -> Option<&'static dyn Signatures> {
        None
    }

    /// Whether a file is written in this language.
    fn owns(&self, path: &str) -> bool {
        self.grammar(path).is_some()
    }

    /// Whether a program reads the file itself when it uses it, with no compiler in between.
    fn is_interpreted(&self, _path: &str) -> bool {
        false
    }

    /// Whether a file is named as a test, or as the settings of a test runner.
    fn is_harness(&self, _path: &str) -> bool {
        false
    }

    /// Whether the runner loads a file for all tests around it, without any import.
    fn is_shared_fixture(&self, _path: &str) -> bool {
        false
    }

    /// For a source file that holds both: the product code of one version with the tests of another.
    fn swap_tests(&self, _path: &str, _product: &str, _harness: &str) -> Option<String> {
        None
    }

    /// The item, the line and the code of each example in a comment that runs as a test. The code is one function.
    fn doc_tests(&self, _source: &str) -> Vec<(String, u32, String)> {
        Vec::new()
    }

    /// For a language without a grammar: the line of each assertion, and its text without layout and comments.
    fn assertion_texts(&self, _source: &str) -> Vec<(u32, String)> {
        Vec::new()
    }

    /// Whether the runner awaits the asynchronous tests of this source.
    fn awaits_tests(&self, _source: &str) -> bool {
        true
    }

    /// Code by which a file could tell that it is tested, or alter the results.
    fn signs(&self, _path: &str, _in_harness: bool) -> Option<&'static Pattern> {
        None
    }

    /// Code whose result differs from run to run, beyond what all languages have: randomness, clocks and threads.
    fn nondeterminism(&self) -> Option<&'static Pattern> {
        None
    }

    /// How near an import in the file `from` comes to the file `to`.
    fn reach(&self, _from: &str, _import: &str, _to: &str) -> Reach {
        Reach::None
    }

    /// The same for the nearest of a file's imports.
    fn best_reach(&self, from: &str, imports: &BTreeSet<String>, to: &str) -> Reach {
        // The empty import stands for what a file sees without any.
        let spelled = imports.iter().map(String::as_str).chain([""]);
        let nearest = self.owns(from).then(|| spelled.map(|import| self.reach(from, import, to)).max());
        nearest.flatten().unwrap_or(Reach::None)
    }

    /// Whether running the file `from` may run the file `to`, as far as its imports show.
    fn may_run(&self, from: &str, outline: &Outline, to: &str) -> bool {
        self.best_reach(from, &outline.imports, to) > Reach::None
    }

    /// `None` if imports never show what a file runs.
    fn blind_spots(&self, _files: &dyn Files) -> Option<BlindSpots> {
        None
    }
}
