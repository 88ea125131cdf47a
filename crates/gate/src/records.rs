//! The database of checks, of recorded runs, of flaky tests, and of decisions.

use proofbox_model::{Action, Change, Decision, Evidence, Oid, Report, RunRecord, Successor, Verdict};
use proofbox_sandbox::{Context, Dirs};
use rusqlite::{Connection, Transaction, TransactionBehavior, params};

use crate::Error;

/// Released ones never change.
const MIGRATIONS: [&str; 4] = ["
    CREATE TABLE checks (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        repository TEXT NOT NULL,
        report TEXT NOT NULL
    );
    CREATE INDEX checks_by_repository ON checks (repository, number);
    CREATE TABLE flaky (
        repository TEXT NOT NULL,
        suite TEXT NOT NULL,
        test TEXT NOT NULL,
        last_seen TEXT NOT NULL,
        PRIMARY KEY (repository, suite, test)
    );
    CREATE TABLE decisions (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, decision TEXT NOT NULL);
    CREATE INDEX decisions_by_check ON decisions (id);
    CREATE TRIGGER decisions_stay BEFORE DELETE ON decisions BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
    CREATE TRIGGER decisions_hold BEFORE UPDATE ON decisions BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
", "
    CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, repository TEXT NOT NULL, record TEXT NOT NULL);
    CREATE INDEX runs_by_repository ON runs (repository, number);
", "
    ALTER TABLE checks ADD COLUMN verdict TEXT AS (report ->> 'verdict');
    ALTER TABLE checks ADD COLUMN tree TEXT AS (report ->> 'tree');
    ALTER TABLE checks ADD COLUMN source TEXT AS (report ->> 'source');
    ALTER TABLE checks ADD COLUMN proposer TEXT AS (report ->> '$.proposer.key');
    ALTER TABLE checks ADD COLUMN repeats TEXT AS (report ->> '$.replay.of');
    CREATE INDEX checks_by_tree ON checks (repository, tree, verdict);
    CREATE INDEX checks_by_source ON checks (repository, source, proposer, number);
    CREATE INDEX checks_by_original ON checks (repeats);
", "
    ALTER TABLE checks ADD COLUMN proposed TEXT AS (report ->> 'commit');
    CREATE INDEX checks_by_commit ON checks (repository, proposed);
"];

/// A check that can land, that nobody has decided on, and that no later one has taken the place of. Proposals and
/// patches have no name by which to know their successors.
const NEEDS_A_PERSON: &str = "verdict IN ('pass', 'review') AND report ->> 'quick' IS NOT 1
    AND NOT EXISTS (SELECT 1 FROM decisions WHERE id = checks.id AND decision ->> 'action' IN ('landed', 'rejected', 'exported'))
    AND NOT EXISTS (SELECT 1 FROM checks AS later WHERE later.repeats = checks.id AND later.verdict != 'inconclusive')
    AND NOT EXISTS (SELECT 1 FROM checks AS twin JOIN decisions USING (id) WHERE twin.repository = checks.repository
        AND twin.tree = checks.tree AND twin.report ->> 'base' = checks.report ->> 'base' AND decision ->> 'action' = 'landed')
    AND NOT EXISTS (SELECT 1 FROM checks AS later WHERE later.repository = checks.repository AND later.tree = checks.tree
        AND later.number > checks.number AND later.verdict IN ('pass', 'review') AND later.report ->> 'quick' IS NOT 1)
    AND (source IN ('a proposal', 'a patch') OR source LIKE 'a run of %' OR NOT EXISTS (
        SELECT 1 FROM checks AS later WHERE later.repository = checks.repository AND later.source = checks.source
        AND later.proposer IS checks.proposer AND later.number > checks.number AND later.repeats IS NULL
        AND (later.tree != checks.tree OR later.report ->> 'quick' IS NOT 1)))
    AND json_array_length(report, '$.files') > 0";

