//! Follows a check from the queue to its report, and on to a person's decision.

use std::time::Duration;

use proofbox_judge::dead_end;
use proofbox_report::Report;
use proofbox_service::{CheckStatus, Error, Job};
use serde::Deserialize;
use tokio::sync::watch;
use utoipa::ToSchema;

use crate::Guest;

/// A decision may be made by another process, which tells nobody.
const LOOK_FOR_DECISION: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Until {
    #[default]
    Verdict,
    Decision,
}

pub(crate) enum News {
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
    guest: Guest,
    id: String,
    until: Until,
    stage: FollowState,
}

impl Follower {
    pub async fn new(guest: &Guest, id: &str, until: Until) -> Result<Self, Error> {
        Ok(Self { guest: guest.again().await?, id: id.into(), until, stage: FollowState::Unknown })
    }

    /// How things stand comes at once. After an error, there is nothing more.
    pub async fn next(&mut self) -> Result<Option<News>, Error> {
        let stage = std::mem::replace(&mut self.stage, FollowState::Over);
        let has_report = matches!(stage, FollowState::Undecided);
        match stage {
            FollowState::Over => return Ok(None),
            FollowState::Pending(mut status) => {
                if status.changed().await.is_ok() {
                    return Ok(Some(self.progress(status)));
                }
                self.guest = self.guest.again().await?;
            }
            FollowState::Unknown | FollowState::Undecided => {}
        }
        loop {
            let id = self.id.clone();
            match self.guest.ask(move |caller| caller.check_status(&id)).await? {
                CheckStatus::Pending(status) => return Ok(Some(self.progress(status))),
                CheckStatus::Done(report) if !has_report => {
                    self.stage = if self.until == Until::Decision { FollowState::Undecided } else { FollowState::Over };
                    return Ok(Some(News::Report(report)));
                }
                CheckStatus::Done(report) if report.decision.is_some() => return Ok(Some(News::Decision(report))),
                CheckStatus::Done(report) if dead_end(&report).is_some() => return Ok(Some(News::DeadEnd(report))),
                CheckStatus::Done(_) => tokio::time::sleep(LOOK_FOR_DECISION).await,
            }
            self.guest = self.guest.again().await?;
        }
    }

    fn progress(&mut self, mut status: watch::Receiver<Job>) -> News {
        let job = Box::new(status.borrow_and_update().clone());
        self.stage = FollowState::Pending(status);
        News::Progress(job)
    }
}
