//! Stored checks, and the tests that were flaky in them.

use proofbox_judge::{can_land, final_action};
use proofbox_report::{Action, Change, Oid, Report, Successor};
use proofbox_sandbox::Context;
use rusqlite::{Transaction, TransactionBehavior, params};

use crate::database;
use crate::error::Error;
use crate::records::database::Records;

impl Records {
    /// Stores a check, with its decision if it has one. `flaky` are the suites and names of tests that varied on the
    /// base.
    pub(crate) fn add(&self, report: &Report, flaky: &[(&str, String)]) -> Result<(), Error> {
        database::use_write_ahead_log(&self.database)?;
        let json = serde_json::to_string(report).doing("write the report")?;
        let adding = Transaction::new_unchecked(&self.database, TransactionBehavior::Immediate)?;
        adding.execute(
            "INSERT INTO checks (id, repository, report) VALUES (?, ?, ?)",
            params![report.id, report.repository, json],
        )?;
        for (suite, test) in flaky {
            adding.execute(
                "INSERT OR REPLACE INTO flaky VALUES (?, ?, ?, ?)",
                params![report.repository, suite, test, report.created],
            )?;
        }
        report.decision.iter().try_for_each(|decision| self.add_decision(decision))?;
        Ok(adding.commit()?)
    }

    /// The suites and names of tests that were flaky in the last 30 days.
    pub fn flaky(&self, repository: &str) -> Result<Vec<(String, String)>, Error> {
        let mut query = self
            .database
            .prepare("SELECT suite, test FROM flaky WHERE repository = ? AND last_seen > date('now', '-30 days')")?;
        Ok(query.query_map([repository], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
    }

    /// The other checks of this change that could still land: those of the same tree, and those linked to them by
    /// replays.
    pub fn related_open_checks(&self, report: &Report) -> Result<Vec<Report>, Error> {
        let condition = "id != ?1 AND id IN (WITH RECURSIVE related (id) AS (
                SELECT id FROM checks WHERE repository = ?2 AND tree = ?3
                UNION SELECT checks.id FROM checks JOIN related ON repeats = related.id
                UNION SELECT repeats FROM checks JOIN related USING (id) WHERE repeats IS NOT NULL)
            SELECT id FROM related)";
        let all = self.reports(condition, [&report.id, &report.repository, report.tree.as_str()])?;
        Ok(all.into_iter().filter(|other| !other.is_closed() && can_land(other.verdict, false)).collect())
    }

    /// The other checks of the same base and tree: those recorded before this one, and those after.
    pub fn checks_of_same_change(&self, report: &Report) -> Result<(Vec<Report>, Vec<Report>), Error> {
        let condition = "repository = ? AND tree = ? AND report ->> 'base' = ? ORDER BY number";
        let mut all = self.reports(condition, [&report.repository, report.tree.as_str(), report.base.as_str()])?;
        let gone = || Error::Missing(format!("check {} was forgotten; check the change again", report.id));
        let later = all.split_off(all.iter().position(|one| one.id == report.id).ok_or_else(gone)? + 1);
        all.pop();
        Ok((all, later))
    }

    /// The latest replay of a check that has this base and tree.
    pub fn replay_with(&self, original: &str, change: &Change) -> Result<Option<Report>, Error> {
        let condition = "repeats = ? AND tree = ? AND report ->> 'base' = ? ORDER BY number DESC LIMIT 1";
        Ok(self.reports(condition, [original, change.tree.as_str(), change.base.as_str()])?.pop())
    }

