//! Whether the tests that ran covered all of the change.

use proofbox_report::text::some_of;
use proofbox_report::{Effect, Finding, Kind};

use crate::facts::check::Facts;
use crate::facts::suite::SuiteFacts;
use crate::findings::assessment::{Assessment, NAME_THE_TESTS, in_suite};

/// A pass requires tests that ran under the base's policy and covered all of the change.
pub(crate) fn judge(facts: &Facts, assessment: &mut Assessment) {
    if facts.empty {
        assessment.add(Finding::new(Kind::Untested, Effect::Note, "the change is empty: its tree is the base's"));
    }
    if facts.policy_from_flag {
        assessment.add(Finding::new(Kind::Policy, Effect::Review, "the policy came from --config, not from the base"));
    }
    if let Some(day) = &facts.packages_as_of {
        assessment.add(Finding::new(
            Kind::Setup,
            Effect::Note,
            format!("setup installed packages as they were on {day}"),
        ));
    }
    for folder in &facts.new_projects {
        let message = "the change adds a project; commands come from the base, so its tests did not run";
        assessment.add(Finding::new(Kind::Untested, Effect::Review, message).at(Some(folder.clone()), None));
    }
    for (path, moved) in &facts.missing_submodules {
        let effect = if *moved { Effect::Inconclusive } else { Effect::Note };
        let finding = Finding::new(Kind::Setup, effect, "this submodule's pinned commit is not on this machine");
        assessment.add(finding.at(Some(path.clone()), None).remedy("run `git submodule update --init --recursive`"));
    }
    if let Some(first) = facts.missing_lfs_files.first() {
        let message = format!("the tests saw only Git LFS pointers for {}", some_of(&facts.missing_lfs_files));
        let finding = Finding::new(Kind::Untested, Effect::Review, message).at(Some(first.clone()), None);
        assessment.add(finding.remedy("run `git lfs fetch` for the change's branch"));
    }
    let told = assessment.findings.iter().any(|finding| finding.kind == Kind::NoTests && finding.effect > Effect::Note);
    if assessment.tests.passed == 0 && assessment.strongest() <= Effect::Review && !told {
        let finding = Finding::new(Kind::NoTests, Effect::Review, "no test ran and passed on the change");
        assessment.add(finding.remedy(NAME_THE_TESTS));
    }
}

pub(crate) fn note_shortcuts(suite: &SuiteFacts, assessment: &mut Assessment) {
    match &suite.left_out {
        Some(Ok(number)) => assessment.tests.left_out += number,
        Some(Err(why)) => {
            let message = in_suite(suite, format!("this quick check ran every test, because {why}"));
            assessment.add(Finding::new(Kind::Untested, Effect::Note, message));
        }
        None => {}
    }
    if !suite.worse_when_split.is_empty() {
        let message = format!(
            "the suite ran again in its own order; only when split does it fail {}",
            some_of(&suite.worse_when_split)
        );
        let finding = Finding::new(Kind::OrderDependent, Effect::Note, in_suite(suite, message));
        assessment.add(
            finding.remedy("`proofbox shuffle` finds what a test depends on; or take `split` out of proofbox.toml"),
        );
    }
}
