//! What only a person does: approving, rejecting and exporting a checked change.

use std::fs::File;

use proofbox_model::text::some_of;
use proofbox_model::{Action, Decision, Kind, Oid, Report, Verdict};
use proofbox_sandbox::{Context, Dirs};

use crate::{Error, Gate, PublicKey, Records, digest, report};

#[derive(Clone, Debug)]
pub struct Approval {
    /// The branch to land on, if not the target.
    pub onto: Option<String>,
    pub accepted: Vec<Kind>,
    /// It was given with a flag, not in answer to a question.
    pub unattended: bool,
}

pub enum Readiness {
    /// It can land on this branch.
    Ready(String),
    /// This branch's tip is not the check's base.
    Moved(String),
}

/// Whoever holds the file is the only one to read the audit log and act on it. Checks are recorded under it too, so a
/// decision either knows of a check, or comes before it.
pub(crate) fn lock_decisions(dirs: &Dirs, repository: &str) -> Result<File, Error> {
    let name = format!("{}.lock", digest::short(&repository));
    let lock = File::create(Dirs::make(dirs.data.join("deciding"))?.join(name)).doing("create a lock")?;
    lock.lock().doing("take a lock")?;
    Ok(lock)
}

impl Gate {
    /// Returns once the report and its evidence are on disk. A check whose change was rejected meanwhile is stored as
    /// rejected; see [`Records::standing_rejection`].
    pub(crate) fn store_report(
        &self,
        report: &mut Report,
        flaky: &[(&str, String)],
        decisions_seen: i64,
    ) -> Result<(), Error> {
        self.evidence.sync(&report.evidence)?;
        let (records, _deciding) = (Records::open(&self.dirs)?, lock_decisions(&self.dirs, &report.repository)?);
        let rejection = records.standing_rejection(report, decisions_seen)?.filter(|_| report.token.is_some());
        report.decision = rejection.map(|Decision { by, key, why, .. }| Decision {
            key,
            why,
            ..Decision::on(report, Action::Rejected, by, report::now())
        });
        records.add(report, flaky)
    }

    fn record(&self, report: &Report, action: Action, fill: impl FnOnce(&mut Decision)) -> Result<Decision, Error> {
        let by = match &self.actor {
            Some(actor) => actor.name.clone(),
            None => proofbox_git::person(self.root())?,
        };
        let key = self.actor.as_ref().map(|actor| actor.key.clone());
        let mut decision = Decision { key, ..Decision::on(report, action, by, report::now()) };
        fill(&mut decision);
        Records::open(&self.dirs)?.add_decision(&decision)?;
        Ok(decision)
    }

    fn undecided(&self, report: &Report) -> Result<(), Error> {
        let closed = Records::open(&self.dirs)?
            .decisions_with_repeats(&report.id)?
            .into_iter()
            .find(|past| matches!(past.action, Action::Landed | Action::Rejected));
        closed.map_or(Ok(()), |past| {
            Err(Error::Refused(format!(
                "{} {} check {} on {}; check the change again to reopen it",
                past.by, past.action, past.check, past.at
            )))
        })
    }

    /// What lands is what the token says was tested, whatever the database says.
    fn sound(&self, report: &Report) -> Result<(), Error> {
        if !matches!(report.verdict, Verdict::Pass | Verdict::Review) {
            return Err(Error::Refused(format!(
                "check {} is {}, and can never land: {}",
                report.id, report.verdict, report.summary
            )));
        }
        if report.quick {
            return Err(Error::Refused(format!(
                "check {0} was a quick one, and cannot land; `proofbox replay {0}` checks it in full",
                report.id
            )));
        }
        let claims =
            PublicKey::of_this_machine(&self.dirs)?.verify(report.token.as_ref().unwrap_or(&serde_json::Value::Null));
        let agrees = claims.is_ok_and(|claims| {
            (&claims.check, claims.verdict, &claims.base, &claims.tree, claims.reasons, &claims.evidence)
                == (&report.id, report.verdict, &report.base, &report.tree, report.reasons(), &report.evidence)
        });
        if !agrees {
            return Err(Error::Refused(format!(
                "the record of check {} does not match its token; check the change again",
                report.id
            )));
        }
        let records = Records::open(&self.dirs)?;
        let later = records.disproof(&report.repository, &report.change(), Some(&report.id))?;
        if let Some(review) =
            later.filter(|review| review.verdict == Verdict::Fail || !report.reasons().contains(&Kind::Reproduction))
        {
            return Err(Error::Refused(format!(
                "the review {} has since reproduced a fault in this change; fix that, or check the change again to overrule it",
                review.id
            )));
        }
        self.undecided(report)?;
        match records.twins(report)?.1.iter().rfind(|later| later.overrules(report)) {
            Some(later) => Err(Error::Refused(format!(
                "the same change has since been checked as {}, which is {}: {}; {}",
                later.id,
                later.verdict,
                later.summary,
                if later.verdict == Verdict::Fail { "fix that" } else { "decide on that check" }
            ))),
            None => Ok(()),
        }
    }

