//! Computes the confidence level. A model's output can never raise it.

use proofbox_report::text::count;
use proofbox_report::{Confidence, LineState, Tests, Verdict};

use crate::facts::check::Facts;
use crate::facts::lines::CodeKind;
use crate::measure::{MeasuredCode, MeasuredFile};

const MUTATE: &str = "have the changed lines mutated, with `proofbox review`";

pub(crate) fn of(verdict: Verdict, facts: &Facts, tests: &Tests, files: &[MeasuredFile<'_>]) -> Confidence {
    let at = |level, raise: &str| Confidence { level, raise: vec![raise.into()] };
    match verdict {
        Verdict::Fail => return at(1, "fix what fails"),
        Verdict::Inconclusive => return at(1, "remove what kept the check from telling"),
        Verdict::Review => return at(2, "remove each reason for review"),
        Verdict::Pass if tests.left_out > 0 => return at(2, "check it without --quick"),
        Verdict::Pass => {}
    }
    let mutations = facts.review.as_ref().and_then(|review| review.mutations.as_ref());
    let (noticed, tried, untried) = mutations.map_or((0, 0, 0), |all| (all.noticed, all.tried(), all.untried));
    let is_proven = !tests.fixed.is_empty() || !tests.fail_without_change.is_empty();
    let is_measured = |file: &&MeasuredFile<'_>| {
        let is_known = |one: &MeasuredCode<'_>| one.state == LineState::Ran || one.code.kind == CodeKind::Declaration;
        !file.code.is_empty() && file.code.iter().all(is_known)
    };
    let unmeasured = files.iter().filter(|file| !is_measured(file)).count();
    let notice = format!("add tests that notice {} of the changed lines", count(tried - noticed, "more mutation"));
    let (for_four, for_five) = (
        [
            (
                unmeasured > 0,
                format!("read the {} in which not every changed line was seen to run", count(unmeasured, "file")),
            ),
            (tried == 0 && !is_proven, "add a test that fails without the change".into()),
            (noticed * 5 < tried * 4, notice.clone()),
        ],
        [
            (facts.review.is_none(), MUTATE.into()),
            (facts.review.is_some() && (mutations.is_none() || untried > 0), "try every mutation; see --mutate".into()),
            (noticed < tried && noticed * 5 >= tried * 4, notice),
            (!tests.flaky.is_empty(), format!("steady the {}", count(tests.flaky.len(), "flaky test"))),
            (facts.review.iter().any(|one| one.unfinished().is_some()), "give the review a larger budget".into()),
        ],
    );
    let wanting = |all: &[(bool, String)]| {
        all.iter().filter(|(is_wanting, _)| *is_wanting).map(|(_, what)| what.clone()).collect::<Vec<_>>()
    };
    let (for_four, for_five) = (wanting(&for_four), wanting(&for_five));
    // A change with no line to mutate cannot get above 4.
    let level = if for_four.is_empty() { 4 + u8::from(for_five.is_empty() && tried > 0) } else { 3 };
    Confidence { level, raise: [for_four, for_five].concat() }
}

#[cfg(test)]
mod tests {
    use proofbox_report::{Mutation, Mutations};

    use super::*;
    use crate::ReviewFacts;

    fn level(is_proven: bool, mutations: Option<[usize; 3]>, cut_short: bool) -> u8 {
        let one = Mutation { path: "a".into(), line: 1, was: "1".into(), now: "2".into() };
        let review = mutations.map(|[noticed, unnoticed, untried]| ReviewFacts {
            mutations: Some(Mutations { noticed, unnoticed: vec![one; unnoticed], untried, unbuilt: 0 }),
            cut_short: cut_short.then(String::new),
            ..ReviewFacts::default()
        });
        let tests = Tests { fixed: Vec::from_iter(is_proven.then(String::new)), ..Tests::default() };
        let confidence = super::of(Verdict::Pass, &Facts { review, ..Facts::default() }, &tests, &[]);
        assert_eq!(confidence.raise.is_empty(), confidence.level == 5);
        confidence.level
    }

    #[test]
    fn a_pass_rises_as_tests_are_seen_to_notice_the_change() {
        assert_eq!([level(false, None, false), level(true, None, false)], [3, 4]);
        assert_eq!([level(true, Some([3, 1, 0]), false), level(false, Some([4, 1, 0]), false)], [3, 4]);
        assert_eq!([level(false, Some([4, 0, 1]), false), level(false, Some([4, 0, 0]), true)], [4, 4]);
        assert_eq!(level(false, Some([4, 0, 0]), false), 5);
    }
}
