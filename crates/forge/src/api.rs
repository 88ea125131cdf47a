//! HTTP requests to a forge, with authentication, pagination and rate limits.

use std::time::{Duration, SystemTime};

use base64::Engine;
use proofbox_git::Remote;
use proofbox_net::client::{Answer, Client, backoff, pause};
use proofbox_store::{Error, Progress, Store};
use serde_json::Value;

use crate::site::Site;
use crate::{Brand, ForgeLocation};

const MAX_TRIES: u32 = 4;
const MAX_PAGES: usize = 100;
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// One repository on a forge.
#[derive(Clone)]
pub struct Forge {
    pub(crate) site: Site,
    pub(crate) remote: Remote,
    client: Client,
}

/// How long to wait if the response is a rate limit, by GitHub's documented rules.
fn limited_for(answer: &Answer) -> Option<Duration> {
    let is_spent = answer.number("x-ratelimit-remaining") == Some(0.0);
    let reset =
        answer.number("x-ratelimit-reset").filter(|_| is_spent).and_then(|at| Duration::try_from_secs_f64(at).ok());
    let until_reset = reset
        .map(|at| at.saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()) + Duration::from_secs(1));
    let unsaid =
        (answer.status == 429 || answer.error_text().contains("rate limit")).then_some(Duration::from_secs(60));
    answer.retry_after().or(until_reset).or(unsaid).filter(|_| matches!(answer.status, 403 | 429))
}

impl Forge {
    pub fn open(store: &Store, place: &ForgeLocation) -> Result<Self, Error> {
        let site = Site::of(&store.git.repository.remote_urls(&place.remote)?, place)?;
        let given = |name: &&str| Some(std::env::var(name).ok()?.trim().to_owned()).filter(|token| !token.is_empty());
        let token = site.token_names().iter().find_map(given);
        if let Some(name) =
            site.token_names().iter().find(|name| store.operator.pass_env.iter().any(|passed| passed == *name))
        {
            return Err(Error::Input(format!(
                "`pass_env` would show {name} to the change; take it out of proofbox's config.toml"
            )));
        }
        let mut headers = Vec::from_iter(token.iter().map(|token| ("authorization", format!("Bearer {token}"))));
        if site.brand == Brand::GitHub {
            headers.extend([
                ("accept", "application/vnd.github+json".into()),
                ("x-github-api-version", "2022-11-28".into()),
            ]);
        }
        let basic =
            |token: &String| base64::engine::general_purpose::STANDARD.encode(format!("x-access-token:{token}"));
        let login = token.as_ref().map(|token| (site.web.clone(), format!("Authorization: Basic {}", basic(token))));
        let client = Client::new(&site.api(), headers, token)
            .map_err(|why| Error::Input(format!("cannot use {}: {why}", site.web)))?;
        Ok(Self { site, remote: Remote { name: place.remote.clone(), login }, client })
    }

    /// `owner/name`.
    pub fn repository(&self) -> &str {
        &self.site.repository
    }

    pub fn needs_token(&self) -> Result<(), Error> {
        let wanting =
            || Error::Input(format!("posting to {} takes a token; set {}", self.site.web, self.site.token_names()[0]));
        self.remote.login.as_ref().map(drop).ok_or_else(wanting)
    }

    /// Sends a request with retries, and returns the response whatever its status. A comment that may have arrived is
    /// not sent again.
    pub(crate) fn send(
        &self,
        method: &str,
        path: &str,
        body: Option<&Value>,
        progress: &dyn Progress,
    ) -> Result<Answer, Error> {
        let (is_over, mut tries) = (|| progress.is_cancelled(), 0);
        let is_repeatable = method != "POST" || path.contains("/statuses/");
        loop {
            tries += 1;
            let answer = self.client.send((method, path), body, Duration::from_secs(60), &is_over);
            let has_failed = answer.as_ref().map_or(true, |answer| answer.status >= 500);
            let wait =
                answer.as_ref().ok().and_then(limited_for).or((has_failed && is_repeatable).then(|| backoff(tries)));
            match wait.filter(|wait| tries < MAX_TRIES && *wait <= LONGEST_WAIT) {
                _ if is_over() => return Err(Error::Cancelled),
                Some(wait) => pause(wait, &is_over),
                None => {
                    let silent = |why| {
                        proofbox_sandbox::Error::new(
                            format!("{} does not answer: {why}", self.client.base()),
                            "try again, or name the forge with --site",
                        )
                    };
                    return Ok(answer.map_err(silent)?);
                }
            }
        }
    }

    /// Sends a request to `path` under the repository's API URL. Any status but 2xx is an error.
    pub(crate) fn ask(
        &self,
        method: &str,
        path: &str,
        body: Option<&Value>,
        progress: &dyn Progress,
    ) -> Result<Answer, Error> {
        let path = format!("/repos/{}{path}", self.site.repository);
        let (answer, token) = (self.send(method, &path, body, progress)?, self.site.token_names()[0]);
        let message = format!("{} answers {method} {path} with {}", self.site.web, answer.error_text());
        let remedy = match answer.status {
            200..=299 => return Ok(answer),
            _ if limited_for(&answer).is_some() => "wait until its rate limit has passed".into(),
            300..=399 => "the repository has moved; correct the remote's URL".into(),
            404 if method == "GET" => {
                return Err(Error::Missing(format!(
                    "{message}; check the number, --forge, and that {token} may read the repository"
                )));
            }
            401 | 403 | 404 => {
                format!("{token} must be valid, and to post, must be allowed to write statuses and pull requests")
            }
            _ => "try again".into(),
        };
        Err(proofbox_sandbox::Error::new(message, remedy).into())
    }

    pub(crate) fn list(&self, path: &str, progress: &dyn Progress) -> Result<Vec<Value>, Error> {
        let (size, mut all) = (if self.site.brand == Brand::GitHub { "per_page=100" } else { "limit=50" }, Vec::new());
        let separator = if path.contains('?') { '&' } else { '?' };
        for page in 1..=MAX_PAGES {
            let answer = self.ask("GET", &format!("{path}{separator}{size}&page={page}"), None, progress)?;
            let items = answer.body.as_array().cloned().unwrap_or_default();
            let is_empty = items.is_empty();
            all.extend(items);
            let has_next = answer.headers.get("link").is_some_and(|links| links.contains("rel=\"next\""));
            if is_empty || !(has_next || answer.number("x-total-count").is_some_and(|total| total > all.len() as f64)) {
                break;
            }
        }
        Ok(all)
    }
}
