//! The database of keys, queued jobs, idempotency keys and the inbox.

use std::sync::{Mutex, MutexGuard};
use std::time::SystemTime;

use proofbox_sandbox::{Context, Dirs};
use proofbox_store::database::Schema;
use rusqlite::Connection;

use crate::{Error, locked};

const FILE: &str = "desk.db";
const SCHEMA: Schema = Schema { oldest: (1, TABLES), migrations: &[ADD_SOURCE_KINDS] };

/// Times are in seconds since 1970.
const TABLES: &str = "
    CREATE TABLE keys (id TEXT PRIMARY KEY, sha256 TEXT NOT NULL UNIQUE, key TEXT NOT NULL);
    CREATE TABLE uses (key TEXT NOT NULL, at INTEGER NOT NULL);
    CREATE INDEX uses_by_key ON uses (key, at);
    CREATE TABLE hands (repository TEXT NOT NULL, thing TEXT NOT NULL, key TEXT NOT NULL, PRIMARY KEY (repository, thing, key));
    CREATE TABLE jobs (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        task TEXT NOT NULL,
        starts INTEGER NOT NULL DEFAULT 0,
        ended INTEGER,
        why TEXT
    );
    CREATE TABLE replies (
        key TEXT NOT NULL,
        token TEXT NOT NULL,
        request TEXT NOT NULL,
        at INTEGER NOT NULL,
        reply TEXT,
        PRIMARY KEY (key, token)
    );
    CREATE INDEX replies_by_age ON replies (at);
    CREATE TABLE letters (
        folder BLOB NOT NULL,
        name BLOB NOT NULL,
        stamp TEXT NOT NULL,
        sha256 TEXT NOT NULL,
        id TEXT NOT NULL,
        starts INTEGER NOT NULL,
        state TEXT NOT NULL,
        PRIMARY KEY (folder, name)
    );
";

/// Version 1 has no `source_kind`, so it is derived from the text of a queued change's `source`.
const ADD_SOURCE_KINDS: &str = "
    UPDATE jobs SET task = json_set(task, '$.work.check.change.source_kind', 'anonymous')
    WHERE task ->> '$.work.check.change.source' IN ('a proposal', 'a patch');
";

pub(crate) struct Database(Mutex<Connection>);

pub(crate) fn seconds() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs().cast_signed())
}

pub(crate) fn to_json(value: &impl serde::Serialize) -> Result<String, Error> {
    Ok(serde_json::to_string(value).doing("write a record")?)
}

pub(crate) fn from_json<T: serde::de::DeserializeOwned>(json: &str) -> Result<T, Error> {
    Ok(serde_json::from_str(json).doing("read a stored record")?)
}

impl Database {
    pub fn open(dirs: &Dirs) -> Result<Self, Error> {
        Ok(Self(Mutex::new(proofbox_store::database::open(dirs, FILE, SCHEMA)?)))
    }

    pub fn get(&self) -> MutexGuard<'_, Connection> {
        locked(&self.0)
    }

    pub fn exists(dirs: &Dirs) -> bool {
        dirs.data.join(FILE).exists()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_queued_changes_of_version_1_get_the_kind_of_their_source() -> Result<(), Box<dyn std::error::Error>> {
        let folder = tempfile::tempdir()?;
        let dirs = Dirs::under(folder.path());
        let released = proofbox_store::database::open(&dirs, FILE, Schema { migrations: &[], ..SCHEMA })?;
        for source in ["a patch", "the box a"] {
            let task = serde_json::json!({"work": {"check": {"change": {"source": source}}}});
            released.execute("INSERT INTO jobs (id, task) VALUES (?, ?)", [source, &task.to_string()])?;
        }
        let query = "SELECT group_concat(id) FROM jobs WHERE task ->> '$.work.check.change.source_kind' = 'anonymous'";
        assert_eq!(Database::open(&dirs)?.get().query_row(query, [], |row| row.get::<_, String>(0))?, "a patch");
        Ok(())
    }
}
