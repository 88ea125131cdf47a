//! Findings from the text of the change, before anything runs.

use proofbox_report::text::some_of;
use proofbox_report::{Effect, Finding, Kind};

use crate::facts::check::Facts;
use crate::findings::assessment::Assessment;

pub(crate) fn judge(facts: &Facts, assessment: &mut Assessment) {
    for error in &facts.syntax {
        let finding = if error.certain {
            Finding::new(Kind::Syntax, Effect::Fail, &error.message)
        } else {
            Finding::new(Kind::Syntax, Effect::Note, format!("this may not parse: {}", error.message))
        };
        assessment.add(finding.at(Some(error.path.clone()), error.line));
    }
    for static_finding in &facts.static_findings {
        let path = Some(static_finding.path.clone()).filter(|path| !path.is_empty());
        let finding =
            Finding::new(static_finding.kind, Effect::Review, &static_finding.message).at(path, static_finding.line);
        assessment.add(finding.detail(static_finding.detail.clone().unwrap_or_default()));
    }
    judge_credentials(facts, assessment);
}

fn judge_credentials(facts: &Facts, assessment: &mut Assessment) {
    if !facts.excluded.is_empty() {
        let message = format!("left out of the change, as untracked credential files: {}", some_of(&facts.excluded));
        let remedy = "add them to .gitignore; or, if one belongs in the repository, `git add` it in the checkout";
        assessment.add(Finding::new(Kind::Secret, Effect::Note, message).remedy(remedy));
    }
    if let Some(why) = &facts.unsearched_history {
        let message = "the branch's commits land with it, and could not all be searched for secrets";
        let finding = Finding::new(Kind::Secret, Effect::Review, message).detail(why);
        assessment.add(finding.remedy("fetch all of the branch, or squash it"));
    }
}
