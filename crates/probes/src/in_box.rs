//! Lets an agent use a box as a probe would, a few steps at a time. This code runs in the box's supervisor, and
//! remembers the steps that succeeded.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proofbox_report::text::{clip, tail};
use proofbox_report::{POLICY_FILE, Policy, Step};
use proofbox_sandbox::boxes::RequestHandler;
use proofbox_sandbox::{Exec, Live};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::{Needs, ProbeSandbox, RunningNeeds, Services, Session, StepError};

const MAX_REMEMBERED: usize = 1000;

#[derive(Serialize, Deserialize)]
pub struct ProbeRequest {
    pub template: Exec,
    /// The text of the box's own `proofbox.toml`, for its services.
    pub policy: String,
    pub needs: Needs,
    pub restart: bool,
    /// `None` only starts the `needs`.
    pub steps: Option<Vec<Step>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Driven {
    /// Whether the services run, and every step succeeded.
    pub passed: bool,
    /// Up to the first that failed.
    pub steps: Vec<StepResult>,
    /// Why the services do not run, if they do not.
    pub services: Option<String>,
    /// The text of the page, with targets for what can be used on it; or the terminal's, or the windows' titles.
    pub view: String,
    /// A PNG of the same, in Base64.
    pub picture: Option<String>,
    pub values: BTreeMap<String, String>,
    /// The last lines of each service's log, by its name.
    pub logs: BTreeMap<String, String>,
    /// The steps of the probe, if one was saved.
    pub saved: Option<Vec<String>>,
    /// Every step that has succeeded since the last restart.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(ignore)]
    pub recorded: Vec<Step>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct StepResult {
    pub step: String,
    pub passed: bool,
    /// What it read, or why it failed.
    pub text: String,
}

impl Driven {
    /// The result as plain text, for a model.
    pub fn in_words(&self) -> String {
        let step = |one: &StepResult| {
            format!("{} {}\n{}", if one.passed { "ok" } else { "FAILED" }, one.step, one.text).trim_end().to_owned()
        };
        let values = self.values.iter().map(|(name, value)| format!("${{{name}}} is {value:?}"));
        let logs = self
            .logs
            .iter()
            .filter(|(_, log)| !self.passed && !log.is_empty())
            .map(|(name, log)| format!("The log of {name} ends:\n{log}"));
        let saved = self
            .saved
            .iter()
            .map(|steps| format!("Saved in proofbox.toml, as a probe of these steps: {}.", steps.join(", ")));
        self.services
            .iter()
            .cloned()
            .chain(self.steps.iter().map(step))
            .chain(values)
            .chain(saved)
            .chain(logs)
            .chain([self.view.clone()])
            .collect::<Vec<_>>()
            .join("\n")
    }
}

struct Open {
    session: Session,
    services: Services,
    recorded: Vec<Step>,
}

#[derive(Default)]
struct Driver {
    open: Option<Open>,
    needs: RunningNeeds,
    over: Arc<AtomicBool>,
}

pub fn probe_handler() -> Box<dyn RequestHandler> {
    Box::<Driver>::default()
}

impl Driver {
    fn drive(
        &mut self,
        live: &Arc<dyn Live>,
        ProbeRequest { template, policy, needs, restart, steps }: ProbeRequest,
    ) -> Result<Driven, String> {
        self.open.take_if(|open| restart || !open.services.have_started());
        let sandbox = ProbeSandbox::of_box(live, template, Arc::clone(&self.over));
        let policy = || Policy::parse(POLICY_FILE, &policy).map_err(|wrong| wrong.to_string());
        // An open session runs every service, the needed ones too.
        let started = match (&steps, &self.open) {
            (None, None) => self.needs.start(&sandbox, &needs, &policy()?),
            _ => self.needs.start_databases(&sandbox, &needs),
        };
        let Some(steps) = steps else {
            return Ok(Driven { passed: started.is_ok(), services: started.err(), ..Driven::default() });
        };
        let Open { session, services, recorded } = match &mut self.open {
            Some(open) => open,
            closed => {
                let policy = policy()?;
                self.needs.stop_services();
                let sandbox = sandbox.within("", &policy.root.env);
                closed.insert(Open {
                    services: Services::start(&sandbox, &policy.services, None),
                    session: Session::new(&sandbox, None, false),
                    recorded: Vec::new(),
                })
            }
        };
        let mut results: Vec<StepResult> = Vec::new();
        for step in steps.into_iter().filter(|_| services.have_started()) {
            let before = services.mark();
            let done = session.act(&step, "").map_err(|step_error| StepError {
                why: step_error.why + &services.errors_since(&before),
                ..step_error
            });
            let (passed, text) = (
                done.is_ok(),
                done.unwrap_or_else(|step_error| {
                    step_error.missing.iter().fold(step_error.why, |why, remedy| format!("{why}; {remedy}"))
                }),
            );
            results.push(StepResult { step: step.label(), passed, text: clip(&text, 60) });
            if !passed {
                break;
            }
            recorded.extend((recorded.len() < MAX_REMEMBERED).then_some(step));
        }
        session.forget_evidence();
        // Not every step needs the databases, so one that did not start only explains a failure.
        let logs = services.logs().into_iter().chain(started.err().map(|why| ("a database", why)));
        let logs = logs.map(|(name, log)| (name.into(), tail(&log, 8))).collect();
        let ((view, picture), services) = (session.view(), services.failure());
        Ok(Driven {
            passed: services.is_none() && results.iter().all(|step| step.passed),
            steps: results,
            services,
            view,
            picture: picture.map(|png| STANDARD.encode(png)),
            values: session
                .values
                .0
                .iter()
                .filter(|(name, _)| *name != "run")
                .map(|(name, value)| (name.clone(), clip(value, 5)))
                .collect(),
            logs,
            saved: None,
            recorded: recorded.clone(),
        })
    }
}

impl RequestHandler for Driver {
    fn handle(&mut self, live: &Arc<dyn Live>, request: Value, has_left: &(dyn Fn() -> bool + Sync)) -> Value {
        let over = Arc::clone(&self.over);
        over.store(false, Ordering::SeqCst);
        let probe_request = serde_json::from_value(request)
            .map_err(|_| "the box was started by another version of proofbox; stop it".to_owned());
        json!(probe_request.and_then(|probe_request| ProbeSandbox::watched(&over, &|_: Duration| has_left(), || {
            self.drive(live, probe_request)
        })))
    }
}
