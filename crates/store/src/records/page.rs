//! Pages of checks, for callers of the API.

use proofbox_judge::{CheckEntry, awaiting_decision};
use proofbox_report::{Report, Verdict};
use rusqlite::params;

use crate::error::Error;
use crate::records::database::Records;

/// Which checks a page holds.
#[derive(Debug, Default)]
pub struct Filter<'a> {
    pub repositories: Vec<&'a str>,
    /// The id of the proposer's API key.
    pub proposer: Option<&'a str>,
    pub verdict: Option<Verdict>,
    /// `true` selects the checks that await a decision, and `false` the others.
    pub open: Option<bool>,
    /// The cursor that the previous page returned.
    pub before: Option<i64>,
    pub max: u32,
}

impl Records {
    /// Newest first, and where the next page starts if there is one.
    pub fn page(&self, filter: &Filter<'_>) -> Result<(Vec<Report>, Option<i64>), Error> {
        let Filter { repositories, proposer, verdict, open, before, max } = filter;
        // A transaction, so that the judge and the page see the same checks.
        let _snapshot = self.database.unchecked_transaction()?;
        let open_ids = repositories.iter().filter(|_| open.is_some()).map(|repository| self.open_checks(repository));
        let open_ids = serde_json::json!(open_ids.collect::<Result<Vec<_>, _>>()?.concat()).to_string();
        let condition = "repository IN (SELECT value FROM json_each(?1)) AND (?2 IS NULL OR proposer = ?2)
            AND (?3 IS NULL OR verdict = ?3) AND (?4 IS NULL OR (id IN (SELECT value FROM json_each(?7))) = ?4)
            AND number < ?5 ORDER BY number DESC LIMIT ?6";
        let (repositories, verdict) = (serde_json::json!(repositories).to_string(), verdict.map(|one| one.to_string()));
        let values = params![repositories, proposer, verdict, open, before.unwrap_or(i64::MAX), max + 1, open_ids];
        let mut reports = self.reports(condition, values)?;
        let has_more = reports.drain(reports.len().min(*max as usize)..).next().is_some();
        let number = |last: &Report| {
            self.database.query_row("SELECT number FROM checks WHERE id = ?", [&last.id], |row| row.get(0))
        };
        let next = reports.last().filter(|_| has_more).map(number).transpose()?;
        Ok((reports, next))
    }

    /// The ids of the repository's checks that wait for a person.
    fn open_checks(&self, repository: &str) -> Result<Vec<String>, Error> {
        let query =
            "SELECT json_object('id', id, 'verdict', verdict, 'quick', json(coalesce(report -> 'quick', 'false')),
                'changed_files', json_array_length(report, '$.files'), 'base', report ->> 'base', 'tree', tree,
                'source', source, 'source_kind', source_kind, 'proposer', proposer, 'replay_of', repeats,
                'actions', json((SELECT json_group_array(decision ->> 'action') FROM (
                    SELECT decision FROM decisions WHERE id = checks.id ORDER BY number))),
                'is_queued', json(iif(id IN (SELECT id FROM merge_queue), 'true', 'false')))
            FROM checks WHERE repository = ? ORDER BY number DESC";
        let checks: Vec<CheckEntry> = self.stored(query, [repository])?;
        Ok(awaiting_decision(&checks).into_iter().map(Into::into).collect())
    }
}
