//! Whether a check may land, and whether it still waits for a person.

use std::collections::{HashMap, HashSet};

use proofbox_report::{Action, Decision, Effect, Finding, Kind, Oid, Report, SourceKind, Successor, Verdict};
use serde::Deserialize;

/// Whether a check with this result can ever land. Only such a check gets a token.
pub fn can_land(verdict: Verdict, quick: bool) -> bool {
    matches!(verdict, Verdict::Pass | Verdict::Review) && !quick
}

/// What has happened since a check was recorded.
#[derive(Debug, Default)]
pub struct LandingFacts {
    /// The check's token is signed by this machine, and matches the report.
    pub token_matches: bool,
    /// The decisions on the check and on its replays, oldest first.
    pub decisions: Vec<Decision>,
    /// Later checks of the same base and tree, oldest first.
    pub later_checks: Vec<Report>,
    /// The latest review since the check, if it reproduced a fault in the change.
    pub later_review: Option<Report>,
}

/// Why the check may not land, with the remedy. `None` if it may, once a person accepts its reasons for review.
pub fn why_not_land(report: &Report, facts: &LandingFacts) -> Option<String> {
    let id = &report.id;
    let is_disproof =
        |review: &&Report| review.verdict == Verdict::Fail || !report.reasons().contains(&Kind::Reproduction);
    if !can_land(report.verdict, false) {
        Some(format!("check {id} is {}, and can never land: {}", report.verdict, report.summary))
    } else if !can_land(report.verdict, report.quick) {
        Some(format!("check {id} was a quick one, and cannot land; `proofbox replay {id}` checks it in full"))
    } else if !facts.token_matches {
        Some(format!("the record of check {id} does not match its token; check the change again"))
    } else if let Some(review) = facts.later_review.as_ref().filter(is_disproof) {
        Some(format!(
            "the review {} has since reproduced a fault in this change; fix that, or check the change again to overrule it",
            review.id
        ))
    } else {
        why_closed(&facts.decisions).or_else(|| {
            let later = facts.later_checks.iter().rfind(|later| overrules(later, report))?;
            let remedy = if later.verdict == Verdict::Fail { "fix that" } else { "decide on that check" };
            let Report { id, verdict, summary, .. } = later;
            Some(format!("the same change has since been checked as {id}, which is {verdict}: {summary}; {remedy}"))
        })
    }
}

/// Why a check with these decisions can be neither approved nor rejected.
pub fn why_closed(decisions: &[Decision]) -> Option<String> {
    let past = decisions.iter().find(|past| matches!(past.action, Action::Landed | Action::Rejected))?;
    Some(format!(
        "{} {} check {} on {}; check the change again to reopen it",
        past.by, past.action, past.check, past.at
    ))
}

/// The place of the action that the proposer waits for, among a check's actions in their order. A new approval cancels
/// a return from the merge queue.
pub fn final_action(actions: &[Action]) -> Option<usize> {
    let is_cancelled =
        |place: usize| actions[place] == Action::Returned && actions[place..].contains(&Action::Approved);
    let landing = actions.iter().rposition(|action| *action == Action::Landed);
    landing.or_else(|| (0..actions.len()).rfind(|place| actions[*place].is_final() && !is_cancelled(*place)))
}

/// Whether a `later` check found a problem that keeps an `earlier` one of the same base and tree from landing. Findings
/// that come only from the later check's options (`--must-fix`, a policy, a mode) do not count.
pub fn overrules(later: &Report, earlier: &Report) -> bool {
    let is_replay = later.replay.as_ref().is_some_and(|replay| replay.of == earlier.id);
    let is_measurement = later.source_kind == SourceKind::Measurement && later.replay.is_none();
    let accepted = earlier.reasons();
    let stands_against = |finding: &Finding| match finding.effect {
        Effect::Fail => finding.kind != Kind::MustFix || later.must_fix == earlier.must_fix,
        Effect::Review => !later.quick && finding.kind != Kind::Isolation && !accepted.contains(&finding.kind),
        Effect::Inconclusive | Effect::Note => false,
    };
    later.verdict != Verdict::Inconclusive
        && (is_replay || !(later.has_own_policy() || is_measurement))
        && later.findings.iter().any(stands_against)
}

/// Why a check's proposer should not wait for a decision on it.
pub fn why_no_decision(report: &Report) -> Option<String> {
    match &report.successor {
        _ if report.decision.is_some() || report.approval.is_some() => None,
        _ if report.quick => Some("a quick check cannot land; check the change in full".into()),
        _ if report.files.is_empty() => Some("the change is empty, so there is nothing to land".into()),
        Some(Successor { id, is_replay: false, .. }) => Some(format!("newer work has taken its place, in check {id}")),
        Some(Successor { id, verdict: Verdict::Fail, summary, .. }) => {
            Some(format!("it was checked again, as {id}, and failed: {summary}"))
        }
        _ => None,
    }
}

/// The fields of a stored check that determine whether it still awaits a decision.
#[derive(Clone, Debug, Deserialize)]
pub struct CheckEntry {
    pub id: String,
    pub verdict: Verdict,
    pub quick: bool,
    pub changed_files: usize,
    pub base: Oid,
    pub tree: Oid,
    pub source: String,
    pub source_kind: SourceKind,
    /// The id of the proposer's API key.
    pub proposer: Option<String>,
    pub replay_of: Option<String>,
    /// The audit log's actions on this check, not counting its replays.
    pub actions: Vec<Action>,
    pub is_queued: bool,
}

