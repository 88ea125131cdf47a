//! Checks what a command changed in its box.

use proofbox_boxes::Finished;
use proofbox_report::{Change, Report, RunRecord};
use proofbox_store::{Error, Progress, Store};

use crate::request::CheckRequest;
use crate::run::check;

/// `None` if the command changed nothing. After an error, the box is kept. The run's `record`, if any, gets the check's
/// id.
pub fn propose(
    store: &Store,
    finished: &mut Finished<'_>,
    message: Option<String>,
    must_fix: Vec<String>,
    record: Option<&mut RunRecord>,
    progress: &dyn Progress,
) -> Result<Option<Report>, Error> {
    let request = finished.change()?.map(|change| CheckRequest {
        must_fix,
        ..CheckRequest::recorded(Change { message, ..change }, finished.choice().clone())
    });
    let report = request.map(|request| check(store, &request, progress)).transpose()?;
    finished.release();
    if let Some((record, report)) = record.zip(report.as_ref()) {
        record.check = Some(report.id.clone());
        store.record_run(record)?;
    }
    Ok(report)
}
