//! The tables of `checks.db`.

use proofbox_sandbox::{Context, Dirs};
use rusqlite::Connection;

use crate::database::{self, Schema};
use crate::error::Error;

const SCHEMA: Schema = Schema { oldest: (4, TABLES), migrations: &[ADD_SOURCE_KINDS, ADD_MERGE_QUEUE] };

const TABLES: &str = "
    CREATE TABLE checks (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        repository TEXT NOT NULL,
        report TEXT NOT NULL,
        verdict TEXT AS (report ->> 'verdict'),
        tree TEXT AS (report ->> 'tree'),
        source TEXT AS (report ->> 'source'),
        proposer TEXT AS (report ->> '$.proposer.key'),
        repeats TEXT AS (report ->> '$.replay.of'),
        proposed TEXT AS (report ->> 'commit')
    );
    CREATE INDEX checks_by_repository ON checks (repository, number);
    CREATE INDEX checks_by_tree ON checks (repository, tree, verdict);
    CREATE INDEX checks_by_source ON checks (repository, source, proposer, number);
    CREATE INDEX checks_by_original ON checks (repeats);
    CREATE INDEX checks_by_commit ON checks (repository, proposed);
    CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, repository TEXT NOT NULL, record TEXT NOT NULL);
    CREATE INDEX runs_by_repository ON runs (repository, number);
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
";

const ADD_MERGE_QUEUE: &str = "CREATE TABLE merge_queue (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, repository TEXT NOT NULL, entry TEXT NOT NULL
);";

/// Version 4 has no `source_kind`, so it is derived from the text of `source`. The column derives it too, for a check
/// that was running during the upgrade.
const ADD_SOURCE_KINDS: &str = "
    ALTER TABLE checks ADD COLUMN source_kind TEXT AS (coalesce(report ->> 'source_kind', CASE
        WHEN source IN ('a proposal', 'a patch') OR source LIKE 'a run of %' THEN 'anonymous'
        WHEN source LIKE 'a measurement on %' THEN 'measurement'
        ELSE 'named' END));
    UPDATE checks SET report = json_set(report, '$.source_kind', source_kind);
";

pub struct Records {
    pub(super) database: Connection,
}

impl Records {
    pub fn open(dirs: &Dirs) -> Result<Self, Error> {
        Ok(Self { database: database::open(dirs, "checks.db", SCHEMA)? })
    }

    /// Reads the JSON in the first column of each row.
    pub(super) fn stored<T: serde::de::DeserializeOwned>(
        &self,
        query: &str,
        values: impl rusqlite::Params,
    ) -> Result<Vec<T>, Error> {
        let mut query = self.database.prepare_cached(query)?;
        let texts = query.query_map(values, |row| row.get::<_, String>(0))?;
        texts.map(|text| Ok(serde_json::from_str(&text?).doing("read a stored record")?)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checks_of_version_4_get_the_kind_of_their_source() -> Result<(), Box<dyn std::error::Error>> {
        let folder = tempfile::tempdir()?;
        let dirs = Dirs::under(folder.path());
        let released = database::open(&dirs, "checks.db", Schema { migrations: &[], ..SCHEMA })?;
        for source in ["main", "a patch", "a proposal", "a run of make", "a measurement on main", "the box a"] {
            released.execute(
                "INSERT INTO checks (id, repository, report) VALUES (?1, '', json_object('source', ?1))",
                [source],
            )?;
        }
        let kinds: Vec<String> =
            Records::open(&dirs)?.stored("SELECT report -> 'source_kind' FROM checks ORDER BY number", [])?;
        assert_eq!(kinds, ["named", "anonymous", "anonymous", "anonymous", "measurement", "named"]);

        released.execute("INSERT INTO checks (id, repository, report) VALUES ('late', '', '{}')", [])?;
        let late = "SELECT json_quote(source_kind) FROM checks WHERE id = 'late'";
        assert_eq!(Records::open(&dirs)?.stored::<String>(late, [])?, ["named"]);
        Ok(())
    }
}