    /// The latest review of this change, or of its commit on another base, if that review reproduced a fault. With
    /// `after`, only reviews recorded after that check count.
    pub fn review_with_fault(
        &self,
        repository: &str,
        change: &Change,
        after: Option<&str>,
    ) -> Result<Option<Report>, Error> {
        let query = "SELECT report FROM checks WHERE number IN (
                SELECT number FROM checks WHERE repository = ?1 AND tree = ?2 AND report ->> 'base' = ?3
                UNION SELECT number FROM checks WHERE repository = ?1 AND proposed = ?4)
            AND report ->> '$.review.suspicions[0]' IS NOT NULL AND source_kind != 'measurement'
            AND number > coalesce((SELECT number FROM checks WHERE id = ?5), 0) ORDER BY number DESC LIMIT 1";
        let values = params![
            repository,
            change.tree.as_str(),
            change.base.as_str(),
            change.commit.as_ref().map(Oid::as_str),
            after
        ];
        Ok(self
            .stored(query, values)?
            .pop()
            .filter(|review: &Report| review.suspicions().any(|one| one.outcome.counts())))
    }

    /// The latest check of this tree from the same source.
    pub fn latest_like(&self, repository: &str, change: &Change) -> Result<Option<Report>, Error> {
        let condition = "repository = ? AND tree = ? AND source = ? AND repeats IS NULL ORDER BY number DESC LIMIT 1";
        Ok(self.reports(condition, [repository, change.tree.as_str(), &change.source])?.pop())
    }

    /// The chain of fixes: `earlier`, the check that it fixes, the check that that one fixes, and so on.
    pub fn lineage(&self, earlier: &Report) -> Result<Vec<Report>, Error> {
        let mut all = vec![earlier.clone()];
        while let Some(before) =
            all.last().and_then(|last| last.fixes.as_ref()).map(|id| self.get(id)).transpose()?.flatten()
        {
            all.push(before);
        }
        Ok(all)
    }

    pub(super) fn reports(&self, condition: &str, values: impl rusqlite::Params) -> Result<Vec<Report>, Error> {
        let mut reports: Vec<Report> = self.stored(&format!("SELECT report FROM checks WHERE {condition}"), values)?;
        for report in &mut reports {
            // The queue is read first, because an entry leaves it together with its decision being logged.
            let entry = self.queue_entry(&report.id)?;
            let mut log = self.decisions_with_replays(&report.id)?;
            let actions: Vec<Action> = log.iter().map(|past| past.action).collect();
            report.decision = final_action(&actions).map(|place| log.swap_remove(place));
            report.approval = entry.map(|entry| entry.approval).filter(|_| !report.is_closed());
            if report.decision.is_none() && report.token.is_some() {
                report.decision =
                    self.decision_on(&report.repository, &report.tree, Some(&report.base), Action::Landed)?;
                report.successor = self.successor(&report.id)?.filter(|_| report.decision.is_none());
            }
        }
        Ok(reports)
    }

    fn successor(&self, check: &str) -> Result<Option<Successor>, Error> {
        let query = "WITH RECURSIVE line (id) AS (SELECT ?1 UNION SELECT checks.id FROM checks JOIN line ON repeats = line.id),
                originals (id, repeats, number) AS (SELECT id, repeats, number FROM checks WHERE id = ?1
                    UNION SELECT checks.id, checks.repeats, checks.number FROM checks JOIN originals ON checks.id = originals.repeats)
            SELECT json_object('id', id, 'verdict', verdict, 'summary', report ->> 'summary', 'is_replay', json(iif(id IN line, 'true', 'false')))
            FROM checks WHERE id != ?1 AND number IN ((SELECT max(number) FROM checks WHERE id IN line), (
                SELECT max(later.number) FROM checks AS own JOIN checks AS later USING (repository, source)
                WHERE own.number = (SELECT min(number) FROM originals) AND later.proposer IS own.proposer AND later.number > own.number AND later.repeats IS NULL
                AND later.tree != own.tree AND own.source_kind != 'anonymous'))
            ORDER BY number DESC LIMIT 1";
        Ok(self.stored(query, [check])?.pop())
    }

    /// The checks of one repository, or of all, newest first.
    pub fn list(&self, repository: Option<&str>, max: u32) -> Result<Vec<Report>, Error> {
        self.reports("?1 IS NULL OR repository = ?1 ORDER BY number DESC LIMIT ?2", params![repository, max])
    }

    /// The check with exactly this id.
    pub fn get(&self, id: &str) -> Result<Option<Report>, Error> {
        Ok(self.reports("id = ?", [id])?.pop())
    }

    /// The check whose id starts with `id`. `last` is the repository's newest.
    pub fn find(&self, id: &str, repository: Option<&str>) -> Result<Report, Error> {
        let mut found = match id {
            "last" => self.list(repository, 1)?,
            _ => self.reports("?1 != '' AND substr(id, 1, length(?1)) = ?1 LIMIT 2", [id])?,
        };
        match (found.pop(), found.is_empty()) {
            (Some(report), true) => Ok(report),
            (Some(_), false) => Err(Error::Input(format!("several checks start with {id:?}; give more of the id"))),
            (None, _) => Err(Error::Input(format!("there is no check {id:?}; `proofbox list` shows those there are"))),
        }
    }
}
