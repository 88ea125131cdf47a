//! The database of checks.

use std::time::Duration;

use proofbox_model::Report;
use proofbox_sandbox::{Context, Dirs};
use rusqlite::{Connection, TransactionBehavior, params};

use crate::Error;

/// Each takes the database from the version that is its index to the next. Released ones never change.
const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE checks (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        repository TEXT NOT NULL,
        report TEXT NOT NULL
    );
    CREATE INDEX checks_by_repository ON checks (repository, number);
"];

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

    pub(crate) fn add(&self, report: &Report) -> Result<(), Error> {
        let json = serde_json::to_string(report).doing("write the report")?;
        self.database.execute(
            "INSERT INTO checks (id, repository, report) VALUES (?, ?, ?)",
            params![report.id, report.repository, json],
        )?;
        Ok(())
    }

    fn reports(&self, condition: &str, values: impl rusqlite::Params) -> Result<Vec<Report>, Error> {
        let mut query = self.database.prepare(&format!("SELECT report FROM checks WHERE {condition}"))?;
        let texts = query.query_map(values, |row| row.get::<_, String>(0))?;
        texts.map(|text| Ok(serde_json::from_str(&text?).doing("read a stored report")?)).collect()
    }

    /// Newest first. Without a repository, those of all.
    pub fn list(&self, repository: Option<&str>, most: u32) -> Result<Vec<Report>, Error> {
        self.reports("?1 IS NULL OR repository = ?1 ORDER BY number DESC LIMIT ?2", params![repository, most])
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
