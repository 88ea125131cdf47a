//! The audit log: what people decided.

use proofbox_report::{Action, Change, Decision, Oid, Report};
use proofbox_sandbox::Context;
use rusqlite::params;

use crate::error::Error;
use crate::records::database::Records;

impl Records {
    pub fn add_decision(&self, decision: &Decision) -> Result<(), Error> {
        let json = serde_json::to_string(decision).doing("write the decision")?;
        Ok(self
            .database
            .execute("INSERT INTO decisions (id, decision) VALUES (?, ?)", [&decision.check, &json])
            .map(drop)?)
    }

    /// The decisions on one check, or on all checks, oldest first.
    pub fn decisions(&self, check: Option<&str>) -> Result<Vec<Decision>, Error> {
        self.stored("SELECT decision FROM decisions WHERE ?1 IS NULL OR id = ?1 ORDER BY number", [check])
    }

    /// The decisions on a check and on its replays, oldest first.
    pub fn decisions_with_replays(&self, check: &str) -> Result<Vec<Decision>, Error> {
        let query =
            "WITH RECURSIVE line (id) AS (SELECT ?1 UNION SELECT checks.id FROM checks JOIN line ON repeats = line.id)
            SELECT decision FROM decisions WHERE id IN line ORDER BY number";
        self.stored(query, [check])
    }

    /// The landings of the check that this one repeats, and of all its other replays.
    pub fn landings_of_same_original(&self, check: &str) -> Result<Vec<Decision>, Error> {
        let query = "WITH RECURSIVE
            above (id) AS (SELECT ?1 UNION SELECT repeats FROM checks JOIN above USING (id) WHERE repeats IS NOT NULL),
            family (id) AS (SELECT id FROM above UNION SELECT checks.id FROM checks JOIN family ON repeats = family.id)
            SELECT decision FROM decisions WHERE id IN family AND decision ->> 'action' = 'landed'";
        self.stored(query, [check])
    }

    /// The length of the audit log.
    pub fn decision_count(&self) -> Result<i64, Error> {
        Ok(self.database.query_row("SELECT coalesce(max(number), 0) FROM decisions", [], |row| row.get(0))?)
    }

    /// For a check that is about to be recorded: the rejection of the check that it replays, or a rejection of its tree
    /// that came after the audit log's first `decisions_seen` entries.
    pub(crate) fn standing_rejection(&self, report: &Report, decisions_seen: i64) -> Result<Option<Decision>, Error> {
        let query =
            "SELECT decision FROM decisions WHERE decision ->> 'action' = 'rejected' AND (id = ?1 OR number > ?2
            AND id IN (SELECT id FROM checks WHERE repository = ?3 AND tree = ?4)) ORDER BY number DESC LIMIT 1";
        let original = report.replay.as_ref().map(|replay| &replay.of);
        Ok(self.stored(query, params![original, decisions_seen, report.repository, report.tree.as_str()])?.pop())
    }

    /// The id of the forgotten or expired check that has this prefix, if the audit log has exactly one.
    pub fn audited(&self, start: &str) -> Result<Option<String>, Error> {
        let query =
            "SELECT DISTINCT json_quote(id) FROM decisions WHERE ?1 != '' AND substr(id, 1, length(?1)) = ?1 LIMIT 2";
        let mut ids: Vec<String> = self.stored(query, [start])?;
        Ok(ids.pop().filter(|_| ids.is_empty()))
    }

    /// The latest decision of this kind on any check of a tree, or on a replay of one. With `base`, only checks on that base count.
    pub fn decision_on(
        &self,
        repository: &str,
        tree: &Oid,
        base: Option<&Oid>,
        action: Action,
    ) -> Result<Option<Decision>, Error> {
        let query = "WITH same (id) AS (SELECT id FROM checks WHERE repository = ?1 AND tree = ?2 AND (?3 IS NULL OR report ->> 'base' = ?3))
            SELECT decision FROM decisions WHERE id IN (SELECT id FROM same UNION SELECT id FROM checks WHERE repeats IN same)
            AND decision ->> 'action' = ?4 ORDER BY number DESC LIMIT 1";
        Ok(self.stored(query, params![repository, tree.as_str(), base.map(Oid::as_str), action.to_string()])?.pop())
    }

    /// The landed commit of the latest change from this source that was checked since `after`. Replays do not count.
    pub fn last_landed(&self, repository: &str, source: &str, after: &str) -> Result<Option<Oid>, Error> {
        let query = "SELECT decision -> 'commit' FROM checks JOIN decisions USING (id) WHERE repository = ? AND source = ? AND repeats IS NULL
            AND report ->> 'created' >= ? AND decision ->> 'action' = 'landed' ORDER BY decisions.number DESC LIMIT 1";
        Ok(self.stored(query, [repository, source, after])?.pop())
    }

    /// A counter that grows with every decision and every replay.
    pub fn update_count(&self) -> Result<i64, Error> {
        Ok(self.database.query_row("SELECT (SELECT coalesce(max(number), 0) FROM decisions) + (SELECT count(*) FROM checks WHERE repeats IS NOT NULL)", [], |row| row.get(0))?)
    }

    /// The latest rejection of this tree, or of the previous check from the same source and API key.
    pub fn rejection(&self, repository: &str, change: &Change, key: Option<&str>) -> Result<Option<Decision>, Error> {
        let query = "SELECT decision FROM decisions JOIN checks USING (id) WHERE repository = ?1 AND decision ->> 'action' = 'rejected'
            AND (tree = ?2 OR id = (SELECT id FROM checks WHERE repository = ?1 AND source = ?3 AND proposer IS ?4 ORDER BY number DESC LIMIT 1))
            ORDER BY decisions.number DESC LIMIT 1";
        Ok(self.stored(query, params![repository, change.tree.as_str(), change.source, key])?.pop())
    }
}
