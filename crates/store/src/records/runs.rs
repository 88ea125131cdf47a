//! Recorded runs.

use proofbox_report::RunRecord;
use proofbox_sandbox::Context;
use rusqlite::params;

use crate::error::Error;
use crate::records::database::Records;

impl Records {
    pub(crate) fn add_run(&self, run: &RunRecord) -> Result<(), Error> {
        let json = serde_json::to_string(run).doing("write the record")?;
        let insert = "INSERT INTO runs (id, repository, record) VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET record = excluded.record";
        Ok(self.database.execute(insert, params![run.id, run.repository, json]).map(drop)?)
    }

    /// The runs of one repository, or of all, newest first.
    pub fn runs(&self, repository: Option<&str>, max: u32) -> Result<Vec<RunRecord>, Error> {
        self.stored(
            "SELECT record FROM runs WHERE ?1 IS NULL OR repository = ?1 ORDER BY number DESC LIMIT ?2",
            params![repository, max],
        )
    }
}
