//! HTTP requests: their variants, and the differences between two sides' answers.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::outcome::{DifferenceKind, End, Outcome, Step};
use crate::value::{Call, Input, Value};
use crate::witness::Witness;

const MAX_VARIANTS: usize = 24;
const MAX_SHOWN_CHARS: usize = 120;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    pub body: String,
    /// It has a cookie, or a header that looks like a key.
    pub has_credentials: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Exchange {
    /// The test or the probe that made it, or the request that it is a variant of.
    pub origin: String,
    /// The same for the same request on both sides.
    pub key: String,
    pub request: Request,
    /// It is a variant, without the credentials that the original had.
    pub is_anonymous: bool,
    pub is_variant: bool,
    pub status: u16,
    pub location: String,
    pub body: String,
}

/// A request that the sides answer differently.
pub struct AnswerDifference<'a> {
    pub change: &'a Exchange,
    pub kind: DifferenceKind,
    has_other_status: bool,
    /// The request, and the part of the answer that is meant.
    pub call: String,
    pub was: String,
    pub now: String,
    /// Something that only the change's body has, or else only the base's.
    pub telling_text: Option<(String, bool)>,
}

/// Other values for a field. `None` leaves it out.
fn other_values(old: &Json, constants: &[Value]) -> Vec<Option<Json>> {
    let numbers =
        constants.iter().filter_map(|value| if let Value::Int(number) = value { Some(*number) } else { None });
    let numbers =
        numbers.take(3).flat_map(|number| [0, -1, 1].map(|step| number.saturating_add(step))).chain([0, -1, 99_999]);
    let words =
        constants.iter().filter_map(|value| if let Value::Text(text) = value { Some(text.clone()) } else { None });
    let others: Vec<Json> = match old {
        Json::Number(_) => numbers.map(Json::from).collect(),
        Json::String(text) if text.parse::<i64>().is_ok() => numbers.map(|number| number.to_string().into()).collect(),
        Json::String(text) => [String::new(), text.to_uppercase(), format!(" {text}é")]
            .into_iter()
            .chain(words.filter(|word| word.len() < 20).take(2))
            .map(Json::from)
            .collect(),
        Json::Bool(old) => vec![(!old).into()],
        Json::Array(items) => vec![Json::Array(Vec::new()), [&items[..], items].concat().into()],
        _ => Vec::new(),
    };
    others.into_iter().filter(|other| other != old).map(Some).chain([None]).collect()
}

/// For each field, the document with each of its other values.
fn json_variants(json: &Json, constants: &[Value]) -> Vec<Vec<Json>> {
    let fields: Vec<(Result<&String, usize>, &Json)> = match json {
        Json::Object(fields) => fields.iter().map(|(name, value)| (Ok(name), value)).collect(),
        Json::Array(items) => items.iter().enumerate().map(|(place, value)| (Err(place), value)).take(1).collect(),
        _ => Vec::new(),
    };
    let of_field = |(key, value): (Result<&String, usize>, &Json)| {
        let with = move |new: Option<Json>| {
            let mut whole = json.clone();
            match (key, new) {
                (Ok(name), Some(new)) => whole[name] = new,
                (Err(place), Some(new)) => whole[place] = new,
                (Ok(name), None) => _ = whole.as_object_mut().map(|fields| fields.remove(name)),
                (Err(_), None) => {}
            }
            whole
        };
        let inner = json_variants(value, constants).into_iter().map(|all| all.into_iter().map(Some).collect());
        [other_values(value, constants)]
            .into_iter()
            .chain(inner)
            .map(|all: Vec<Option<Json>>| all.into_iter().map(with).collect())
            .collect::<Vec<_>>()
    };
    fields.into_iter().flat_map(of_field).collect()
}

/// The same for a query, a form, or the numbers of a path.
fn text_variants(text: &str, separator: &str, constants: &[Value]) -> Vec<Vec<String>> {
    let parts: Vec<&str> = text.split(separator).collect();
    let of_part = |(place, part): (usize, &&str)| {
        let is_number = separator == "/" && part.parse::<u32>().is_ok();
        let (name, value) =
            if is_number { ("", *part) } else { part.split_at(part.find('=').filter(|_| separator == "&")? + 1) };
        let with = |new: Option<Json>| {
            let new = new.map(|new| {
                name.to_owned()
                    + &new
                        .as_str()
                        .unwrap_or_default()
                        .replace(' ', "%20")
                        .replace('é', "%C3%A9")
                        .replace(|letter: char| !letter.is_ascii_graphic() || "&#".contains(letter), "")
            });
            parts[..place]
                .iter()
                .copied()
                .chain(new.as_deref())
                .chain(parts[place + 1..].iter().copied())
                .collect::<Vec<_>>()
                .join(separator)
        };
        Some(other_values(&value.into(), constants).into_iter().map(with).collect())
    };
    parts.iter().enumerate().filter_map(of_part).collect()
}

