//! Using the program in a box, and saving what was done as a probe.

use std::path::Path;
use std::time::Duration;

use proofbox_probes::{Driven, ProbeRequest};
use proofbox_report::units::{parse_duration, show_duration};
use proofbox_report::{POLICY_FILE, Step, with_probe};
use proofbox_sandbox::Context;
use proofbox_store::{Error, Progress};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::config::BoxCommand;
use crate::handle::Boxes;
use crate::look::BoxEntry;

const MAX_STEPS: usize = 100;
const LONGEST_STEP: Duration = Duration::from_secs(1800);

#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Drive {
    /// They stop at the first that fails. With none, it only looks.
    pub steps: Vec<Step>,
    /// First close everything, forget the steps so far, and start the services anew. Do so after editing the code.
    pub restart: bool,
    /// Then save the steps that have succeeded since the last restart, as a probe of this name in the box's `proofbox.toml`.
    pub save: Option<String>,
}

pub(crate) fn without_needs(why: &str) -> String {
    format!("the command runs without the services that the tests need: {why}")
}

impl Boxes<'_> {
    pub fn drive(
        &self,
        name: &str,
        Drive { steps, restart, save }: Drive,
        progress: &dyn Progress,
    ) -> Result<Driven, Error> {
        Step::validate_all(&steps, false).map_err(Error::Input)?;
        if steps.len() > MAX_STEPS || steps.iter().any(|step| step.say.is_some() || step.replay.is_some()) {
            return Err(Error::Input(format!(
                "give at most {MAX_STEPS} steps at a time, and speak to a chat agent with `http`"
            )));
        }
        let times = steps.iter().flat_map(|step| step.timeout.iter().chain(&step.pause));
        if times.filter_map(|time| parse_duration(time).ok()).any(|time| time > LONGEST_STEP) {
            return Err(Error::Input(format!("a step in a box may take at most {}", show_duration(LONGEST_STEP))));
        }
        progress.step("using the program");
        let mut driven = self.ask_driver(name, restart, Some(steps), progress)?;
        let recorded = std::mem::take(&mut driven.recorded);
        if let Some(probe) = save.filter(|_| driven.passed) {
            let unsaved =
                |why: &str| Error::Input(format!("the steps were done, but the probe cannot be saved: {why}"));
            if recorded.is_empty() {
                return Err(unsaved("no step has succeeded since the box or its services started"));
            }
            let text = with_probe(&self.policy_text(name)?, &probe, &recorded).map_err(|why| unsaved(&why))?;
            let file = proofbox_sandbox::TempFolder::new(&self.store.dirs)?;
            std::fs::write(file.path().join(POLICY_FILE), text).doing("write the probe")?;
            self.put(name, &file.path().join(POLICY_FILE), Path::new("."), progress)?;
            driven.saved = Some(recorded.iter().map(Step::label).collect());
        }
        Ok(driven)
    }

    /// Starts the databases and services that the tests need, unless they run already. A failure is only a warning,
    /// since not every command needs them.
    pub fn start_needs(&self, name: &str, progress: &dyn Progress) -> Result<(), Error> {
        if self.find(name)?.2.config.base_layers.needs.is_empty() {
            return Ok(());
        }
        progress.step("starting the services");
        let failure = match self.ask_driver(name, false, None, progress) {
            Err(Error::Input(why)) => Some(why),
            answer => answer?.services,
        };
        failure.inspect(|why| progress.warn(&without_needs(why)));
        Ok(())
    }

    fn policy_text(&self, name: &str) -> Result<String, Error> {
        match self.look(name, Path::new(POLICY_FILE), 1 << 20) {
            Ok(BoxEntry::File(bytes)) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
            Ok(_) | Err(Error::Missing(_)) => Ok(String::new()),
            Err(error) => Err(error),
        }
    }

    fn ask_driver(
        &self,
        name: &str,
        restart: bool,
        steps: Option<Vec<Step>>,
        progress: &dyn Progress,
    ) -> Result<Driven, Error> {
        // A box whose cached layers are gone cannot be read until it has been started.
        self.in_running_box(name, progress, |client| client.status())?;
        let config = self.find(name)?.2.config;
        let template = config.exec(&BoxCommand::default(), self.grants_for(&config, progress)?);
        let (policy, needs) = (self.policy_text(name)?, config.base_layers.needs);
        let request = serde_json::json!(ProbeRequest { template, policy, needs, restart, steps });
        let answer = self
            .in_running_box(name, progress, |client| client.handle(&request))?
            .answer(&|| progress.is_cancelled())?;
        let answer: Result<Driven, String> =
            serde_json::from_value(answer.ok_or(Error::Cancelled)?).doing("read the box's answer")?;
        answer.map_err(Error::Input)
    }
}
