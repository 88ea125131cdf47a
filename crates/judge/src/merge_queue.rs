//! Whether the check of an approved change on the target's tip lets it land.

use proofbox_report::text::some_of;
use proofbox_report::{Action, Effect, Kind, Report, Verdict};

use crate::brief;

const MAX_FINDINGS: usize = 3;

/// Why a change leaves the merge queue without landing.
#[derive(Clone, Debug)]
pub struct Removal {
    /// `Returned` if the proposer can mend it, and else `Refused`.
    pub action: Action,
    pub why: String,
}

impl Removal {
    pub fn refused(why: impl ToString) -> Self {
        Self { action: Action::Refused, why: why.to_string() }
    }

    pub fn alters_landed(branch: &str, paths: &[String]) -> Self {
        let why = format!(
            "it is built on work that has since landed on {branch}, and alters that in {}; check the branch again, so that its diff shows this",
            some_of(paths)
        );
        Self { action: Action::Returned, why }
    }

    pub fn conflict(branch: &str, paths: &[String]) -> Self {
        let why = format!("it conflicts with {branch} in {}; rebase it, and check it again", some_of(paths));
        Self { action: Action::Returned, why }
    }
}

/// `None` if the check passed, or has only reasons that were `accepted`.
pub fn removal_after(on_tip: &Report, accepted: &[Kind], branch: &str) -> Option<Removal> {
    let Report { id, summary, .. } = on_tip;
    let (action, effect, why) = match on_tip.verdict {
        Verdict::Fail => {
            (Action::Returned, Effect::Fail, format!("merged onto {branch} it fails, in check {id}: {summary}"))
        }
        Verdict::Inconclusive => {
            let why =
                format!("its check on {branch}, {id}, is inconclusive: {summary}; mend that, and approve it again");
            (Action::Refused, Effect::Inconclusive, why)
        }
        Verdict::Pass | Verdict::Review => {
            let new = on_tip.reasons().into_iter().filter(|kind| !accepted.contains(kind));
            let new = Some(new.map(|kind| kind.to_string()).collect::<Vec<_>>()).filter(|new| !new.is_empty())?;
            let why = format!(
                "merged onto {branch} it needs review for {}; mend that, or decide on check {id}",
                some_of(&new)
            );
            (Action::Returned, Effect::Review, why)
        }
    };
    let causes = on_tip.findings.iter().filter(|one| one.effect == effect);
    let causes = causes.filter(|one| effect != Effect::Review || !accepted.contains(&one.kind));
    let lines: Vec<String> = [why].into_iter().chain(causes.take(MAX_FINDINGS).map(brief::finding)).collect();
    Some(Removal { action, why: lines.join("\n") })
}