/// The ids of the checks, other than replays, whose source has since brought newer work.
fn superseded(checks: &[CheckEntry]) -> HashSet<&str> {
    let mut newer: HashMap<(&String, &Option<String>), Vec<&CheckEntry>> = HashMap::new();
    let mut found = HashSet::new();
    for check in checks.iter().filter(|check| check.replay_of.is_none() && check.source_kind != SourceKind::Anonymous) {
        let from_same_source = newer.entry((&check.source, &check.proposer)).or_default();
        if from_same_source.iter().any(|later| later.tree != check.tree || !later.quick) {
            found.insert(check.id.as_str());
        }
        from_same_source.push(check);
    }
    found
}

/// The ids of the checks that can land, that nobody has decided on, and that no later check supersedes. Of a check and
/// its replays, only the newest counts. `checks` are all from one repository, newest first.
pub fn awaiting_decision(checks: &[CheckEntry]) -> Vec<&str> {
    let by_id: HashMap<&String, &CheckEntry> = checks.iter().map(|check| (&check.id, check)).collect();
    let with_originals =
        |check| std::iter::successors(Some(check), |check: &&CheckEntry| by_id.get(check.replay_of.as_ref()?).copied());
    let taken = checks.iter().filter(|check| check.is_queued || check.actions.contains(&Action::Landed));
    let taken: HashSet<(&Oid, &Oid)> = taken.flat_map(with_originals).map(|check| (&check.base, &check.tree)).collect();
    let (mut closed, mut landable_trees, mut waiting) = (superseded(checks), HashSet::new(), Vec::new());
    for check in checks.iter().filter(|check| check.verdict != Verdict::Inconclusive) {
        let is_newest = closed.insert(&with_originals(check).last().unwrap_or(check).id);
        let is_decided = final_action(&check.actions).is_some()
            || taken.contains(&(&check.base, &check.tree))
            || with_originals(check).any(|one| one.is_queued);
        let is_newest_of_tree = can_land(check.verdict, check.quick) && landable_trees.insert(&check.tree);
        if is_newest_of_tree && is_newest && !is_decided && check.changed_files > 0 {
            waiting.push(check.id.as_str());
        }
    }
    waiting
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(id: &str, source: &str, tree: u8) -> CheckEntry {
        let oid = |byte| Oid::from_bytes(&[byte; 20]).expect("20 bytes");
        CheckEntry {
            id: id.into(),
            verdict: Verdict::Pass,
            quick: false,
            changed_files: 1,
            base: oid(0),
            tree: oid(tree),
            source: source.into(),
            source_kind: SourceKind::Named,
            proposer: None,
            replay_of: None,
            actions: Vec::new(),
            is_queued: false,
        }
    }

    #[test]
    fn a_check_waits_until_it_is_decided_or_superseded() {
        let replay = |verdict| CheckEntry { verdict, replay_of: Some("old".into()), ..check("new", "main", 1) };
        for (later, waiting) in [
            (check("new", "other", 2), &["new", "old"][..]),
            (check("new", "main", 2), &["new"]),
            (check("new", "other", 1), &["new"]),
            (CheckEntry { proposer: Some("key".into()), ..check("new", "main", 2) }, &["new", "old"]),
            (CheckEntry { quick: true, ..check("new", "main", 1) }, &["old"]),
            (CheckEntry { actions: vec![Action::Declined], ..check("new", "other", 2) }, &["new", "old"]),
            (CheckEntry { actions: vec![Action::Landed], ..check("new", "other", 1) }, &[]),
            (replay(Verdict::Fail), &[]),
            (replay(Verdict::Inconclusive), &["old"]),
        ] {
            assert_eq!(awaiting_decision(&[later.clone(), check("old", "main", 1)]), waiting, "{later:?}");
        }
    }

    #[test]
    fn a_change_waits_once_whatever_its_replays() {
        let replay = |id, tree| CheckEntry { replay_of: Some("old".into()), ..check(id, "main", tree) };
        let old = |actions: &[Action]| CheckEntry { actions: actions.into(), ..check("old", "main", 1) };
        let landed = CheckEntry { actions: vec![Action::Landed], ..replay("landed", 3) };
        let (returned, withdrawn) = ([Action::Approved, Action::Returned], [Action::Approved, Action::Withdrawn]);
        for (checks, waiting) in [
            (vec![replay("second", 3), replay("first", 2), old(&[])], &["second"][..]),
            (vec![replay("stale", 3), check("newer", "main", 2), old(&[])], &["newer"]),
            (vec![landed.clone(), replay("first", 2), old(&[])], &[]),
            (vec![landed, check("twin", "other", 1), old(&[])], &[]),
            (vec![replay("first", 2), CheckEntry { is_queued: true, ..old(&[]) }], &[]),
            (vec![old(&returned)], &[]),
            (vec![replay("needs review", 2), old(&returned)], &["needs review"]),
            (vec![old(&[returned, withdrawn].concat())], &["old"]),
        ] {
            assert_eq!(awaiting_decision(&checks), waiting, "{checks:?}");
        }
    }

    #[test]
    fn anonymous_changes_do_not_supersede_each_other() {
        let patch = |id, tree| CheckEntry { source_kind: SourceKind::Anonymous, ..check(id, "any words", tree) };
        assert_eq!(awaiting_decision(&[patch("new", 2), patch("old", 1)]), ["new", "old"]);
    }
}
