//! Follows a check from the queue to its report, and on to a person's decision.

use std::time::Duration;

use proofbox_judge::why_no_decision;
use proofbox_report::Report;
use proofbox_service::{CheckStatus, Error, Job};
use serde::Deserialize;
use tokio::sync::watch;
use utoipa::ToSchema;

use crate::Authenticated;

/// The polling interval for decisions, which another process may make without notice.
const LOOK_FOR_DECISION: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Until {
    #[default]
    Verdict,
    Decision,
}

pub(crate) enum CheckEvent {
    Progress(Box<Job>),
    Report(Box<Report>),
    /// The report again, now with its decision.
    Decision(Box<Report>),
    /// The report again, now with a reason why no decision will come.
    DeadEnd(Box<Report>),
}

enum FollowState {
    Unknown,
    Pending(watch::Receiver<Job>),
    Undecided,
    Over,
}

pub(crate) struct Follower {
    auth: Authenticated,
    id: String,
    until: Until,
    stage: FollowState,
}

impl Follower {
    pub async fn new(auth: &Authenticated, id: &str, until: Until) -> Result<Self, Error> {
        Ok(Self { auth: auth.again().await?, id: id.into(), until, stage: FollowState::Unknown })
    }

    /// The first call returns the current state at once. After an error, there are no more events.
    pub async fn next(&mut self) -> Result<Option<CheckEvent>, Error> {
        let stage = std::mem::replace(&mut self.stage, FollowState::Over);
        let has_report = matches!(stage, FollowState::Undecided);
        match stage {
            FollowState::Over => return Ok(None),
            FollowState::Pending(mut status) => {
                if status.changed().await.is_ok() {
                    return Ok(Some(self.progress(status)));
                }
                self.auth = self.auth.again().await?;
            }
            FollowState::Unknown | FollowState::Undecided => {}
        }
        loop {
            let id = self.id.clone();
            match self.auth.ask(move |caller| caller.check_status(&id)).await? {
                CheckStatus::Pending(status) => return Ok(Some(self.progress(status))),
                CheckStatus::Done(report) if !has_report => {
                    self.stage = if self.until == Until::Decision { FollowState::Undecided } else { FollowState::Over };
                    return Ok(Some(CheckEvent::Report(report)));
                }
                CheckStatus::Done(report) if report.decision.is_some() => {
                    return Ok(Some(CheckEvent::Decision(report)));
                }
                CheckStatus::Done(report) if why_no_decision(&report).is_some() => {
                    return Ok(Some(CheckEvent::DeadEnd(report)));
                }
                CheckStatus::Done(_) => tokio::time::sleep(LOOK_FOR_DECISION).await,
            }
            self.auth = self.auth.again().await?;
        }
    }

    fn progress(&mut self, mut status: watch::Receiver<Job>) -> CheckEvent {
        let job = Box::new(status.borrow_and_update().clone());
        self.stage = FollowState::Pending(status);
        CheckEvent::Progress(job)
    }
}
