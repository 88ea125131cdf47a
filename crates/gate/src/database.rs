//! Opens an SQLite database, and brings it up to date.

use std::time::Duration;

use proofbox_sandbox::Dirs;
use rusqlite::{Connection, TransactionBehavior};

use crate::Error;

/// Each of the `migrations` takes the database from the version that is its index to the next.
pub fn open(dirs: &Dirs, name: &str, migrations: &[&str]) -> Result<Connection, Error> {
    let file = Dirs::make(dirs.data.clone())?.join(name);
    let mut database = Connection::open(&file)?;
    database.busy_timeout(Duration::from_secs(60))?;
    let version = |database: &Connection| {
        database.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).map(|version| version as usize)
    };
    if version(&database)? != migrations.len() {
        let upgrade = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let pending = migrations.get(version(&upgrade)?..).ok_or_else(|| {
            Error::Input(format!("{} was written by a newer proofbox; upgrade this one", file.display()))
        })?;
        pending.iter().try_for_each(|migration| upgrade.execute_batch(migration))?;
        upgrade.execute_batch(&format!("PRAGMA user_version = {}", migrations.len()))?;
        upgrade.commit()?;
    }
    Ok(database)
}
