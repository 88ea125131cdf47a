//! The approved changes that wait to land. Each step is stored in one transaction with its entry in the audit log.

use proofbox_report::{Decision, Oid};
use proofbox_sandbox::Context;
use rusqlite::{Transaction, TransactionBehavior};
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::records::database::Records;

const SELECT: &str = "SELECT json_set(entry, '$.number', number) FROM merge_queue";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueueEntry {
    /// Later entries have higher numbers. It is assigned when the entry is first saved.
    pub number: i64,
    pub approval: Decision,
    pub branch: String,
    pub push: bool,
    /// Each is saved before the branch moves, so that after a kill the branch's history tells whether it did.
    pub attempts: Vec<LandingAttempt>,
    /// Set once it has landed, while it waits to be pushed.
    pub landing: Option<Decision>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LandingAttempt {
    /// The check of the commit's tree.
    pub check: String,
    pub tree: Oid,
    pub commit: Oid,
}

impl Records {
    /// The queue of one repository, or of all, first entry first.
    pub fn merge_queue(&self, repository: Option<&str>) -> Result<Vec<QueueEntry>, Error> {
        self.stored(&format!("{SELECT} WHERE ?1 IS NULL OR repository = ?1 ORDER BY number"), [repository])
    }

    pub fn queue_entry(&self, check: &str) -> Result<Option<QueueEntry>, Error> {
        Ok(self.stored(&format!("{SELECT} WHERE id = ?"), [check])?.pop())
    }

    /// A new entry goes to the end of the queue, and a known one keeps its place.
    pub fn save_queue_entry(&self, repository: &str, entry: &QueueEntry, log: Option<&Decision>) -> Result<(), Error> {
        let json = serde_json::to_string(entry).doing("write the queue's entry")?;
        let save = "INSERT INTO merge_queue (id, repository, entry) VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET entry = ?3";
        self.execute_and_log(save, [&entry.approval.check, repository, &json], log)
    }

    pub fn remove_queue_entry(&self, check: &str, log: Option<&Decision>) -> Result<(), Error> {
        self.execute_and_log("DELETE FROM merge_queue WHERE id = ?", [check], log)
    }

    fn execute_and_log(
        &self,
        statement: &str,
        values: impl rusqlite::Params,
        log: Option<&Decision>,
    ) -> Result<(), Error> {
        let both = Transaction::new_unchecked(&self.database, TransactionBehavior::Immediate)?;
        both.execute(statement, values)?;
        log.into_iter().try_for_each(|decision| self.add_decision(decision))?;
        Ok(both.commit()?)
    }
}
