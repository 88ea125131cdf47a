//! Opens an SQLite database, and brings it up to date.

use std::time::Duration;

use proofbox_sandbox::Dirs;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};

use crate::error::Error;

/// The size above which the write-ahead log is checkpointed on close. The first process to open the database reads the
/// whole log.
const LONGEST_LOG: u64 = 1 << 20;

/// A database's tables and migrations. Released statements must never change.
pub struct Schema {
    /// The version of the first release, and the statements that create it.
    pub oldest: (usize, &'static str),
    /// Each takes the database to the next version.
    pub migrations: &'static [&'static str],
}

pub fn open(
    dirs: &Dirs,
    name: &str,
    Schema { oldest: (oldest, create), migrations }: Schema,
) -> Result<Connection, Error> {
    let file = Dirs::make(dirs.data.clone())?.join(name);
    let mut database = Connection::open(&file)?;
    database.busy_timeout(Duration::from_secs(60))?;
    // EXTRA also covers the removal of a rollback journal, without which a power cut undoes the last commit.
    database.pragma_update(None, "synchronous", "EXTRA")?;
    let version = |database: &Connection| {
        database.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).map(|version| version as usize)
    };
    let newest = oldest + migrations.len();
    if version(&database)? != newest {
        let upgrade = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let unusable = |why: &str| Error::Input(format!("{} was written by {why}", file.display()));
        let pending = match version(&upgrade)? {
            0 => [&[create], migrations].concat(),
            found if found < oldest => return Err(unusable("an unreleased proofbox; move it away, to start anew")),
            found if found > newest => return Err(unusable("a newer proofbox; upgrade this one")),
            found => migrations[found - oldest..].to_vec(),
        };
        pending.iter().try_for_each(|statements| upgrade.execute_batch(statements))?;
        upgrade.execute_batch(&format!("PRAGMA user_version = {newest}"))?;
        upgrade.commit()?;
    }
    Ok(database)
}

/// Switches to a write-ahead log, with which a commit syncs once instead of three times. Such a log is unsafe across
/// machines, so a database on a network file system is left as it is.
pub(crate) fn use_write_ahead_log(database: &Connection) -> Result<(), Error> {
    const NFS_SMB_FUSE_9P: [u32; 5] = [0x6969, 0xff53_4d42, 0xfe53_4d42, 0x6573_5546, 0x0102_1997];
    let system = database.path().and_then(|file| rustix::fs::statfs(file).ok());
    let is_local = system.is_some_and(|system| !NFS_SMB_FUSE_9P.contains(&(system.f_type as u32)));
    // The switch fails while another process reads. A later process then makes it.
    let switch = || database.pragma_update_and_check(None, "journal_mode", "wal", |row| row.get::<_, String>(0));
    if cfg!(target_os = "linux") && is_local && switch().is_ok_and(|mode| mode == "wal") {
        let log = std::fs::metadata(format!("{}-wal", database.path().unwrap_or_default()));
        let is_short = log.map_or(0, |log| log.len()) < LONGEST_LOG;
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, is_short)?;
    }
    Ok(())
}

/// Leaves no trace of deleted rows in the database's files.
pub fn erase_deleted_rows(database: &Connection) -> Result<(), Error> {
    database.execute_batch("VACUUM")?;
    Ok(database.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?)
}
