//! What only a person does: approving, rejecting and exporting a checked change.

use proofbox_judge::{LandingFacts, why_closed, why_not_land};
use proofbox_report::text::some_of;
use proofbox_report::{Action, Decision, Kind, Oid, Report};
use proofbox_store::{Error, PublicKey, Store, lock_decisions, now};

#[derive(Clone, Debug)]
pub struct Approval {
    /// The branch to land on, if not the target.
    pub onto: Option<String>,
    pub accepted: Vec<Kind>,
    /// The approval came from `--yes`, not from a prompt.
    pub unattended: bool,
}

pub enum Readiness {
    /// The check can land on this branch.
    Ready(String),
    /// This branch's tip is not the check's base.
    Moved(String),
}

fn refuse(why: Option<String>) -> Result<(), Error> {
    why.map(Error::Refused).map_or(Ok(()), Err)
}

/// The decisions on one repository's checks.
pub struct Decisions<'a> {
    store: &'a Store,
}

impl<'a> Decisions<'a> {
    pub fn of(store: &'a Store) -> Self {
        Self { store }
    }

    fn ensure_undecided(&self, report: &Report) -> Result<(), Error> {
        refuse(why_closed(&self.store.records()?.decisions_with_replays(&report.id)?))
    }

    fn ensure_may_land(&self, report: &Report) -> Result<(), Error> {
        let records = self.store.records()?;
        let facts = LandingFacts {
            token_matches: PublicKey::of_this_machine(&self.store.dirs)?.vouches_for(report),
            decisions: records.decisions_with_replays(&report.id)?,
            later_checks: records.checks_of_same_change(report)?.1,
            later_review: records.review_with_fault(&report.repository, &report.change(), Some(&report.id))?,
        };
        refuse(why_not_land(report, &facts))
    }

    fn record(&self, report: &Report, action: Action, fill: impl FnOnce(&mut Decision)) -> Result<Decision, Error> {
        let by = match &self.store.actor {
            Some(actor) => actor.name.clone(),
            None => proofbox_git::person(self.store.root())?,
        };
        let key = self.store.actor.as_ref().map(|actor| actor.key.clone());
        let mut decision = Decision { key, ..Decision::on(report, action, by, now()) };
        fill(&mut decision);
        self.store.records()?.add_decision(&decision)?;
        Ok(decision)
    }

    /// Completes the audit log if proofbox was killed between moving the branch and recording the landing.
    fn record_lost_landing(&self, report: &Report, branch: &str, tip: &Oid) -> Result<(), Error> {
        let records = self.store.records()?;
        let Some(last) = records.decisions(Some(&report.id))?.pop().filter(|last| last.action == Action::Approved)
        else {
            return Ok(());
        };
        let Some(commit) = self.store.git.landed_as(&report.change(), tip)? else { return Ok(()) };
        records.add_decision(&Decision {
            action: Action::Landed,
            branch: Some(branch.into()),
            commit: Some(commit),
            ..last
        })
    }

    /// Tests every condition for landing that does not need a person's answer.
    pub fn readiness(&self, report: &Report, onto: Option<&str>) -> Result<Readiness, Error> {
        let _deciding = lock_decisions(&self.store.dirs, &report.repository)?;
        self.readiness_under_lock(report, onto)
    }

    fn readiness_under_lock(&self, report: &Report, onto: Option<&str>) -> Result<Readiness, Error> {
        self.ensure_may_land(report)?;
        let repository = &self.store.git.repository;
        let (branch, tip) = onto.map_or_else(
            || repository.target(),
            |name| Ok((name.to_owned(), repository.commit(&format!("refs/heads/{name}"))?)),
        )?;
        if tip != report.base {
            self.record_lost_landing(report, &branch, &tip)?;
            self.ensure_undecided(report)?;
            return Ok(Readiness::Moved(branch));
        } else if self.store.git.tree_of(&tip)? == report.tree {
            return Err(Error::Refused(format!("the change is empty: {branch} already has this tree")));
        }
        self.store.git.can_land(&report.change(), &branch)?;
        Ok(Readiness::Ready(branch))
    }

