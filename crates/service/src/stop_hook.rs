//! The stop hook: decides whether an agent that is about to stop must continue. The agent is sent back only once for
//! each failing or untested tree and each rejection, so it cannot loop if it is unable to fix its work or was only asked a
//! question.

use std::fs;
use std::time::Duration;

use proofbox_git::{Request, Source};
use proofbox_judge::{brief, can_land, decision_in_words, main_findings};
use proofbox_report::text::one_line;
use proofbox_report::{Action, Kind, Report, Verdict};
use proofbox_sandbox::{Context, Dirs, Operator};
use proofbox_store::{Records, digest};
use serde::{Deserialize, Serialize};

use crate::database::to_json;
use crate::{AuthorizedRequest, CheckStatus, Error, Fault, Scope, Submission};

const MAX_IN_A_ROW: u32 = 5;
const MAX_REMEMBERED: usize = 100;
const RECENT_CHECKS: u32 = 20;

pub enum StopDecision {
    Quiet,
    /// The agent may stop. The text is a note for the person.
    Over(String),
    /// The agent must continue. The text tells it why.
    Continue(String),
}

/// The hook's state between calls. It is kept in the cache, since losing it only repeats a message.
#[derive(Default, Serialize, Deserialize)]
struct HookState {
    /// The results that the agent was sent back for, newest first.
    blocked: Vec<String>,
    /// The result that the person was last told about.
    noted: String,
    in_a_row: u32,
}

impl AuthorizedRequest {
    pub fn end_turn(&self) -> Result<StopDecision, Error> {
        let store = self.store(&[Scope::Check], None)?;
        let change =
            self.resolve_change(&store, &mut Request { source: Source::WorkTree, base: None, message: None })?;
        if store.is_empty(&change)? {
            return Ok(StopDecision::Quiet);
        }
        let notes: String =
            self.take_warnings().iter().map(|warning| format!(" Note: {}", one_line(warning))).collect();
        let file = Dirs::make(self.service.dirs.cache.join("turns-1"))?.join(digest::short(&store.root()));
        let mut memory: HookState =
            fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();

        // Reuse a check of the same tree with the same settings, if the agent already ran one.
        let (records, mode) = (
            Records::open(&self.service.dirs)?,
            self.service.settings.choice.mode.unwrap_or(Operator::load(&self.service.dirs)?.mode),
        );
        let is_this = |report: &&Report| {
            (&report.base, &report.tree, report.mode) == (&change.base, &change.tree, mode)
                && report.must_fix.is_empty()
                && !report.quick
                && !report.has_own_policy()
                && report.verdict != Verdict::Inconclusive
        };
        let known = records
            .list(Some(&store.repository()), RECENT_CHECKS)?
            .iter()
            .filter(is_this)
            .find_map(|report| self.report(&report.id).ok());
        let mut report = known.map_or_else(|| self.check_work_tree(), Ok)?;
        let rejection = records.decision_on(&report.repository, &report.tree, None, Action::Rejected)?;
        report.decision = report.decision.or(rejection);

        let is_rejected = report.decision.as_ref().is_some_and(|decision| decision.action.sends_back());
        let (is_bad, result_key) = (
            is_rejected || report.verdict == Verdict::Fail,
            format!("{} {} {is_rejected}", report.tree, report.verdict),
        );
        let needs_tests = report.verdict == Verdict::Review
            && report.decision.is_none()
            && report.reasons().iter().any(|kind| matches!(kind, Kind::Untested | Kind::Difference));
        let stop_decision = if (is_bad || needs_tests)
            && !memory.blocked.contains(&result_key)
            && memory.in_a_row < MAX_IN_A_ROW
        {
            memory.in_a_row += 1;
            memory.blocked.insert(0, result_key);
            StopDecision::Continue(format!(
                "proofbox checked the work tree at {}, and the work is not done.\n\n{}\n\n`proofbox show {}` has more. If \
                 this is not your doing, or you cannot mend it, say so plainly.",
                store.root().display(),
                brief(&report),
                report.id
            ))
        } else if memory.noted == result_key && !is_bad {
            memory.in_a_row = 0;
            StopDecision::Quiet
        } else {
            let is_ready = !is_rejected && can_land(report.verdict, report.quick) && notes.is_empty();
            let said = match report.decision.as_ref().filter(|_| is_rejected) {
                Some(rejection) => one_line(&decision_in_words(rejection)),
                None => format!("{}, {}.", report.verdict.to_string().to_uppercase(), one_line(&report.summary)),
            };
            if !memory.blocked.contains(&result_key) {
                memory.blocked.insert(0, result_key.clone());
            }
            (memory.noted, memory.in_a_row) = (result_key, 0);
            let findings: String = main_findings(&report).iter().map(|finding| format!("\n{finding}")).collect();
            StopDecision::Over(format!(
                "proofbox checked {}: {said} `proofbox {} {}`{notes}{findings}",
                store.root().display(),
                if is_ready { "approve" } else { "show" },
                report.id
            ))
        };
        memory.blocked.truncate(MAX_REMEMBERED);
        fs::write(&file, to_json(&memory)?).doing("note the turn")?;
        Ok(stop_decision)
    }

    fn check_work_tree(&self) -> Result<Report, Error> {
        let id = self.submit(None, Submission::default(), None)?;
        while !proofbox_store::Progress::is_cancelled(self) {
            match self.check_status(&id)? {
                CheckStatus::Done(report) => return Ok(*report),
                CheckStatus::Pending(_) => std::thread::sleep(Duration::from_millis(20)),
            }
        }
        Err(Fault::Stopping.because("the check was interrupted"))
    }
}
