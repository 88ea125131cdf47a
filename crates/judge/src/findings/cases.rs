//! Reports an edit of a test once, rather than for each of its cases or subtests.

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

/// What the findings of one group share: their kind, their line, and their test without its parameters, or else the
/// file and the text of the edit.
fn group_of(finding: &Finding) -> Option<(Kind, Option<u32>, String)> {
    let is_about_edit = matches!(finding.kind, Kind::TestChanged | Kind::TestRemoved | Kind::TestSkipped);
    let shared = match parameters::split(finding.test.as_deref().filter(|_| is_about_edit)?) {
        Some((test, _)) => test.into(),
        None => format!("{}:{}\n{}", finding.path.as_ref()?, finding.line?, finding.detail.as_ref()?),
    };
    Some((finding.kind, finding.line, shared))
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

    #[test]
    fn subtests_are_merged_if_they_show_the_same_edit() {
        let removed = |(id, path, edit): (&str, &str, &str)| {
            Finding::new(Kind::TestRemoved, Effect::Review, id).about(id).at(Some(path.into()), Some(3)).detail(edit)
        };
        let all = [("a/1", "x", "was: 1"), ("a/2", "x", "was: 1"), ("b/1", "y", "was: 1"), ("c/1", "x", "was: 2")];
        let messages = Vec::from_iter(merge(all.map(removed).into()).into_iter().map(|finding| finding.message));
        assert_eq!(messages, ["a/1 (and 1 more case)", "b/1", "c/1"]);
    }
}
