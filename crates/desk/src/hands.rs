//! Which keys had a hand in which boxes and trees. Such a key cannot approve the change.

use proofbox_model::Oid;
use proofbox_sandbox::Dirs;
use rusqlite::params;

use crate::Error;
use crate::ledger::Ledger;

/// What a key can have a hand in.
#[derive(Clone, Copy)]
pub enum Thing<'a> {
    Tree(&'a Oid),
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

/// For what the operator does with a box. Where no key was ever made, there is nothing to do.
pub fn pass_on_hands(dirs: &Dirs, repository: &str, from: Thing<'_>, to: Option<Thing<'_>>) -> Result<(), Error> {
    let Some(ledger) = Ledger::exists(dirs).then(|| Ledger::open(dirs)).transpose()? else { return Ok(()) };
    to.map_or_else(|| ledger.clear_hands(repository, from), |to| ledger.copy_hands(repository, from, to))
}

impl Ledger {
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
