//! Finds the tests that a change adds to a file.

use proofbox_judge::TestName;

use super::unit::Unit;
use super::walk::units;
use crate::path::in_folder_named;
use crate::{harness, languages, pattern};

/// The new tests that assert something. Where tests have titles, one name without any stands for all of the file's.
pub fn added_tests(path: &str, old: &str, new: &str) -> Vec<TestName> {
    let may_hold_tests =
        harness::names_tests(path) || harness::may_hold_inline_tests(path) || path.ends_with("/tests.py");
    if !may_hold_tests || in_folder_named(path, &["fixtures", "__fixtures__", "testdata", "test_data"]) {
        return Vec::new();
    }
    let (old, new) = (units(path, old, &[]), units(path, new, &[]));
    let is_nested = |unit: &Unit| {
        let around = unit.name.names.split_last().map_or(&[][..], |(_, around)| around);
        !around.is_empty() && new.iter().any(|outer| outer.name.names == around)
    };
    let conventions = languages::conventions(path);
    // These are named like tests, but runners do not report them so.
    let is_other = |unit: &Unit| {
        unit.name.names.iter().any(|name| pattern!(r"^(\(doc test\)$|TestMain$|Example)").is_match(name))
            || (conventions.exports_by_capital
                && unit.name.names.iter().any(|name| name.starts_with(char::is_lowercase)))
            || unit.code.iter().take_while(|token| *token != "def").any(|token| token == "fixture")
    };
    let is_new = |unit: &&Unit| old.iter().all(|known| known.name.names != unit.name.names);
    let tests =
        new.iter().filter(|unit| unit.is_test && !unit.assertions.is_empty() && !is_nested(unit) && !is_other(unit));
    let names = tests.filter(is_new).map(|unit| unit.name.clone());
    if conventions.tests_have_titles {
        names.take(1).map(|first| TestName { names: Vec::new(), ..first }).collect()
    } else {
        names.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn helpers_and_fixtures_are_no_new_tests() {
        let old = "def test_old():\n    assert a\n";
        let new = "@pytest.fixture\ndef test_db():\n    assert a\ndef test_new():\n    def test_inner():\n        assert b\n    assert c\n";
        let names: Vec<_> =
            added_tests("test_a.py", old, &format!("{old}{new}")).into_iter().map(|test| test.names).collect();
        assert_eq!(names, [["test_new"]]);
        assert!(added_tests("a.test.js", "", "test(`adds ${a}`, () => expect(a).toBe(1));")[0].names.is_empty());
        assert_eq!(added_tests("a_test.go", "", "package a\nfunc testBoth(t *T) { if a { t.Fail() } }"), []);
        assert_eq!(added_tests("fixtures/test_a.py", "", old), []);
    }
}
