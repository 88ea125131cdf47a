//! Some of a suite's tests, or another order, in the terms of each runner.

use proofbox_judge::TestResult;

use crate::part::Part;
use crate::registry::{runner_of, runners};
use crate::reported::reported_id;

#[derive(Clone, Copy, Debug, Default)]
pub struct Selection<'a> {
    /// `None` for all.
    pub tests: Option<&'a [TestResult]>,
    pub seed: Option<u32>,
    pub part: Option<&'a Part>,
    /// As JSON, the variants to send after each request that a test makes.
    pub requests: Option<&'a str>,
    /// No later check reads what each test file loads, so the reporter need not slow the run by watching that.
    pub skips_loads: bool,
}

impl Selection<'_> {
    /// Whether the test's runner can select it by name.
    pub fn can_name(test: &TestResult) -> bool {
        runner_of(test).is_none_or(|runner| runner.can_select(reported_id(test)))
    }

    /// The files for [`crate::mounts::SELECT`]. Each wrapper and reporter takes those that it understands.
    pub fn files(&self, dir: &str) -> Vec<(&'static str, String)> {
        let mut files: Vec<_> = self.seed.iter().map(|seed| ("seed", seed.to_string())).collect();
        files.extend(self.part.iter().flat_map(|part| part.files(dir)));
        files.extend(self.requests.map(|variants| ("requests", variants.into())));
        files.extend(self.skips_loads.then(|| ("skips-loads", String::new())));
        let Some(tests) = self.tests else { return files };
        // proofbox's own reporters select by id.
        files.push(("ids", tests.iter().map(reported_id).collect::<Vec<_>>().join("\n")));
        for runner in runners() {
            let own = tests.iter().filter(|test| test.runner.as_deref() == Some(runner.name()));
            files.extend(runner.select(&own.map(reported_id).collect::<Vec<_>>(), dir));
        }
        files
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proofbox_judge::Outcome;

    use super::*;
    use crate::reported::result;

    fn reported_by(runner: &str, id: &str) -> TestResult {
        TestResult { runner: Some(runner.into()), ..result(id, Outcome::Passed) }
    }

    #[test]
    fn a_test_goes_to_its_own_runner_however_its_id_is_spelled() {
        let lookalike = reported_by("pytest", "a.py::test[b.rs::c > d.TestE (doc test)");
        let tests = [lookalike.clone(), reported_by("cargo", "src/lib.rs::tests::f #2")];
        let listed = Selection { tests: Some(&tests), ..Selection::default() }.files("");
        let files: BTreeMap<_, _> = listed.iter().cloned().collect();
        assert_eq!(files.len(), listed.len(), "two runners write the same file");
        assert_eq!([&files["paths"], &files["functions"], &files["last-titles"]], ["tests::f\n", "^()$", "^()$"]);
        assert!(Selection::can_name(&lookalike));
        assert!(!Selection::can_name(&reported_by("cargo", "src/lib.rs - f (doc test) #2")));
    }
}
