//! Lists of finished checks.

use proofbox_report::text::clip;
use proofbox_report::{Decision, KeyName, Kind, Report, Verdict};
use proofbox_store::{Filter, Records};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::checks::READERS;
use crate::landing_state::Landing;
use crate::{AuthorizedRequest, Error, Fault, Scope};

const MAX_ON_A_PAGE: u32 = 200;

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Search {
    /// By default, all that the key holds for.
    pub repository: Option<String>,
    #[param(inline)]
    pub verdict: Option<Verdict>,
    /// Only those that wait for a person, or only the others.
    pub open: Option<bool>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
    #[param(minimum = 1, maximum = 200, default = 50)]
    pub limit: Option<u32>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct CheckSummary {
    pub id: String,
    pub verdict: Verdict,
    pub summary: String,
    /// What a person must accept before it lands.
    pub reasons: Vec<Kind>,
    pub repository: String,
    pub source: String,
    /// The first line of its message.
    pub title: Option<String>,
    pub proposer: Option<KeyName>,
    pub created: String,
    pub files: usize,
    pub quick: bool,
    pub decision: Option<Decision>,
    /// The id of the check that it repeats.
    pub replay_of: Option<String>,
    /// Only in a search with `open=true`.
    pub landing: Option<Landing>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct CheckPage {
    /// Newest first.
    pub items: Vec<CheckSummary>,
    /// The `cursor` of the next page, if there is one.
    pub next: Option<String>,
}

impl From<Report> for CheckSummary {
    fn from(report: Report) -> Self {
        let (reasons, files) = (report.reasons(), report.files.len());
        let Report { id, verdict, summary, repository, source, message, proposer, created, quick, decision, .. } =
            report;
        let title = message.and_then(|message| Some(clip(message.trim().lines().next()?, 1)));
        let (replay_of, landing) = (report.replay.map(|replay| replay.of), None);
        Self {
            id,
            verdict,
            summary,
            reasons,
            repository,
            source,
            title,
            proposer,
            created,
            files,
            quick,
            decision,
            replay_of,
            landing,
        }
    }
}

impl AuthorizedRequest {
    pub fn checks(&self, search: &Search) -> Result<CheckPage, Error> {
        self.needs(&READERS)?;
        let max = search.limit.unwrap_or(50);
        if !(1..=MAX_ON_A_PAGE).contains(&max) {
            return Err(Fault::Input.because(format!("`limit` must be from 1 to {MAX_ON_A_PAGE}")));
        }
        let named = search.repository.as_deref().map(|name| self.repository(Some(name))).transpose()?;
        let wanted = self.repositories().filter(|one| named.is_none_or(|named| named.path == one.path));
        let wrong = |_| Fault::Input.because("that is no `cursor`; use the `next` of the page before");
        let (reports, next) = Records::open(&self.service.dirs)?.page(&Filter {
            repositories: wanted.map(|one| one.path.as_str()).collect(),
            proposer: self.key_id().filter(|_| !self.has(Scope::Read)),
            verdict: search.verdict,
            open: search.open,
            before: search.cursor.as_deref().map(str::parse).transpose().map_err(wrong)?,
            max,
        })?;
        let mut landings = self.landings_of(if search.open == Some(true) { &reports } else { &[] })?.into_iter();
        let items = reports.into_iter().map(|report| CheckSummary { landing: landings.next(), ..report.into() });
        Ok(CheckPage { items: items.collect(), next: next.map(|next| next.to_string()) })
    }

    /// The approved checks that wait to land, first in line first.
    pub fn merge_queue(&self) -> Result<Vec<CheckSummary>, Error> {
        self.needs(&READERS)?;
        let queue = Records::open(&self.service.dirs)?.merge_queue(None)?;
        let reports = queue.iter().filter_map(|entry| self.report(&entry.approval.check).ok());
        Ok(reports.filter(|report| report.approval.is_some()).map(Into::into).collect())
    }
}