    /// Lands the change, and returns the branch and the commit.
    pub fn approve(&self, report: &Report, approval: &Approval) -> Result<(String, Oid), Error> {
        let Approval { onto, accepted, unattended } = approval;
        let _deciding = lock_decisions(&self.store.dirs, &report.repository)?;
        let fill = |decision: &mut Decision| (decision.accepted, decision.unattended) = (accepted.clone(), *unattended);
        let land = || {
            if *unattended && !self.store.operator.allow_yes {
                return Err(Error::Refused(format!(
                    "--yes is switched off in {}; approve on a terminal",
                    self.store.dirs.config.display()
                )));
            }
            let branch = match self.readiness_under_lock(report, onto.as_deref())? {
                Readiness::Ready(branch) => branch,
                Readiness::Moved(branch) => {
                    let (base, id) = (report.base.short(), &report.id);
                    let remedy = match self.store.actor {
                        Some(_) => "replay it on the tip".into(),
                        None => format!(
                            "check it on the tip with `proofbox replay {id} --base {branch}`, or name the branch that is with --onto"
                        ),
                    };
                    return Err(Error::Refused(format!(
                        "{branch} is not at {base}, which this was checked against; {remedy}"
                    )));
                }
            };
            let open: Vec<String> = report
                .reasons()
                .iter()
                .filter(|kind| !accepted.contains(kind))
                .map(|kind| if self.store.actor.is_some() { kind.to_string() } else { format!("--accept {kind}") })
                .collect();
            if !open.is_empty() {
                return Err(Error::Refused(format!(
                    "each reason for review must be accepted: {}",
                    if open.len() > 9 { some_of(&open) } else { open.join(" ") }
                )));
            }
            // Record the approval first, so that no landing can go unrecorded.
            self.record(report, Action::Approved, fill)?;
            Ok((self.store.git.land(&report.change(), &report.id, &branch)?, branch))
        };
        match land() {
            Ok((commit, branch)) => {
                self.record(report, Action::Landed, |decision| {
                    fill(decision);
                    (decision.branch, decision.commit) = (Some(branch.clone()), Some(commit.clone()));
                })?;
                Ok((branch, commit))
            }
            Err(error) => {
                self.record(report, Action::Refused, |decision| {
                    fill(decision);
                    decision.why = Some(error.to_string());
                })?;
                Err(error)
            }
        }
    }

    pub fn decline(&self, report: &Report) -> Result<(), Error> {
        self.record(report, Action::Declined, |_| ()).map(drop)
    }

    pub fn reject(&self, report: &Report, why: &str) -> Result<Decision, Error> {
        if why.trim().is_empty() {
            return Err(Error::Input("the reason is empty; say what the proposer should do differently".into()));
        }
        let _deciding = lock_decisions(&self.store.dirs, &report.repository)?;
        if let Ok((branch, tip)) = self.store.git.repository.target() {
            self.record_lost_landing(report, &branch, &tip)?;
        }
        self.ensure_undecided(report)?;
        let records = self.store.records()?;
        if let Some(landed) =
            records.decision_on(&report.repository, &report.tree, Some(&report.base), Action::Landed)?
        {
            return Err(Error::Refused(format!("{} landed this change as check {}", landed.by, landed.check)));
        }
        let reject =
            |report: &Report| self.record(report, Action::Rejected, |decision| decision.why = Some(why.to_owned()));
        // A rejection applies to the change, so reject its other checks too.
        records.related_open_checks(report)?.iter().try_for_each(|other| reject(other).map(drop))?;
        reject(report)
    }

    /// Puts the tested tree on a new local branch.
    pub fn export(&self, report: &Report, branch: &str) -> Result<Oid, Error> {
        let _deciding = lock_decisions(&self.store.dirs, &report.repository)?;
        self.ensure_may_land(report)?;
        let commit = self.store.git.export(&report.change(), &report.id, branch)?;
        self.record(report, Action::Exported, |decision| {
            (decision.branch, decision.commit) = (Some(branch.to_owned()), Some(commit.clone()))
        })?;
        Ok(commit)
    }
}