    /// proofbox may have been killed between moving the branch and recording that.
    fn record_lost_landing(&self, report: &Report, branch: &str, tip: &Oid) -> Result<(), Error> {
        let records = Records::open(&self.dirs)?;
        let Some(last) = records.decisions(Some(&report.id))?.pop().filter(|last| last.action == Action::Approved)
        else {
            return Ok(());
        };
        let Some(commit) = self.store.landed_as(&report.change(), tip)? else { return Ok(()) };
        records.add_decision(&Decision {
            action: Action::Landed,
            branch: Some(branch.into()),
            commit: Some(commit),
            ..last
        })
    }

    /// Everything that can be known before a person is asked.
    pub fn readiness(&self, report: &Report, onto: Option<&str>) -> Result<Readiness, Error> {
        let _deciding = lock_decisions(&self.dirs, &report.repository)?;
        self.readiness_under_lock(report, onto)
    }

    fn readiness_under_lock(&self, report: &Report, onto: Option<&str>) -> Result<Readiness, Error> {
        self.sound(report)?;
        let repository = &self.store.repository;
        let (branch, tip) = onto.map_or_else(
            || repository.target(),
            |name| Ok((name.to_owned(), repository.commit(&format!("refs/heads/{name}"))?)),
        )?;
        if tip != report.base {
            self.record_lost_landing(report, &branch, &tip)?;
            self.undecided(report)?;
            return Ok(Readiness::Moved(branch));
        } else if self.store.tree_of(&tip)? == report.tree {
            return Err(Error::Refused(format!("the change is empty: {branch} already has this tree")));
        }
        self.store.can_land(&report.change(), &branch)?;
        Ok(Readiness::Ready(branch))
    }

    /// Returns the branch and the commit.
    pub fn approve(&self, report: &Report, approval: &Approval) -> Result<(String, Oid), Error> {
        let Approval { onto, accepted, unattended } = approval;
        let _deciding = lock_decisions(&self.dirs, &report.repository)?;
        let fill = |decision: &mut Decision| (decision.accepted, decision.unattended) = (accepted.clone(), *unattended);
        let land = || {
            if *unattended && !self.operator.allow_yes {
                return Err(Error::Refused(format!(
                    "--yes is switched off in {}; approve on a terminal",
                    self.dirs.config.display()
                )));
            }
            let branch = match self.readiness_under_lock(report, onto.as_deref())? {
                Readiness::Ready(branch) => branch,
                Readiness::Moved(branch) => {
                    let (base, id) = (report.base.short(), &report.id);
                    let remedy = match self.actor {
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
                .map(|kind| if self.actor.is_some() { kind.to_string() } else { format!("--accept {kind}") })
                .collect();
            if !open.is_empty() {
                return Err(Error::Refused(format!(
                    "each reason for review must be accepted: {}",
                    if open.len() > 9 { some_of(&open) } else { open.join(" ") }
                )));
            }
            // First, so that no landing can go unrecorded.
            self.record(report, Action::Approved, fill)?;
            Ok((self.store.land(&report.change(), &report.id, &branch)?, branch))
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
        let _deciding = lock_decisions(&self.dirs, &report.repository)?;
        if let Ok((branch, tip)) = self.store.repository.target() {
            self.record_lost_landing(report, &branch, &tip)?;
        }
        self.undecided(report)?;
        let records = Records::open(&self.dirs)?;
        if let Some(landed) =
            records.decision_on(&report.repository, &report.tree, Some(&report.base), Action::Landed)?
        {
            return Err(Error::Refused(format!("{} landed this change as check {}", landed.by, landed.check)));
        }
        let reject =
            |report: &Report| self.record(report, Action::Rejected, |decision| decision.why = Some(why.to_owned()));
        // It is the change that is turned down, so it must not land through another check of it.
        records.alike(report)?.iter().try_for_each(|other| reject(other).map(drop))?;
        reject(report)
    }

    /// Puts the tested tree on a new local branch.
    pub fn export(&self, report: &Report, branch: &str) -> Result<Oid, Error> {
        let _deciding = lock_decisions(&self.dirs, &report.repository)?;
        self.sound(report)?;
        let commit = self.store.export(&report.change(), &report.id, branch)?;
        self.record(report, Action::Exported, |decision| {
            (decision.branch, decision.commit) = (Some(branch.to_owned()), Some(commit.clone()))
        })?;
        Ok(commit)
    }
}
