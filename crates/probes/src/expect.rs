//! Checks an answer against a step's expectations, and captures values from it for later steps.

use std::collections::BTreeMap;

use proofbox_report::Step;
use proofbox_report::text::{clip, tail};
use regex::Regex;
use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub(crate) struct Values(pub BTreeMap<String, String>);

impl Values {
    /// Substitutes `${name}`. Substituted values are not expanded again, and an unknown name stays as written.
    fn fill_with(&self, text: &str, quote: impl Fn(&str) -> String) -> String {
        let mut pieces = text.split("${");
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |done, piece| {
            match piece.split_once('}').and_then(|(name, rest)| Some((self.0.get(name)?, rest))) {
                Some((value, rest)) => done + &quote(value) + rest,
                None => done + "${" + piece,
            }
        })
    }

    pub fn fill(&self, text: &str) -> String {
        self.fill_with(text, str::to_owned)
    }

    pub fn fill_json(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.fill(text).into(),
            Value::Array(items) => items.iter().map(|item| self.fill_json(item)).collect(),
            Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), self.fill_json(field))).collect(),
            other => other.clone(),
        }
    }

    /// Checks the step's expectations, and captures values only if all are met. `header` looks up a response header.
    pub fn hold(&mut self, step: &Step, text: &str, header: &dyn Fn(&str) -> Option<String>) -> Result<(), String> {
        let wrong = |what: String| quoting(&what, text);
        let pattern = |pattern: &str| {
            Regex::new(&format!("(?m){}", self.fill_with(pattern, regex::escape))).map_err(|cause| cause.to_string())
        };
        let json = || serde_json::from_str::<Value>(text).map_err(|_| wrong("it is not JSON".into()));
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        if let Some(wanted) =
            step.contains.as_ref().map(|wanted| self.fill(wanted)).filter(|wanted| !text.contains(wanted))
        {
            return Err(wrong(format!("it lacks {wanted:?}")));
        } else if let Some(unwanted) =
            step.lacks.as_ref().map(|unwanted| self.fill(unwanted)).filter(|unwanted| text.contains(unwanted))
        {
            return Err(wrong(format!("it has {unwanted:?}")));
        } else if let Some(wanted) = &step.matches
            && !pattern(wanted)?.is_match(text)
        {
            return Err(wrong(format!("it does not match `{wanted}`")));
        }
        for (pointer, written) in step.fields.iter().flatten() {
            let (wanted, found) = (
                self.fill_json(written),
                json()?.pointer(pointer).cloned().ok_or_else(|| wrong(format!("it has no {pointer}")))?,
            );
            // A captured number is stored as text, so substituted values are compared as text.
            let is_alike = found == wanted
                || (found.is_number() && found.as_f64() == wanted.as_f64())
                || (wanted != *written && plain(&found) == plain(&wanted));
            if !is_alike {
                return Err(format!("{pointer} is {}, and should be {wanted}", clip(&found.to_string(), 1)));
            }
        }
        let mut captured = Vec::new();
        for (name, how) in step.capture.iter().flatten() {
            let found = match how.strip_prefix("header=") {
                Some(name) => header(name),
                None if how.starts_with('/') && json().is_ok() => json()?.pointer(how).map(plain),
                None => pattern(how)?
                    .captures(text)
                    .and_then(|found| Some(found.get(1).or(found.get(0))?.as_str().to_owned())),
            };
            captured.push((name.clone(), found.ok_or_else(|| wrong(format!("`{how}` finds nothing for {name}")))?));
        }
        self.0.extend(captured);
        Ok(())
    }
}

/// An error message, followed by the end of the text that it is about.
pub(crate) fn quoting(what: &str, text: &str) -> String {
    if text.trim().is_empty() { what.into() } else { format!("{what}:\n{}", tail(text, 20)) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Values;

    #[test]
    fn captured_values_stay_text() {
        let (mut values, step) = (Values::default(), |json| serde_json::from_value(json).unwrap());
        let answer = r#"{"id": 7, "name": "a.c ${id}"}"#;
        values
            .hold(&step(json!({"capture": {"id": "/id", "name": "/name", "digit": r"(\d),"}})), answer, &|_| None)
            .unwrap();
        assert_eq!(values.fill("${name}/${id}${digit}/${other}"), "a.c ${id}/77/${other}");
        assert!(
            values.hold(&step(json!({"matches": "${name}", "fields": {"/id": "${id}"}})), answer, &|_| None).is_ok()
        );
        assert!(values.hold(&step(json!({"matches": "${name}"})), "abc ${id}", &|_| None).is_err());
        assert!(values.hold(&step(json!({"fields": {"/id": "7"}})), answer, &|_| None).is_err());
    }
}
