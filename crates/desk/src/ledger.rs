//! The desk's own database, and its record of which keys had a hand in what.

use std::sync::{Mutex, MutexGuard};
use std::time::SystemTime;

use proofbox_sandbox::{Context, Dirs};
use rusqlite::{Connection, params};

use crate::{Error, locked};

/// Released ones never change. Times are in seconds since 1970.
const MIGRATIONS: [&str; 1] = ["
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
"];

pub(crate) struct Ledger(Mutex<Connection>);

/// What a key can have a hand in.
#[derive(Clone, Copy)]
pub(crate) enum Thing<'a> {
    Tree(&'a proofbox_model::Oid),
    Box(&'a str),
}

impl Thing<'_> {
    fn name(self) -> String {
        match self {
            Self::Tree(tree) => format!("tree {tree}"),
            Self::Box(name) => format!("box {name}"),
        }
    }
}

pub(crate) fn seconds() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs().cast_signed())
}

pub(crate) fn to_json(value: &impl serde::Serialize) -> Result<String, Error> {
    Ok(serde_json::to_string(value).doing("write a record")?)
}

pub(crate) fn from_json<T: serde::de::DeserializeOwned>(json: &str) -> Result<T, Error> {
    Ok(serde_json::from_str(json).doing("read a stored record")?)
}

impl Ledger {
    pub fn open(dirs: &Dirs) -> Result<Self, Error> {
        Ok(Self(Mutex::new(proofbox_gate::database::open(dirs, "desk.db", &MIGRATIONS)?)))
    }

    pub fn get(&self) -> MutexGuard<'_, Connection> {
        locked(&self.0)
    }

    pub fn add_hand(&self, repository: &str, thing: Thing<'_>, key: &str) -> Result<(), Error> {
        Ok(self
            .get()
            .execute("INSERT OR IGNORE INTO hands VALUES (?, ?, ?)", [repository, &thing.name(), key])
            .map(drop)?)
    }

    pub fn copy_hands(&self, repository: &str, from: Thing<'_>, to: Thing<'_>) -> Result<(), Error> {
        let copy =
            "INSERT OR IGNORE INTO hands SELECT repository, ?3, key FROM hands WHERE repository = ?1 AND thing = ?2";
        Ok(self.get().execute(copy, [repository, &from.name(), &to.name()]).map(drop)?)
    }

    pub fn clear_hands(&self, repository: &str, thing: Thing<'_>) -> Result<(), Error> {
        let clear = "DELETE FROM hands WHERE repository = ? AND thing = ?";
        Ok(self.get().execute(clear, [repository, &thing.name()]).map(drop)?)
    }

    pub fn has_hand(&self, repository: &str, thing: Thing<'_>, key: &str) -> Result<bool, Error> {
        let query = "SELECT EXISTS (SELECT 1 FROM hands WHERE repository = ? AND thing = ? AND key = ?)";
        Ok(self.get().query_row(query, params![repository, thing.name(), key], |row| row.get(0))?)
    }
}