impl Request {
    pub fn is_safe(&self) -> bool {
        ["GET", "HEAD", "OPTIONS"].contains(&&*self.method)
    }

    /// The method and the path, without its ids.
    pub fn route(&self) -> String {
        let parts = self.target.split('?').next().unwrap_or_default().split('/');
        let is_id = |part: &&str| part.parse::<i64>().is_ok() || (part.len() > 7 && part.contains(char::is_numeric));
        format!(
            "{} {}",
            self.method,
            parts.map(|part| if is_id(&part) { "*" } else { part }).collect::<Vec<_>>().join("/")
        )
    }

    /// The request without its credentials, if it has any, and then with one field altered at a time. No chance is
    /// involved, so requests that differ only in their ids get the same variants.
    pub fn variants(&self, constants: &[Value]) -> Vec<Self> {
        let (path, query) = self.target.split_once('?').unwrap_or((&self.target, ""));
        let at = |path: &str, query: &str| Self {
            target: format!("{path}?{query}").trim_end_matches('?').into(),
            ..self.clone()
        };
        let bodies = match serde_json::from_str(&self.body) {
            Ok(json) => {
                json_variants(&json, constants).iter().map(|all| all.iter().map(Json::to_string).collect()).collect()
            }
            Err(_) if !self.body.contains('\n') => text_variants(&self.body, "&", constants),
            Err(_) => Vec::new(),
        };
        let mut fields: Vec<Vec<Self>> =
            bodies.into_iter().map(|all| all.into_iter().map(|body| Self { body, ..self.clone() }).collect()).collect();
        fields.extend(
            text_variants(query, "&", constants).iter().map(|all| all.iter().map(|query| at(path, query)).collect()),
        );
        fields.extend(
            text_variants(path, "/", constants).iter().map(|all| all.iter().map(|path| at(path, query)).collect()),
        );
        let in_turn = (0..MAX_VARIANTS).flat_map(|round| fields.iter().filter_map(move |all| all.get(round))).cloned();
        let anonymous = self.has_credentials.then(|| Self { has_credentials: false, ..self.clone() });
        anonymous.into_iter().chain(in_turn).take(MAX_VARIANTS).collect()
    }
}

fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(answer) => Value::Bool(*answer),
        Json::Number(number) => Value::float(number.as_f64().unwrap_or_default()),
        Json::String(text) => Value::text(text),
        Json::Array(items) => Value::List(items.iter().map(from_json).collect()),
        Json::Object(fields) => {
            Value::Map(fields.iter().map(|(name, value)| (Value::text(name), from_json(value))).collect())
        }
    }
}

fn shown(value: &Value) -> String {
    let all = |values: Vec<&Value>| values.into_iter().map(shown).collect::<Vec<_>>();
    match value {
        Value::Text(text) => Json::from(&**text).to_string(),
        Value::Float(number) => number.get().to_string(),
        Value::Bool(answer) => answer.to_string(),
        Value::Map(_) => format!(
            "{{{}}}",
            all(value.children()).chunks(2).map(|pair| pair.join(": ")).collect::<Vec<_>>().join(", ")
        ),
        Value::List(_) => format!("[{}]", all(value.children()).join(", ")),
        _ => "null".into(),
    }
}

impl Exchange {
    /// Its parts are the status, the place that it redirects to, and the body. A server's error page quotes code, and is
    /// left out. A text is a list of its lines.
    fn outcome(&self) -> Outcome {
        let lines = || {
            Value::Tuple(self.body.lines().map(str::trim).filter(|line| !line.is_empty()).map(Value::text).collect())
        };
        let body = if self.status >= 500 {
            Value::Null
        } else {
            serde_json::from_str(&self.body).map_or_else(|_| lines(), |json| from_json(&json))
        };
        let parts =
            [("status", Value::float(self.status.into())), ("location", Value::text(&self.location)), ("body", body)];
        Outcome {
            end: End::Returned(Value::Object(String::new(), parts.map(|(name, value)| (name.into(), value)).into())),
            ..Outcome::default()
        }
    }
}

