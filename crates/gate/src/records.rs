//! The database of checks, of recorded runs, of flaky tests, and of decisions.

use std::time::Duration;

use proofbox_model::{Action, Change, Decision, Evidence, Report, RunRecord};
use proofbox_sandbox::{Context, Dirs};
use rusqlite::{Connection, TransactionBehavior, params};

use crate::Error;

/// Each takes the database from the version that is its index to the next. Released ones never change.
const MIGRATIONS: [&str; 2] = ["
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
"];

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
        let file = Dirs::make(dirs.data.clone())?.join("checks.db");
        let mut database = Connection::open(&file)?;
        database.busy_timeout(Duration::from_secs(60))?;
        let version = |database: &Connection| {
            database
                .pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))
                .map(|version| version as usize)
        };
        if version(&database)? != MIGRATIONS.len() {
            let upgrade = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let pending = MIGRATIONS.get(version(&upgrade)?..).ok_or_else(|| {
                Error::Input(format!("{} was written by a newer proofbox; upgrade this one", file.display()))
            })?;
            pending.iter().try_for_each(|migration| upgrade.execute_batch(migration))?;
            upgrade.execute_batch(&format!("PRAGMA user_version = {}", MIGRATIONS.len()))?;
            upgrade.commit()?;
        }
        Ok(Self { database })
    }

    /// `flaky` are the suites and names of tests that varied on the base.
    pub(crate) fn add(&self, report: &Report, flaky: &[(&str, String)]) -> Result<(), Error> {
        let json = serde_json::to_string(report).doing("write the report")?;
        self.database.execute(
            "INSERT INTO checks (id, repository, report) VALUES (?, ?, ?)",
            params![report.id, report.repository, json],
        )?;
        for (suite, test) in flaky {
            self.database.execute(
                "INSERT OR REPLACE INTO flaky VALUES (?, ?, ?, ?)",
                params![report.repository, suite, test, report.created],
            )?;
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

    /// The rejection of this very tree, or of the check before this one from the same source.
    pub(crate) fn rejection(&self, repository: &str, change: &Change) -> Result<Option<Decision>, Error> {
        let query = "SELECT decision FROM decisions JOIN checks USING (id) WHERE repository = ?1 AND decision ->> 'action' = 'rejected'
            AND (decision ->> 'tree' = ?2 OR id = (SELECT id FROM checks WHERE repository = ?1 AND report ->> 'source' = ?3 ORDER BY number DESC LIMIT 1))
            ORDER BY decisions.number DESC LIMIT 1";
        Ok(self.stored(query, [repository, change.tree.as_str(), &change.source])?.pop())
    }

    fn stored<T: serde::de::DeserializeOwned>(
        &self,
        query: &str,
        values: impl rusqlite::Params,
    ) -> Result<Vec<T>, Error> {
        let mut query = self.database.prepare(query)?;
        let texts = query.query_map(values, |row| row.get::<_, String>(0))?;
        texts.map(|text| Ok(serde_json::from_str(&text?).doing("read a stored record")?)).collect()
    }

    fn reports(&self, condition: &str, values: impl rusqlite::Params) -> Result<Vec<Report>, Error> {
        let mut reports: Vec<Report> = self.stored(&format!("SELECT report FROM checks WHERE {condition}"), values)?;
        for report in &mut reports {
            let mut decisions = self.decisions(Some(&report.id))?.into_iter();
            report.decision = decisions
                .rfind(|decision| matches!(decision.action, Action::Landed | Action::Rejected | Action::Exported));
        }
        Ok(reports)
    }

    /// Newest first. Without a repository, those of all.
    pub fn list(&self, repository: Option<&str>, most: u32) -> Result<Vec<Report>, Error> {
        self.reports("?1 IS NULL OR repository = ?1 ORDER BY number DESC LIMIT ?2", params![repository, most])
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
