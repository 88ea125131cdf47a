//! What would become of a check if it were approved now.

use proofbox_git::OnTip;
use proofbox_judge::{LandingFacts, Removal, why_not_land};
use proofbox_report::{Change, Oid, Report};
use proofbox_store::{Error, PublicKey, Records, Store};

#[derive(Clone, Debug)]
pub enum Readiness {
    /// The branch is at the check's base.
    Ready,
    /// The branch has moved, so the change is merged onto it and checked again.
    Behind,
    /// It cannot be merged onto the branch.
    Unmergeable(Removal),
}

pub(crate) fn ensure_may_land(store: &Store, records: &Records, report: &Report) -> Result<(), Error> {
    let facts = LandingFacts {
        token_matches: PublicKey::of_this_machine(&store.dirs)?.vouches_for(report),
        decisions: records.decisions_with_replays(&report.id)?,
        later_checks: records.checks_of_same_change(report)?.1,
        later_review: records.review_with_fault(&report.repository, &report.change(), Some(&report.id))?,
    };
    why_not_land(report, &facts).map(Error::Refused).map_or(Ok(()), Err)
}

/// A check's change as it would land on `tip`, or why it cannot.
pub(crate) fn merge(store: &Store, report: &Report, branch: &str, tip: &Oid) -> Result<Result<Change, Removal>, Error> {
    Ok(match store.git.on_tip(&report.change(), tip)? {
        OnTip::Merged(change) => Ok(change),
        OnTip::Conflict(paths) => Err(Removal::conflict(branch, &paths)),
        OnTip::AltersLanded(paths) => Err(Removal::alters_landed(branch, &paths)),
        OnTip::Empty => Err(Removal::refused(format!("the change is empty: {branch} already has all of it"))),
        OnTip::Diverged => Err(Removal::refused(format!(
            "{branch} does not contain {}, which this was checked against; check it with `proofbox replay {} --base {branch}`",
            report.base.short(),
            report.id
        ))),
    })
}

/// How the change fits a branch's tip. The answer depends on nothing else.
pub fn fit_on(store: &Store, report: &Report, branch: &str, tip: &Oid) -> Result<Readiness, Error> {
    Ok(match merge(store, report, branch, tip)? {
        Ok(_) if *tip == report.base => Readiness::Ready,
        Ok(_) => Readiness::Behind,
        Err(removal) => Readiness::Unmergeable(removal),
    })
}

/// Tests every condition for landing that does not need a person's answer. Also returns the branch, which is the target
/// unless `onto` names another.
pub fn readiness(store: &Store, report: &Report, onto: Option<&str>) -> Result<(String, Readiness), Error> {
    ensure_may_land(store, &store.records()?, report)?;
    let repository = &store.git.repository;
    let (branch, tip) = onto.map_or_else(|| repository.target(), |name| Ok((name.into(), repository.tip_of(name)?)))?;
    let fit = fit_on(store, report, &branch, &tip)?;
    if matches!(fit, Readiness::Ready) {
        store.git.can_land(&report.change(), &branch)?;
    }
    Ok((branch, fit))
}