/// Which checks a page holds.
#[derive(Debug, Default)]
pub struct Filter<'a> {
    pub repositories: Vec<&'a str>,
    /// The id of a key.
    pub proposer: Option<&'a str>,
    pub verdict: Option<Verdict>,
    /// Only those that need a person, or only the others.
    pub open: Option<bool>,
    /// Where the page before ended.
    pub before: Option<i64>,
    pub most: u32,
}

/// What an id can name.
#[derive(Clone, Debug, serde::Serialize)]
#[serde(untagged)]
pub enum Recorded {
    Check(Box<Report>),
    Run(Box<RunRecord>),
}

impl Recorded {
    pub fn id(&self) -> &str {
        match self {
            Self::Check(report) => &report.id,
            Self::Run(run) => &run.id,
        }
    }

    /// RFC 3339, in UTC.
    pub fn created(&self) -> &str {
        match self {
            Self::Check(report) => &report.created,
            Self::Run(run) => &run.created,
        }
    }

    /// The commits and trees that it is about.
    pub(crate) fn objects(&self) -> Vec<Oid> {
        let (base, tree, other) = match self {
            Self::Check(report) => (&report.base, &report.tree, &report.commit),
            Self::Run(run) => (&run.base, &run.start, &run.tree),
        };
        [base, tree].into_iter().chain(other).cloned().collect()
    }

    pub fn evidence(&self) -> &[Evidence] {
        match self {
            Self::Check(report) => &report.evidence,
            Self::Run(run) => &run.evidence,
        }
    }
}

pub struct Records {
    database: Connection,
}

impl Records {
    pub fn open(dirs: &Dirs) -> Result<Self, Error> {
        Ok(Self { database: crate::database::open(dirs, "checks.db", &MIGRATIONS)? })
    }

