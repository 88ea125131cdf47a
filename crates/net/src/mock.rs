//! Canned answers, written by hand or taken from a trace.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::StatusCode;
use hyper::header::{HeaderName, HeaderValue};
use proofbox_report::MockSettings;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::{Rule, har};

/// These headers describe one transfer, not the answer.
const NOT_REPLAYED: [&str; 4] = ["content-length", "transfer-encoding", "connection", "keep-alive"];

/// Boxes and recorded runs store this form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mock {
    pub request: Rule,
    recorded: Option<Recorded>,
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    pub(crate) body: Vec<u8>,
}

/// The exact request that got a recorded answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Recorded {
    target: String,
    body: Option<String>,
}

impl Mock {
    /// `read` gives the contents of a file that the settings name.
    pub fn new(settings: &MockSettings, read: &dyn Fn(&str) -> Result<Vec<u8>, String>) -> Result<Self, String> {
        let wrong = |why: String| format!("the mock of {:?}: {why}", settings.request);
        let body = match (&settings.body, &settings.json, &settings.file) {
            (body, None, None) => body.clone().unwrap_or_default().into_bytes(),
            (None, Some(json), None) => json.to_string().into_bytes(),
            (None, None, Some(file)) => read(file).map_err(wrong)?,
            _ => return Err(wrong("give only one of `body`, `json` and `file`".into())),
        };
        let status = settings.status.unwrap_or(200);
        if !(200..600).contains(&status) {
            return Err(wrong(format!("{status} is no status; use one from 200 to 599")));
        }
        let mut headers: Vec<_> = settings.headers.clone().into_iter().collect();
        if let Some((name, _)) = headers.iter().find(|header| !is_header(header)) {
            return Err(wrong(format!("{name:?} cannot be a header of it; correct or remove that")));
        }
        let is_json = settings.json.is_some() || settings.file.as_ref().is_some_and(|file| file.ends_with(".json"));
        if is_json && !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
            headers.push(("content-type".into(), "application/json".into()));
        }
        Ok(Self { request: settings.request.parse()?, recorded: None, status, headers, body })
    }

    /// Every complete answer in a HAR file, whichever tool wrote it.
    pub fn from_har(name: &str, bytes: &[u8]) -> Result<Vec<Self>, String> {
        let wrong = |why: &str| format!("{name} is no HAR file ({why}); record one with `proofbox run --har`");
        let har: Value = serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes))
            .map_err(|cause| wrong(&cause.to_string()))?;
        let entries = har["log"]["entries"].as_array().ok_or_else(|| wrong("it has no log.entries"))?;
        let is_ours = har["log"]["creator"]["name"] == "proofbox";
        Ok(entries.iter().filter_map(|entry| Self::from_entry(entry, is_ours)).collect())
    }

    fn from_entry(entry: &Value, is_ours: bool) -> Option<Self> {
        let (request, response) = (&entry["request"], &entry["response"]);
        if entry[har::INCOMPLETE] == true || entry["_answeredBy"] == "proofbox" {
            return None;
        }
        let mut rule: Rule = format!("{} {}", request["method"].as_str()?, request["url"].as_str()?).parse().ok()?;
        let target = har::without_credentials(&rule.path.take().unwrap_or_else(|| "/".into()));
        let text = response["content"]["text"].as_str().unwrap_or_default();
        let body = if response["content"]["encoding"] == "base64" { STANDARD.decode(text).ok()? } else { text.into() };
        let header = |header: &Value| Some((header["name"].as_str()?.to_owned(), header["value"].as_str()?.to_owned()));
        // Browsers store a body decoded. proofbox asks for an unencoded body, and stores what it gets.
        let still_holds = |(name, _): &(String, String)| is_ours || !name.eq_ignore_ascii_case("content-encoding");
        let headers = response["headers"].as_array()?.iter().filter_map(header).filter(is_header).filter(still_holds);
        Some(Self {
            request: rule,
            recorded: Some(Recorded { target, body: request["postData"]["text"].as_str().map(str::to_owned) }),
            status: response["status"].as_u64()?.try_into().ok().filter(|status| (200..600).contains(status))?,
            headers: headers.collect(),
            body,
        })
    }

    pub(crate) fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::OK)
    }

    /// The indices of the mocks that could answer a request.
    pub(crate) fn candidates(mocks: &[Self], name: &str, port: u16, method: &str, target: &str) -> Vec<usize> {
        let recorded = har::without_credentials(target);
        let fits = |mock: &Self| {
            mock.request.matches(name, port, method, target)
                && mock.recorded.as_ref().is_none_or(|was| was.target == recorded)
        };
        (0..mocks.len()).filter(|place| fits(&mocks[*place])).collect()
    }

    /// A written mock answers every time. Recorded mocks answer in order, and the last one repeats. Those recorded for
    /// the same request body are preferred.
    pub(crate) fn choose(
        mocks: &[Self],
        candidates: &[usize],
        body: &str,
        used: &mut BTreeSet<usize>,
    ) -> Option<usize> {
        let recorded = |place: &usize| mocks[*place].recorded.as_ref();
        if let Some(written) = candidates.iter().find(|place| recorded(place).is_none()) {
            return Some(*written);
        }
        let same_body =
            |place: &usize| recorded(place).is_some_and(|was| was.body.as_deref().unwrap_or_default() == body);
        let same: Vec<usize> = candidates.iter().copied().filter(same_body).collect();
        let among = if same.is_empty() { candidates } else { &same };
        among.iter().find(|place| used.insert(**place)).or(among.last()).copied()
    }
}

fn is_header((name, value): &(String, String)) -> bool {
    name.parse::<HeaderName>().is_ok_and(|name| !NOT_REPLAYED.contains(&name.as_str()))
        && HeaderValue::from_str(value).is_ok()
}

fn to_base64<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
    STANDARD.decode(String::deserialize(from)?).map_err(serde::de::Error::custom)
}
