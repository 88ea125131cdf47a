//! Reports an edit of a parametrised test once, rather than for each of its cases.

use std::collections::BTreeMap;

use proofbox_report::text::count;
use proofbox_report::{Finding, Kind};

use crate::parameters;

/// Keeps the first of the findings that say the same about cases of one test, and counts the rest in its message.
pub(crate) fn merge(findings: Vec<Finding>) -> Vec<Finding> {
    let (mut merged, mut places) = (Vec::<(Finding, usize)>::new(), BTreeMap::new());
    for finding in findings {
        let place = group_of(&finding).map(|group| *places.entry(group).or_insert(merged.len()));
        match place.and_then(|place| merged.get_mut(place)) {
            Some((_, others)) => *others += 1,
            None => merged.push((finding, 0)),
        }
    }
    let with_count = |(mut finding, others): (Finding, usize)| {
        finding.message.extend((others > 0).then(|| format!(" (and {})", count(others, "more case"))));
        finding
    };
    merged.into_iter().map(with_count).collect()
}

/// What the findings of one group share: their kind, their place, and their test without its parameters.
fn group_of(finding: &Finding) -> Option<(Kind, Option<u32>, String)> {
    let is_about_edit = matches!(finding.kind, Kind::TestChanged | Kind::TestRemoved | Kind::TestSkipped);
    let (test, _) = parameters::split(finding.test.as_deref().filter(|_| is_about_edit)?)?;
    Some((finding.kind, finding.line, test.into()))
}

#[cfg(test)]
mod tests {
    use proofbox_report::Effect;

    use super::*;

    #[test]
    fn only_cases_of_the_same_edited_test_are_merged() {
        let messages = |kind, ids: &[&str]| -> Vec<String> {
            let findings = ids.iter().map(|id| Finding::new(kind, Effect::Review, *id).about(id));
            merge(findings.collect()).into_iter().map(|finding| finding.message).collect()
        };
        let ids = ["a[1]", "b[1]", "a[[2]]", "a[3]", "[api] c", "[api] d", "[api] e[1]", "[api] f[1]"];
        assert_eq!(messages(Kind::TestChanged, &ids), [&["a[1] (and 2 more cases)", "b[1]"], &ids[4..]].concat());
        assert_eq!(messages(Kind::Regression, &ids), ids);
    }
}
