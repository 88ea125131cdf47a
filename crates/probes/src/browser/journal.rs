//! Records a page's requests and errors from browser events.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant, SystemTime};

use proofbox_report::text::clip;
use serde_json::{Value, json};

const MAX_NOTED: usize = 2000;
const PRIVATE_HEADERS: [&str; 4] = ["authorization", "cookie", "set-cookie", "proxy-authorization"];

struct Exchange {
    /// The request event and the response, as the browser reports them.
    sent: Value,
    response: Value,
    failure: Option<String>,
    ended: Option<f64>,
}

#[derive(Default)]
pub(super) struct Journal {
    exchanges: Vec<Exchange>,
    open: HashMap<String, usize>,
    last: Option<Instant>,
    pub is_loading: bool,
    /// The page's own frame, and the status of its document.
    pub frame: String,
    pub status: Option<i64>,
    pub errors: Vec<String>,
    pub markers: BTreeSet<u32>,
    /// Tabs that pages have opened, oldest first.
    pub tabs: Vec<String>,
}

impl Journal {
    pub fn note(&mut self, event: &str, about: &Value) {
        let id = about["requestId"].as_str().unwrap_or_default();
        let exchange = self.open.get(id).and_then(|place| self.exchanges.get_mut(*place));
        let is_own = about["frameId"] == self.frame;
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        match (event, exchange) {
            ("Network.requestWillBeSent", before) => {
                before.into_iter().for_each(|before| before.response = about["redirectResponse"].clone());
                if self.exchanges.len() < MAX_NOTED
                    && about["request"]["url"].as_str().is_some_and(|url| url.starts_with("http"))
                {
                    self.open.insert(id.into(), self.exchanges.len());
                    self.exchanges.push(Exchange {
                        sent: about.clone(),
                        response: Value::Null,
                        failure: None,
                        ended: None,
                    });
                }
            }
            ("Network.responseReceived", Some(exchange)) => {
                exchange.response = about["response"].clone();
                self.status = if is_own && about["type"] == "Document" {
                    about["response"]["status"].as_i64()
                } else {
                    self.status
                };
            }
            ("Network.loadingFinished" | "Network.loadingFailed", Some(exchange)) => {
                (exchange.ended, exchange.failure) = (
                    about["timestamp"].as_f64(),
                    about["errorText"].as_str().filter(|_| about["canceled"] != true).map(Into::into),
                );
                self.open.remove(id);
            }
            ("Page.frameStartedLoading" | "Page.frameRequestedNavigation", _)
                if is_own && about["disposition"].as_str().is_none_or(|to| to == "currentTab") =>
            {
                self.is_loading = true;
            }
            ("Page.frameStoppedLoading" | "Page.navigatedWithinDocument", _) if is_own => self.is_loading = false,
            ("Runtime.exceptionThrown", _) if self.errors.len() < MAX_NOTED => {
                let details = &about["exceptionDetails"];
                self.errors.push(format!(
                    "uncaught {}",
                    clip(&text(details["exception"].get("description").unwrap_or(&details["text"])), 1)
                        .trim_end_matches("\n…")
                ));
            }
            ("Runtime.consoleAPICalled", _)
                if self.errors.len() < MAX_NOTED && (about["type"] == "error" || about["type"] == "assert") =>
            {
                let words = about["args"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|one| text(one.get("value").unwrap_or(&one["description"])));
                self.errors.push(clip(&words.collect::<Vec<_>>().join(" "), 1).replace('\n', " "));
            }
            ("Runtime.bindingCalled", _) => self.markers.extend(text(&about["payload"]).parse::<u32>()),
            ("Target.targetCreated", _) if about["targetInfo"]["type"] == "page" => {
                self.tabs.push(text(&about["targetInfo"]["targetId"]))
            }
            ("Target.targetDestroyed", _) => self.tabs.retain(|tab| about["targetId"] != *tab),
            _ => return,
        }
        self.last = Some(Instant::now());
    }

    /// An open request that already has its response is a stream, and is not waited for.
    pub fn is_quiet_for(&self, time: Duration) -> bool {
        let waits = self.open.values().any(|place| self.exchanges[*place].response.is_null());
        !self.is_loading && !waits && self.last.is_none_or(|last| last.elapsed() > time)
    }

    /// Sorted, because their order is random. Skips the favicon, which Chromium requests by itself.
    pub fn failed_requests(&self) -> String {
        let failed = self.exchanges.iter().filter_map(|one| {
            let (method, url) = (
                one.sent["request"]["method"].as_str()?,
                one.sent["request"]["url"].as_str().filter(|url| !url.ends_with("/favicon.ico"))?,
            );
            let how = one.response["status"]
                .as_i64()
                .filter(|status| *status >= 400)
                .map(|status| status.to_string())
                .or(one.failure.clone())?;
            Some(format!("{method} {} {how}\n", clip(url, 1)))
        });
        failed.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The requests in HAR format, without bodies or the values of credentials.
    pub fn har(&self) -> Value {
        let headers = |of: &Value| -> Vec<Value> {
            let shown = |name: &str, value: &Value| {
                if PRIVATE_HEADERS.contains(&&*name.to_lowercase()) { "[redacted]".into() } else { value.clone() }
            };
            of["headers"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| json!({"name": name, "value": shown(name, value)}))
                .collect()
        };
        let entry = |Exchange { sent, response, failure, ended }: &Exchange| {
            let since = sent["wallTime"].as_f64().filter(|seconds| (0.0..1e11).contains(seconds)).unwrap_or(0.0);
            let ms =
                ended.zip(sent["timestamp"].as_f64()).map_or(0.0, |(end, start)| ((end - start) * 1000.0).max(0.0));
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            json!({
                "startedDateTime": humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + Duration::from_secs_f64(since)).to_string(),
                "time": ms,
                "request": {
                    "method": sent["request"]["method"], "url": sent["request"]["url"], "httpVersion": "HTTP/1.1", "cookies": [],
                    "headers": headers(&sent["request"]), "queryString": [], "headersSize": -1, "bodySize": -1,
                },
                "response": {
                    "status": response["status"].as_i64().unwrap_or(0), "statusText": failure.clone().unwrap_or(text(&response["statusText"])),
                    "httpVersion": text(&response["protocol"]), "cookies": [], "headers": headers(response), "redirectURL": "",
                    "content": {"size": 0, "mimeType": text(&response["mimeType"])}, "headersSize": -1, "bodySize": -1,
                },
                "cache": {},
                "timings": {"send": 0, "wait": ms, "receive": 0},
            })
        };
        let creator = json!({"name": "proofbox", "version": env!("CARGO_PKG_VERSION")});
        json!({"log": {"version": "1.2", "creator": creator, "entries": self.exchanges.iter().map(entry).collect::<Vec<_>>()}})
    }
}
