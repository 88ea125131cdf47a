//! Queries over both checks and recorded runs.

use proofbox_report::{Decision, Evidence, Oid, Report, RunRecord};
use proofbox_sandbox::Context;
use rusqlite::{Transaction, TransactionBehavior};

use crate::database;
use crate::error::Error;
use crate::records::database::Records;

/// A stored check or run.
#[derive(Clone, Debug, serde::Serialize)]
#[serde(untagged)]
pub enum Recorded {
    Check(Box<Report>),
    Run(Box<RunRecord>),
}

impl Recorded {
    pub fn id(&self) -> &str {
        match self {
            Self::Check(report) => &report.id,
            Self::Run(run) => &run.id,
        }
    }

    /// RFC 3339, in UTC.
    pub fn created(&self) -> &str {
        match self {
            Self::Check(report) => &report.created,
            Self::Run(run) => &run.created,
        }
    }

    /// The commits and trees that the record refers to.
    pub(crate) fn objects(&self) -> Vec<Oid> {
        let (base, tree, other) = match self {
            Self::Check(report) => (&report.base, &report.tree, &report.commit),
            Self::Run(run) => (&run.base, &run.start, &run.tree),
        };
        [base, tree].into_iter().chain(other).cloned().collect()
    }

    pub fn evidence(&self) -> &[Evidence] {
        match self {
            Self::Check(report) => &report.evidence,
            Self::Run(run) => &run.evidence,
        }
    }
}

impl Records {
    /// Like [`Records::find`], but also finds recorded runs. `last-run` is the repository's newest run.
    pub fn find_any(&self, id: &str, repository: Option<&str>) -> Result<Recorded, Error> {
        let mut runs: Vec<RunRecord> = match id {
            "last-run" => self.runs(repository, 1)?,
            _ => {
                self.stored("SELECT record FROM runs WHERE ?1 != '' AND substr(id, 1, length(?1)) = ?1 LIMIT 2", [id])?
            }
        };
        match (runs.pop(), self.find(id, repository)) {
            (None, _) if id == "last-run" => {
                Err(Error::Input("there is no recorded run; make one with `proofbox run --record`".into()))
            }
            (None, check) => check.map(|report| Recorded::Check(Box::new(report))),
            (Some(run), Err(_)) if runs.is_empty() => Ok(Recorded::Run(Box::new(run))),
            _ => Err(Error::Input(format!("several records start with {id:?}; give more of the id"))),
        }
    }

    /// Calls `visit` with every check and run of every repository, as it is stored.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(Recorded)) -> Result<(), Error> {
        let mut query =
            self.database.prepare("SELECT report, TRUE FROM checks UNION ALL SELECT record, FALSE FROM runs")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let (json, is_check): (String, bool) = row.try_into()?;
            let record = if is_check {
                serde_json::from_str(&json).map(Recorded::Check)
            } else {
                serde_json::from_str(&json).map(Recorded::Run)
            };
            visit(record.doing("read a stored record")?);
        }
        Ok(())
    }

    /// Removes checks and runs, and logs these decisions, in one transaction.
    pub fn remove(&self, ids: &[&str], decisions: &[Decision]) -> Result<(), Error> {
        let removing = Transaction::new_unchecked(&self.database, TransactionBehavior::Immediate)?;
        for id in ids {
            removing.execute("DELETE FROM checks WHERE id = ?", [id])?;
            removing.execute("DELETE FROM runs WHERE id = ?", [id])?;
            removing.execute("DELETE FROM merge_queue WHERE id = ?", [id])?;
        }
        decisions.iter().try_for_each(|decision| self.add_decision(decision))?;
        removing.commit()?;
        database::erase_deleted_rows(&self.database)
    }
}
