//! Steps that ask and get an answer: commands and requests.

use proofbox_report::units::show_duration;
use proofbox_report::{Limit, Step};
use serde_json::Value;

use super::{Session, check_status};
use crate::compare::flattened;
use crate::expect::quoting;
use crate::http::{Request, send};
use crate::sandbox::{ProbeSandbox, StepError};
use crate::variants::SentRequest;

impl Session {
    pub(super) fn run(
        &mut self,
        step: &Step,
        sandbox: &ProbeSandbox,
        script: &str,
        place: &str,
    ) -> Result<String, StepError> {
        let ran = sandbox.run(script, &[], Vec::new(), step.timeout())?;
        let [out, err] = [&ran.out, &ran.err].map(|bytes| String::from_utf8_lossy(bytes));
        let both = format!("{out}{err}");
        self.observe(place, &format!("{}{err}", flattened(&out)));
        if ran.limit == Some(Limit::Time) {
            return Err(quoting(
                &format!("it has not ended after {}; raise the step's `timeout`", show_duration(step.timeout())),
                &both,
            )
            .into());
        }
        // A pipeline hides the status 127 of its first command.
        let is_missing =
            ran.status == 127 || err.lines().any(|line| line.starts_with("sh: ") && line.ends_with("not found"));
        check_status(step, ran.status, ran.status == 0, &both)
            .map_err(|why| StepError::exit(if is_missing { 127 } else { ran.status }, why))?;
        let is_json = serde_json::from_str::<Value>(&out).is_ok_and(|json| json.is_object() || json.is_array());
        Ok(self
            .values
            .hold(step, if is_json && step.lacks.is_none() { &out } else { &both }, &|_| None)
            .map(|()| both)?)
    }

    pub(super) fn request(&mut self, step: &Step, line: &str, place: &str) -> Result<String, StepError> {
        let usual = if step.json.is_some() || step.body.is_some() { "POST" } else { "GET" };
        let (method, url) = line
            .trim()
            .split_once(' ')
            .filter(|(method, _)| method.chars().all(|c| c.is_ascii_alphabetic()))
            .unwrap_or((usual, line));
        let json = step.json.as_ref().map(|json| ("application/json", self.values.fill_json(json).to_string()));
        let (kind, body) = json
            .or(step.body.as_ref().map(|body| ("application/x-www-form-urlencoded", self.values.fill(body))))
            .unzip();
        let cookies: Vec<String> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let implied =
            [("content-type", kind.map(Into::into)), ("cookie", (!cookies.is_empty()).then(|| cookies.join("; ")))];
        let own =
            step.headers.iter().flatten().map(|(name, value)| (name.to_ascii_lowercase(), self.values.fill(value)));
        let headers = implied.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).chain(own).collect();
        let sent =
            SentRequest { method: method.to_uppercase(), url: url.into(), headers, body: body.unwrap_or_default() };
        let request =
            Request { method: &sent.method, url, headers: sent.headers.clone(), body: sent.body.clone().into() };
        let response = send(&self.sandbox, &request, step.timeout())?;
        self.recording.requests.push(sent);

        let set = response
            .headers
            .iter()
            .filter(|(name, _)| name == "set-cookie")
            .filter_map(|(_, cookie)| cookie.split(';').next()?.split_once('='));
        self.cookies.extend(set.map(|(name, value)| (name.trim().into(), value.into())));
        let text = String::from_utf8_lossy(&response.body);
        let head: String = ["content-type", "location"]
            .iter()
            .filter_map(|name| Some(format!("{name}: {}\n", response.header(name)?)))
            .collect();
        self.observe(place, &format!("status {}\n{head}{}", response.status, flattened(&text)));
        check_status(step, response.status, response.status < 400, &text)?;
        self.values.hold(step, &text, &|name| response.header(name).map(Into::into))?;
        Ok(format!("{} {text}", response.status))
    }
}
