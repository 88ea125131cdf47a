//! Tracks which API keys contributed to which boxes and trees. A contributor cannot approve the change.

use proofbox_report::Oid;
use proofbox_sandbox::Dirs;
use rusqlite::params;

use crate::Error;
use crate::database::Database;

/// What an API key can contribute to.
#[derive(Clone, Copy)]
pub enum Contribution<'a> {
    Tree(&'a Oid),
    Box(&'a str),
}

impl Contribution<'_> {
    fn name(self) -> String {
        match self {
            Self::Tree(tree) => format!("tree {tree}"),
            Self::Box(name) => format!("box {name}"),
        }
    }
}

/// Copies contributors to `to`, or clears them if it is `None`, when the operator acts on a box. Does nothing if the
/// database of keys does not exist.
pub fn pass_on_contributors(
    dirs: &Dirs,
    repository: &str,
    from: Contribution<'_>,
    to: Option<Contribution<'_>>,
) -> Result<(), Error> {
    let Some(database) = Database::exists(dirs).then(|| Database::open(dirs)).transpose()? else { return Ok(()) };
    to.map_or_else(
        || database.clear_contributors(repository, from),
        |to| database.copy_contributors(repository, from, to),
    )
}

impl Database {
    pub fn add_contributor(&self, repository: &str, contribution: Contribution<'_>, key: &str) -> Result<(), Error> {
        Ok(self
            .get()
            .execute("INSERT OR IGNORE INTO hands VALUES (?, ?, ?)", [repository, &contribution.name(), key])
            .map(drop)?)
    }

    pub fn copy_contributors(
        &self,
        repository: &str,
        from: Contribution<'_>,
        to: Contribution<'_>,
    ) -> Result<(), Error> {
        let copy =
            "INSERT OR IGNORE INTO hands SELECT repository, ?3, key FROM hands WHERE repository = ?1 AND thing = ?2";
        Ok(self.get().execute(copy, [repository, &from.name(), &to.name()]).map(drop)?)
    }

    pub fn clear_contributors(&self, repository: &str, contribution: Contribution<'_>) -> Result<(), Error> {
        let clear = "DELETE FROM hands WHERE repository = ? AND thing = ?";
        Ok(self.get().execute(clear, [repository, &contribution.name()]).map(drop)?)
    }

    pub fn is_contributor(&self, repository: &str, contribution: Contribution<'_>, key: &str) -> Result<bool, Error> {
        let query = "SELECT EXISTS (SELECT 1 FROM hands WHERE repository = ? AND thing = ? AND key = ?)";
        Ok(self.get().query_row(query, params![repository, contribution.name(), key], |row| row.get(0))?)
    }
}
