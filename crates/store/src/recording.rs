//! Records checks and runs, with their evidence.

use std::fs::File;

use proofbox_judge::can_land;
use proofbox_report::{Action, Decision, Report, RunRecord};
use proofbox_sandbox::{Context, Dirs};

use crate::digest;
use crate::error::Error;
use crate::store::Store;
use crate::time::now;
use crate::token::MachineKey;

/// Takes the exclusive lock for reading the audit log and acting on it. Checks are recorded under this lock too, so a
/// decision either sees a check or precedes it.
pub fn lock_decisions(dirs: &Dirs, repository: &str) -> Result<File, Error> {
    let name = format!("{}.lock", digest::short(&repository));
    let lock = File::create(Dirs::make(dirs.data.join("deciding"))?.join(name)).doing("create a lock")?;
    lock.lock().doing("take a lock")?;
    Ok(lock)
}

impl Store {
    /// Signs the report if it can land, and returns once it and its evidence are on disk. `flaky` are the suites and
    /// names of tests that varied on the base. If the change was rejected after the audit log's first `decisions_seen`
    /// entries, or the check replays a rejected one, it is stored as rejected.
    pub fn record_check(
        &self,
        report: &mut Report,
        flaky: &[(&str, String)],
        decisions_seen: i64,
    ) -> Result<(), Error> {
        if can_land(report.verdict, report.quick) {
            report.token = Some(MachineKey::load(&self.dirs)?.sign(report));
        }
        self.evidence.sync(&report.evidence)?;
        let (records, _deciding) = (self.records()?, lock_decisions(&self.dirs, &report.repository)?);
        let rejection = records.standing_rejection(report, decisions_seen)?.filter(|_| report.token.is_some());
        report.decision = rejection.map(|Decision { by, key, why, .. }| Decision {
            key,
            why,
            ..Decision::on(report, Action::Rejected, by, now())
        });
        records.add(report, flaky)
    }

    /// Returns once the record and its evidence are on disk. Replaces any record with the same id.
    pub fn record_run(&self, run: &RunRecord) -> Result<(), Error> {
        self.evidence.sync(&run.evidence)?;
        self.records()?.add_run(run)
    }
}
