//! What became of an approved change that has left the queue.

use proofbox_report::{Action, Decision};
use proofbox_store::{Error, Records};

#[derive(Debug)]
pub enum Outcome {
    /// `push` is the entry of the audit log for the push, if one was asked for.
    Landed { landing: Box<Decision>, push: Option<Box<Decision>> },
    /// With the cause and the remedy.
    NotLanded(String),
}

pub fn outcome_of(records: &Records, check: &str) -> Result<Outcome, Error> {
    let log = records.decisions_with_replays(check)?;
    let approved = log.iter().rposition(|past| past.check == check && past.action == Action::Approved);
    let since = &log[approved.unwrap_or(0)..];
    let first = |actions: &[Action]| since.iter().find(|past| actions.contains(&past.action)).cloned().map(Box::new);
    if let Some(landing) = first(&[Action::Landed]) {
        return Ok(Outcome::Landed { landing, push: first(&[Action::Pushed, Action::PushFailed]) });
    }
    let refusal = || since.iter().rfind(|past| past.action == Action::Refused).cloned().map(Box::new);
    let ended = first(&[Action::Rejected, Action::Returned, Action::Withdrawn]).or_else(refusal);
    Ok(Outcome::NotLanded(match ended.map(|past| (past.action, past.by, past.why.unwrap_or_default())) {
        Some((Action::Rejected, by, why)) => format!("{by} rejected check {check}: {why}"),
        Some((Action::Withdrawn, by, _)) => format!("{by} withdrew it from the merge queue"),
        Some((_, _, why)) => why,
        None => "its record was removed; check the change again".into(),
    }))
}
