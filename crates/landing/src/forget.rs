//! Removes a record without letting a check that it overruled land.

use std::path::Path;

use proofbox_judge::overrules;
use proofbox_report::{Action, Decision};
use proofbox_sandbox::Dirs;
use proofbox_store::{Error, Recorded, Records, lock_decisions, now};

/// Removes one record. Earlier checks that it overruled are rejected, so that they still cannot land.
pub fn forget(dirs: &Dirs, record: &Recorded) -> Result<(), Error> {
    let records = Records::open(dirs)?;
    let Recorded::Check(report) = record else { return records.remove(&[record.id()], &[]) };
    let _deciding = lock_decisions(dirs, &report.repository)?;
    let by = proofbox_git::person(Path::new(&report.repository))?;
    let (earlier, _) = records.checks_of_same_change(report)?;
    let overruled = earlier.iter().filter(|one| one.token.is_some() && !one.is_closed() && overrules(report, one));
    let why = format!("a later check of it, {}, was {}", report.id, report.verdict);
    let reject = |one| Decision { why: Some(why.clone()), ..Decision::on(one, Action::Rejected, by.clone(), now()) };
    let forgotten = Decision::on(report, Action::Forgotten, by.clone(), now());
    records.remove(&[&report.id], &overruled.map(reject).chain([forgotten]).collect::<Vec<_>>())
}
