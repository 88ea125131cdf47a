//! Posts a verdict to a pull request: a commit status, one comment that is kept up to date, and inline comments.

use std::sync::{Mutex, PoisonError};

use proofbox_report::{Finding, Kind, Verdict};
use proofbox_store::{Error, Progress, digest};
use serde_json::{Value, json};

use crate::formats::markdown::{self, Extras};
use crate::merge_group::ACCEPTED;
use crate::{Brand, Checked, Forge, Pull};

const MARK: &str = "<!-- proofbox -->\n";
const MAX_INLINE_COMMENTS: usize = 20;
/// GitHub's limit.
const LONGEST_DESCRIPTION: usize = 140;

/// Serialises posting, so that two checks that end together do not both create the first comment.
static POSTING_LOCK: Mutex<()> = Mutex::new(());

#[derive(Clone, Debug, Default)]
pub struct Posting {
    /// The URL that the status links to.
    pub link: Option<String>,
    /// The reasons for review that a person has accepted.
    pub accepted: Vec<Kind>,
}

impl Forge {
    /// The base determines the policy, but a status belongs to a commit. So a check against a branch other than the
    /// default one uses another status name.
    fn set_status(
        &self,
        pull: &Pull,
        (state, words): (&str, &str),
        posting: &Posting,
        progress: &dyn Progress,
    ) -> Result<(), Error> {
        let context = if pull.is_for_default { "proofbox".into() } else { format!("proofbox ({})", pull.branch) };
        let description: String = markdown::plain(words).chars().take(LONGEST_DESCRIPTION).collect();
        let mut body = json!({"state": state, "context": context, "description": description});
        posting.link.iter().for_each(|link| body["target_url"] = link.as_str().into());
        self.ask("POST", &format!("/statuses/{}", pull.head), Some(&body), progress).map(drop)
    }

    pub fn announce(&self, pull: &Pull, posting: &Posting, progress: &dyn Progress) -> Result<(), Error> {
        self.set_status(pull, ("pending", "The check is running"), posting, progress)
    }

    /// Posts the result, and returns whether it did. If the pull request's head or target branch changed during the
    /// check, nothing is posted.
    pub fn post(&self, checked: &Checked, posting: &Posting, progress: &dyn Progress) -> Result<bool, Error> {
        let _posting_lock = POSTING_LOCK.lock().unwrap_or_else(PoisonError::into_inner);
        let pull = match self.pull(&checked.subject(), progress) {
            Err(Error::Missing(_)) if checked.group.is_some() => return Ok(false),
            found => found?,
        };
        if (&pull.head, &pull.branch) != (&checked.head, &checked.branch) {
            return Ok(false);
        }
        let Some(report) = &checked.report else {
            let why = checked.error.as_deref().unwrap_or_default();
            self.set_status(&pull, ("error", "It could not be checked"), posting, progress)?;
            let text = markdown::unchecked(why, &pull.head);
            return self.keep_comment(&pull, &text, &self.own(progress)?, progress).map(|()| true);
        };
        let (reasons, mut accepted) = (report.reasons(), posting.accepted.clone());
        if let Some(group) = checked.group.as_ref().filter(|_| report.verdict == Verdict::Review) {
            accepted.extend(self.accepted_in(group, progress)?);
        }
        let is_accepted = !reasons.is_empty() && reasons.iter().all(|kind| accepted.contains(kind));
        let (state, start) = match report.verdict {
            Verdict::Pass => ("success", "Pass"),
            Verdict::Review if is_accepted => ("success", "Accepted by a person"),
            // A pending status would hold up every pull request behind it.
            Verdict::Review if checked.group.is_some() => ("failure", "A new reason for review"),
            Verdict::Review => ("pending", "A person must decide"),
            Verdict::Fail => ("failure", "Fail"),
            Verdict::Inconclusive => ("error", "Inconclusive"),
        };
        // These come first, since the success may put the pull request into the merge queue at once.
        let is_newly_accepted = state == "success" && checked.group.is_none() && self.site.brand == Brand::GitHub;
        for kind in reasons.iter().filter(|_| is_newly_accepted) {
            let body = json!({"state": "success", "context": format!("{ACCEPTED}{kind}"), "description": "Accepted by a person"});
            self.ask("POST", &format!("/statuses/{}", pull.head), Some(&body), progress)?;
        }
        self.set_status(&pull, (state, &format!("{start}: {}", report.summary)), posting, progress)?;
        if checked.group.is_some() && state == "success" {
            return Ok(true);
        }
        let (files, is_own) = (self.site.files_at(pull.head.as_str()), self.own(progress)?);
        let extras = Extras { files: Some((&files, &checked.lines)), proven_tests: checked.proven_tests.as_deref() };
        self.keep_comment(&pull, &markdown::report(report, &extras), &is_own, progress)?;
        // A merge group's lines are not those of the pull request.
        let placed = report.findings.iter().zip(&checked.lines).filter(|_| checked.group.is_none());
        let shown = placed.filter_map(|(finding, line)| Some((finding, line.filter(|(_, is_shown)| *is_shown)?.0)));
        match self.post_inline_comments(&pull, shown.collect(), &is_own, progress) {
            // The forge may show less of a large diff than there is. The comment has every finding.
            Err(Error::Machine(error)) => progress.warn(&format!("the findings are not on their lines: {error}")),
            other => other?,
        }
        Ok(true)
    }