/// `runs` are the base's exchanges for one request, and the change's.
fn difference<'a>([base, change]: [Vec<&'a Exchange>; 2]) -> Option<AnswerDifference<'a>> {
    let [of_base, of_change] = [&base, &change].map(|all| all.iter().map(|one| one.outcome()).collect::<Vec<_>>());
    let witness =
        Witness::of(&Input::of(None, Call::default()), &Vec::from_iter(&of_base), &Vec::from_iter(&of_change))?;
    let (old, new) = (*base.first()?, *change.first()?);
    let kind = match (old.status, new.status) {
        (0 | 500.., 0 | 500..) => return None,
        (_, 0 | 500..) => DifferenceKind::Crash,
        (old @ 400.., new) if old == new => DifferenceKind::Wording,
        _ => DifferenceKind::Behaviour,
    };
    let (was, now) = match (witness.base.at(&witness.place), witness.change.at(&witness.place)) {
        // Texts with other numbers of lines are shown by the first line that only one has.
        (Some(Value::Tuple(was)), Some(Value::Tuple(now))) => {
            (was.iter().find(|line| !now.contains(line)), now.iter().find(|line| !was.contains(line)))
        }
        pair => pair,
    };
    let step = |step: &Step| match step {
        Step::Field(name) | Step::Key(Value::Text(name)) => format!(".{name}"),
        Step::Index(place) if old.body.starts_with(['[', '{']) => format!("[{place}]"),
        _ => String::new(),
    };
    let (request, part) = (&new.request, witness.place.steps.iter().map(step).collect::<String>());
    let call = format!(
        "{} {} {}",
        request.method,
        request.target,
        request.body.chars().take(MAX_SHOWN_CHARS).collect::<String>()
    );
    let call = format!(
        "{}{}: {}",
        call.trim_end(),
        if new.is_anonymous { " without credentials" } else { "" },
        part.trim_start_matches('.')
    );
    let words = |exchange: &'a Exchange| {
        exchange.body.split(['"', '<', '>', ',', '{', '}', '\n']).map(|word| word.trim_matches([' ', ':']))
    };
    let only = |all: &[&'a Exchange], other: &Exchange| {
        words(all[0])
            .find(|word| !other.body.contains(word) && all.iter().all(|one| one.body.contains(word)))
            .map(String::from)
    };
    let telling_text = only(&change, old)
        .map(|text| (text, true))
        .or_else(|| Some((only(&base, new)?, false)))
        .filter(|_| old.status == new.status);
    let [was, now] = [was, now]
        .map(|value| value.map_or("absent".into(), |value| shown(value).chars().take(2 * MAX_SHOWN_CHARS).collect()));
    Some(AnswerDifference {
        change: new,
        kind,
        has_other_status: old.status != new.status,
        call,
        was,
        now,
        telling_text,
    })
}

/// At most one for each route, worst first. Each side has the exchanges of one or more runs.
pub fn differences<'a>(base: &'a [Vec<Exchange>], change: &'a [Vec<Exchange>]) -> Vec<AnswerDifference<'a>> {
    let mut by_key: BTreeMap<&str, [Vec<&Exchange>; 2]> = BTreeMap::new();
    for (side, runs) in [base, change].into_iter().enumerate() {
        runs.iter().flatten().for_each(|exchange| by_key.entry(&exchange.key).or_default()[side].push(exchange));
    }
    let is_in_every_run = |[old, new]: &[Vec<&Exchange>; 2]| old.len() >= base.len() && new.len() >= change.len();
    let mut found: Vec<AnswerDifference<'_>> =
        by_key.into_values().filter(is_in_every_run).filter_map(difference).collect();
    found.sort_by_key(|one| {
        (
            one.kind == DifferenceKind::Wording,
            !(one.change.is_anonymous && one.has_other_status),
            one.change.is_anonymous,
            one.change.is_variant,
            one.kind,
        )
    });
    let mut routes = BTreeSet::new();
    found.retain(|one| routes.insert(one.change.request.route()));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_varied_without_its_credentials_and_field_by_field() {
        let request = Request {
            method: "POST".into(),
            target: "/carts/7?tip=yes".into(),
            body: r#"{"items":[{"count":2}]}"#.into(),
            has_credentials: true,
        };
        let variants = request.variants(&[Value::Int(10)]);
        assert_eq!(variants[0], Request { has_credentials: false, ..request });
        for wanted in
            [r#"{"items":[{"count":10}]}"#, r#"{"items":[]}"#, "/carts/9?tip=yes", "/carts/7?tip=", "/carts/7"]
        {
            assert!(variants.iter().any(|one| one.body == wanted || one.target == wanted), "{wanted}");
        }
    }

    #[test]
    fn a_renamed_field_differs_and_a_new_id_does_not() {
        let run = |body: &str| vec![Exchange { status: 200, body: body.into(), ..Exchange::default() }];
        let base = [run(r#"{"id": 1, "total": 5}"#), run(r#"{"id": 2, "total": 5}"#)];
        assert!(differences(&base, &[run(r#"{"total": 5, "id": 3}"#)]).is_empty());
        let change = [run(r#"{"id": 3, "sum": 5}"#)];
        let found = &differences(&base, &change)[0];
        assert_eq!((found.call.trim(), &*found.was, &*found.now), (": body.sum", "absent", "5"));
    }
}
