//! Findings carried over from earlier checks of the same change.

use proofbox_report::{Effect, Finding, Kind};

use crate::facts::check::Facts;
use crate::findings::assessment::Assessment;

pub(crate) fn judge(facts: &Facts, assessment: &mut Assessment) {
    if let Some(rejection) = &facts.rejection {
        let message = format!("{} rejected an earlier check, {}", rejection.by, rejection.check);
        assessment
            .add(Finding::new(Kind::Rejected, Effect::Note, message).detail(rejection.why.clone().unwrap_or_default()));
    }
    if let Some(review) = &facts.disproved_by {
        let message = format!("the review {review} reproduced a fault in this change");
        let finding = Finding::new(Kind::Reproduction, Effect::Review, message);
        assessment.add(
            finding.remedy(format!("`proofbox show {review}`; accept this only if that behaviour is meant to change")),
        );
    }
}