    /// Stores the report's decision too, if it has one. `flaky` are the suites and names of tests that varied on the base.
    pub(crate) fn add(&self, report: &Report, flaky: &[(&str, String)]) -> Result<(), Error> {
        crate::database::use_write_ahead_log(&self.database)?;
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

    /// Removes checks and runs, and logs these decisions, all at once.
    pub(crate) fn remove(&self, ids: &[&str], decisions: &[Decision]) -> Result<(), Error> {
        let removing = Transaction::new_unchecked(&self.database, TransactionBehavior::Immediate)?;
        for id in ids {
            removing.execute("DELETE FROM checks WHERE id = ?", [id])?;
            removing.execute("DELETE FROM runs WHERE id = ?", [id])?;
        }
        decisions.iter().try_for_each(|decision| self.add_decision(decision))?;
        removing.commit()?;
        crate::database::erase_deleted_rows(&self.database)
    }

    /// Calls `visit` with every check and run of every repository, as it is stored.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(Recorded)) -> Result<(), Error> {
        let mut query =
            self.database.prepare("SELECT report, TRUE FROM checks UNION ALL SELECT record, FALSE FROM runs")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let (json, is_check): (String, bool) = row.try_into()?;
            let record = if is_check {
                serde_json::from_str(&json).map(Recorded::Check)
            } else {
                serde_json::from_str(&json).map(Recorded::Run)
            };
            visit(record.doing("read a stored record")?);
        }
        Ok(())
    }

    /// A test that has been steady for a month is no longer excused.
    pub(crate) fn flaky(&self, repository: &str) -> Result<Vec<(String, String)>, Error> {
        let mut query = self
            .database
            .prepare("SELECT suite, test FROM flaky WHERE repository = ? AND last_seen > date('now', '-30 days')")?;
        Ok(query.query_map([repository], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
    }

    pub(crate) fn add_decision(&self, decision: &Decision) -> Result<(), Error> {
        let json = serde_json::to_string(decision).doing("write the decision")?;
        Ok(self
            .database
            .execute("INSERT INTO decisions (id, decision) VALUES (?, ?)", [&decision.check, &json])
            .map(drop)?)
    }

    /// Oldest first. Without a check, those on all.
    pub fn decisions(&self, check: Option<&str>) -> Result<Vec<Decision>, Error> {
        self.stored("SELECT decision FROM decisions WHERE ?1 IS NULL OR id = ?1 ORDER BY number", [check])
    }

    /// Those on a check and on its repeats, oldest first.
    pub(crate) fn decisions_with_repeats(&self, check: &str) -> Result<Vec<Decision>, Error> {
        let query =
            "WITH RECURSIVE line (id) AS (SELECT ?1 UNION SELECT checks.id FROM checks JOIN line ON repeats = line.id)
            SELECT decision FROM decisions WHERE id IN line ORDER BY number";
        self.stored(query, [check])
    }

    /// The other checks of this change that could still land: those of its tree, and whatever replays connect to them.
    pub(crate) fn alike(&self, report: &Report) -> Result<Vec<Report>, Error> {
        let condition = "id != ?1 AND verdict IN ('pass', 'review') AND id IN (WITH RECURSIVE related (id) AS (
                SELECT id FROM checks WHERE repository = ?2 AND tree = ?3
                UNION SELECT checks.id FROM checks JOIN related ON repeats = related.id
                UNION SELECT repeats FROM checks JOIN related USING (id) WHERE repeats IS NOT NULL)
            SELECT id FROM related)";
        let all = self.reports(condition, [&report.id, &report.repository, report.tree.as_str()])?;
        Ok(all.into_iter().filter(|other| other.decision.is_none()).collect())
    }

    /// The other checks of this very base and tree: those recorded before it, and those after.
    pub(crate) fn twins(&self, report: &Report) -> Result<(Vec<Report>, Vec<Report>), Error> {
        let condition = "repository = ? AND tree = ? AND report ->> 'base' = ? ORDER BY number";
        let mut all = self.reports(condition, [&report.repository, report.tree.as_str(), report.base.as_str()])?;
        let gone = || Error::Missing(format!("check {} was forgotten; check the change again", report.id));
        let later = all.split_off(all.iter().position(|one| one.id == report.id).ok_or_else(gone)? + 1);
        all.pop();
        Ok((all, later))
    }

    /// The length of the audit log.
    pub fn decision_count(&self) -> Result<i64, Error> {
        Ok(self.database.query_row("SELECT coalesce(max(number), 0) FROM decisions", [], |row| row.get(0))?)
    }

    /// For a check that is about to be recorded: the rejection of the check that it replays, or one of its tree that came
    /// after the audit log's first `decisions_seen` entries.
    pub(crate) fn standing_rejection(&self, report: &Report, decisions_seen: i64) -> Result<Option<Decision>, Error> {
        let query =
            "SELECT decision FROM decisions WHERE decision ->> 'action' = 'rejected' AND (id = ?1 OR number > ?2
            AND id IN (SELECT id FROM checks WHERE repository = ?3 AND tree = ?4)) ORDER BY number DESC LIMIT 1";
        let original = report.replay.as_ref().map(|replay| &replay.of);
        Ok(self.stored(query, params![original, decisions_seen, report.repository, report.tree.as_str()])?.pop())
    }

    /// The id of the forgotten or expired check that starts like this, if the audit log has just one.
    pub fn audited(&self, start: &str) -> Result<Option<String>, Error> {
        let query =
            "SELECT DISTINCT json_quote(id) FROM decisions WHERE ?1 != '' AND substr(id, 1, length(?1)) = ?1 LIMIT 2";
        let mut ids: Vec<String> = self.stored(query, [start])?;
        Ok(ids.pop().filter(|_| ids.is_empty()))
    }

    /// The latest decision of this kind on any check of a tree; with a `base`, only on that.
    pub fn decision_on(
        &self,
        repository: &str,
        tree: &Oid,
        base: Option<&Oid>,
        action: Action,
    ) -> Result<Option<Decision>, Error> {
        let query = "SELECT decision FROM checks JOIN decisions USING (id) WHERE repository = ?1 AND tree = ?2
            AND (?3 IS NULL OR report ->> 'base' = ?3) AND decision ->> 'action' = ?4 ORDER BY decisions.number DESC LIMIT 1";
        Ok(self.stored(query, params![repository, tree.as_str(), base.map(Oid::as_str), action.to_string()])?.pop())
    }

    /// The commit as which a change from this source last landed, just as it was proposed, after some time.
    pub(crate) fn last_landed(&self, repository: &str, source: &str, after: &str) -> Result<Option<Oid>, Error> {
        let query = "SELECT decision -> 'commit' FROM checks JOIN decisions USING (id) WHERE repository = ? AND source = ? AND repeats IS NULL
            AND report ->> 'created' >= ? AND decision ->> 'action' = 'landed' ORDER BY decisions.number DESC LIMIT 1";
        Ok(self.stored(query, [repository, source, after])?.pop())
    }

    /// Grows with every decision and every replay.
    pub fn news(&self) -> Result<i64, Error> {
        Ok(self.database.query_row("SELECT (SELECT coalesce(max(number), 0) FROM decisions) + (SELECT count(*) FROM checks WHERE repeats IS NOT NULL)", [], |row| row.get(0))?)
    }

    /// The rejection of this very tree, or of the check before this one from the same source and key.
    pub(crate) fn rejection(
        &self,
        repository: &str,
        change: &Change,
        key: Option<&str>,
    ) -> Result<Option<Decision>, Error> {
        let query = "SELECT decision FROM decisions JOIN checks USING (id) WHERE repository = ?1 AND decision ->> 'action' = 'rejected'
            AND (tree = ?2 OR id = (SELECT id FROM checks WHERE repository = ?1 AND source = ?3 AND proposer IS ?4 ORDER BY number DESC LIMIT 1))
            ORDER BY decisions.number DESC LIMIT 1";
        Ok(self.stored(query, params![repository, change.tree.as_str(), change.source, key])?.pop())
    }

    /// The latest review of this very change, or of its commit on another base, if a reproduction stands against it there.
    /// With `after`, only one that followed that check.
    pub(crate) fn disproof(
        &self,
        repository: &str,
        change: &Change,
        after: Option<&str>,
    ) -> Result<Option<Report>, Error> {
        let query = "SELECT report FROM checks WHERE number IN (
                SELECT number FROM checks WHERE repository = ?1 AND tree = ?2 AND report ->> 'base' = ?3
                UNION SELECT number FROM checks WHERE repository = ?1 AND proposed = ?4)
            AND report ->> '$.review.suspicions[0]' IS NOT NULL AND source NOT LIKE 'a measurement on %'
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

    /// The check that this is a fix of, the one which that was a fix of, and so on.
    pub(crate) fn lineage(&self, earlier: &Report) -> Result<Vec<Report>, Error> {
        let mut all = vec![earlier.clone()];
        while let Some(before) =
            all.last().and_then(|last| last.fixes.as_ref()).map(|id| self.get(id)).transpose()?.flatten()
        {
            all.push(before);
        }
        Ok(all)
    }

    fn stored<T: serde::de::DeserializeOwned>(
        &self,
        query: &str,
        values: impl rusqlite::Params,
    ) -> Result<Vec<T>, Error> {
        let mut query = self.database.prepare_cached(query)?;
        let texts = query.query_map(values, |row| row.get::<_, String>(0))?;
        texts.map(|text| Ok(serde_json::from_str(&text?).doing("read a stored record")?)).collect()
    }

    fn reports(&self, condition: &str, values: impl rusqlite::Params) -> Result<Vec<Report>, Error> {
        let mut reports: Vec<Report> = self.stored(&format!("SELECT report FROM checks WHERE {condition}"), values)?;
        for report in &mut reports {
            report.decision = self.decisions_with_repeats(&report.id)?.into_iter().rfind(Decision::is_final);
            if report.decision.is_none() && report.token.is_some() {
                report.decision =
                    self.decision_on(&report.repository, &report.tree, Some(&report.base), Action::Landed)?;
                report.successor = self.successor(&report.id)?.filter(|_| report.decision.is_none());
            }
        }
        Ok(reports)
    }

    fn successor(&self, check: &str) -> Result<Option<Successor>, Error> {
        let query = "WITH RECURSIVE line (id) AS (SELECT ?1 UNION SELECT checks.id FROM checks JOIN line ON repeats = line.id)
            SELECT json_object('id', id, 'verdict', verdict, 'summary', report ->> 'summary', 'is_replay', json(iif(id IN line, 'true', 'false')))
            FROM checks WHERE id != ?1 AND number IN ((SELECT max(number) FROM checks WHERE id IN line), (
                SELECT max(later.number) FROM checks AS own JOIN checks AS later USING (repository, source)
                WHERE own.id = ?1 AND later.proposer IS own.proposer AND later.number > own.number AND later.repeats IS NULL
                AND later.tree != own.tree AND source NOT IN ('a proposal', 'a patch') AND source NOT LIKE 'a run of %'))
            ORDER BY number DESC LIMIT 1";
        Ok(self.stored(query, [check])?.pop())
    }

    /// Newest first. Without a repository, those of all.
    pub fn list(&self, repository: Option<&str>, most: u32) -> Result<Vec<Report>, Error> {
        self.reports("?1 IS NULL OR repository = ?1 ORDER BY number DESC LIMIT ?2", params![repository, most])
    }

    /// Newest first, and where the next page starts if there is one.
    pub fn page(&self, filter: &Filter<'_>) -> Result<(Vec<Report>, Option<i64>), Error> {
        let Filter { repositories, proposer, verdict, open, before, most } = filter;
        let condition = format!(
            "repository IN (SELECT value FROM json_each(?1)) AND (?2 IS NULL OR proposer = ?2) AND (?3 IS NULL OR verdict = ?3)
            AND (?4 IS NULL OR ({NEEDS_A_PERSON}) = ?4) AND number < ?5 ORDER BY number DESC LIMIT ?6"
        );
        let (repositories, verdict) = (serde_json::json!(repositories).to_string(), verdict.map(|one| one.to_string()));
        let values = params![repositories, proposer, verdict, open, before.unwrap_or(i64::MAX), most + 1];
        let mut reports = self.reports(&condition, values)?;
        let has_more = reports.drain(reports.len().min(*most as usize)..).next().is_some();
        let number = |last: &Report| {
            self.database.query_row("SELECT number FROM checks WHERE id = ?", [&last.id], |row| row.get(0))
        };
        let next = reports.last().filter(|_| has_more).map(number).transpose()?;
        Ok((reports, next))
    }

    /// The check with exactly this id.
    pub fn get(&self, id: &str) -> Result<Option<Report>, Error> {
        Ok(self.reports("id = ?", [id])?.pop())
    }

    pub(crate) fn add_run(&self, run: &RunRecord) -> Result<(), Error> {
        let json = serde_json::to_string(run).doing("write the record")?;
        let insert = "INSERT INTO runs (id, repository, record) VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET record = excluded.record";
        Ok(self.database.execute(insert, params![run.id, run.repository, json]).map(drop)?)
    }

    /// Newest first. Without a repository, those of all.
    pub fn runs(&self, repository: Option<&str>, most: u32) -> Result<Vec<RunRecord>, Error> {
        self.stored(
            "SELECT record FROM runs WHERE ?1 IS NULL OR repository = ?1 ORDER BY number DESC LIMIT ?2",
            params![repository, most],
        )
    }

    /// Like [`Records::find`], among recorded runs too. `last-run` is the repository's newest of those.
    pub fn find_any(&self, id: &str, repository: Option<&str>) -> Result<Recorded, Error> {
        let mut runs: Vec<RunRecord> = match id {
            "last-run" => self.runs(repository, 1)?,
            _ => {
                self.stored("SELECT record FROM runs WHERE ?1 != '' AND substr(id, 1, length(?1)) = ?1 LIMIT 2", [id])?
            }
        };
        match (runs.pop(), self.find(id, repository)) {
            (None, _) if id == "last-run" => {
                Err(Error::Input("there is no recorded run; make one with `proofbox run --record`".into()))
            }
            (None, check) => check.map(|report| Recorded::Check(Box::new(report))),
            (Some(run), Err(_)) if runs.is_empty() => Ok(Recorded::Run(Box::new(run))),
            _ => Err(Error::Input(format!("several records start with {id:?}; give more of the id"))),
        }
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