    /// Returns a predicate for proofbox's own comments. It tests the author, because anybody can write the marker, and
    /// could edit their comment afterwards.
    fn own(&self, progress: &dyn Progress) -> Result<impl Fn(&Value) -> bool + use<>, Error> {
        let own = self.send("GET", "/user", None, progress)?.body["id"].as_i64();
        // The tokens of workflows and apps have no user id.
        Ok(move |comment: &Value| match own {
            Some(id) => comment["user"]["id"] == id,
            None => comment["user"]["type"] == "Bot" || comment["user"]["login"] == "gitea-actions",
        })
    }

    fn keep_comment(
        &self,
        pull: &Pull,
        text: &str,
        is_own: &dyn Fn(&Value) -> bool,
        progress: &dyn Progress,
    ) -> Result<(), Error> {
        let (path, body) = (format!("/issues/{}/comments", pull.number), json!({"body": format!("{MARK}{text}")}));
        let is_marked =
            |comment: &&Value| comment["body"].as_str().is_some_and(|body| body.starts_with(MARK.trim_end()));
        match self
            .list(&path, progress)?
            .iter()
            .filter(is_marked)
            .find(|comment| is_own(comment))
            .and_then(|own| own["id"].as_u64())
        {
            Some(id) => self.ask("PATCH", &format!("/issues/comments/{id}"), Some(&body), progress),
            None => self.ask("POST", &path, Some(&body), progress),
        }
        .map(drop)
    }

    fn inline_comments(
        &self,
        pull: &Pull,
        is_own: &dyn Fn(&Value) -> bool,
        progress: &dyn Progress,
    ) -> Result<Vec<Value>, Error> {
        if self.site.brand == Brand::GitHub {
            return self.list(&format!("/pulls/{}/comments", pull.number), progress);
        }
        let reviews = format!("/pulls/{}/reviews", pull.number);
        let own = self.list(&reviews, progress)?.into_iter().filter(is_own).filter_map(|review| review["id"].as_u64());
        Ok(own
            .map(|id| self.list(&format!("{reviews}/{id}/comments"), progress))
            .collect::<Result<Vec<_>, _>>()?
            .concat())
    }

    /// Posts findings as inline comments. Each is posted only once, even if it persists across pushes.
    fn post_inline_comments(
        &self,
        pull: &Pull,
        findings: Vec<(&Finding, u32)>,
        is_own: &dyn Fn(&Value) -> bool,
        progress: &dyn Progress,
    ) -> Result<(), Error> {
        if findings.is_empty() {
            return Ok(());
        }
        let said = self.inline_comments(pull, is_own, progress)?;
        let comment = |(finding, line): (&Finding, u32)| {
            // Identify a finding by its test if it has one, since the message and the detail may vary between runs.
            let about = finding.test.as_ref().ok_or((&finding.message, &finding.detail));
            let mark = format!("<!-- proofbox {} -->", digest::short(&(finding.kind, &finding.path, about)));
            let is_said =
                said.iter().any(|one| is_own(one) && one["body"].as_str().is_some_and(|body| body.starts_with(&mark)));
            let body = format!("{mark}\n{}", markdown::finding(finding, None));
            (!is_said).then(|| match self.site.brand {
                Brand::GitHub => json!({"path": finding.path, "line": line, "side": "RIGHT", "body": body}),
                Brand::Gitea => json!({"path": finding.path, "new_position": line, "body": body}),
            })
        };
        let comments: Vec<Value> = findings.into_iter().take(MAX_INLINE_COMMENTS).filter_map(comment).collect();
        let body = json!({"commit_id": pull.head, "event": "COMMENT", "body": "What proofbox saw on these lines.", "comments": comments});
        (!comments.is_empty())
            .then(|| self.ask("POST", &format!("/pulls/{}/reviews", pull.number), Some(&body), progress))
            .transpose()
            .map(drop)
    }
}
