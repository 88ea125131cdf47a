//! Using the program in a box, and saving what was done as a probe.

use std::path::Path;
use std::time::Duration;

use proofbox_drive::{Driven, Errand};
use proofbox_model::units::{parse_duration, show_duration};
use proofbox_model::{POLICY_FILE, Policy, Step};
use proofbox_sandbox::Context;
use serde::Deserialize;
use toml_edit::{Array, DocumentMut, Item, Table, value};
use utoipa::ToSchema;

use super::{BoxCommand, BoxEntry};
use crate::{Error, Gate, Progress};

const MOST_STEPS: usize = 100;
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

pub(crate) fn with_probe(policy: &str, name: &str, steps: &[Step]) -> Result<String, String> {
    let mut document: DocumentMut = policy.parse().map_err(|cause: toml_edit::TomlError| cause.message().to_owned())?;
    let mut listed = Array::new();
    for step in steps {
        let written = serde::Serialize::serialize(step, toml_edit::ser::ValueSerializer::new());
        listed.push_formatted(
            written
                .map_err(|_| format!("TOML has no null, so {} cannot be saved", step.label()))?
                .decorated("\n  ", ""),
        );
    }
    listed.set_trailing("\n");
    listed.set_trailing_comma(true);
    let probe = Table::from_iter([("name", value(name)), ("steps", value(listed))]);
    let mut all = document.remove("probe").and_then(|known| known.into_array_of_tables().ok()).unwrap_or_default();
    if all.iter().any(|known| known.get("name").and_then(Item::as_str) == Some(name)) {
        return Err(format!("there is a probe {name} already; choose another name, or take it out of {POLICY_FILE}"));
    }
    all.push(probe);
    document.insert("probe", Item::ArrayOfTables(all));
    let text = document.to_string();
    Policy::parse(POLICY_FILE, &text).map(|_| text).map_err(|wrong| wrong.to_string())
}

impl Gate {
    pub fn drive_box(
        &self,
        name: &str,
        Drive { steps, restart, save }: Drive,
        progress: &dyn Progress,
    ) -> Result<Driven, Error> {
        Step::vet_all(&steps, false).map_err(Error::Input)?;
        if steps.len() > MOST_STEPS || steps.iter().any(|step| step.say.is_some() || step.replay.is_some()) {
            return Err(Error::Input(format!(
                "give at most {MOST_STEPS} steps at a time, and speak to a chat agent with `http`"
            )));
        }
        let times = steps.iter().flat_map(|step| step.timeout.iter().chain(&step.pause));
        if times.filter_map(|time| parse_duration(time).ok()).any(|time| time > LONGEST_STEP) {
            return Err(Error::Input(format!("a step in a box may take at most {}", show_duration(LONGEST_STEP))));
        }
        let about = self.find_box(name)?.2.about;
        let read_policy = || match self.look_in_box(name, Path::new(POLICY_FILE), 1 << 20) {
            Ok(BoxEntry::File(bytes)) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
            Ok(_) | Err(Error::Missing(_)) => Ok(String::new()),
            Err(error) => Err(error),
        };
        // A box whose cached layers are gone cannot be read until it has been started.
        self.in_running_box(name, progress, |client| client.status())?;
        let template = about.exec(&BoxCommand::default(), self.grants_for(&about, progress)?);
        let errand = serde_json::json!(Errand { template, policy: read_policy()?, restart, steps });
        progress.step("using the program");
        let answer = self
            .in_running_box(name, progress, |client| client.attend(&errand))?
            .answer(&|| progress.is_cancelled())?;
        let answer: Result<Driven, String> =
            serde_json::from_value(answer.ok_or(Error::Cancelled)?).doing("read the box's answer")?;
        let mut driven = answer.map_err(Error::Input)?;
        let recorded = std::mem::take(&mut driven.recorded);
        if let Some(probe) = save.filter(|_| driven.passed) {
            let unsaved =
                |why: &str| Error::Input(format!("the steps were done, but the probe cannot be saved: {why}"));
            if recorded.is_empty() {
                return Err(unsaved("no step has succeeded since the box or its services started"));
            }
            let text = with_probe(&read_policy()?, &probe, &recorded).map_err(|why| unsaved(&why))?;
            let file = proofbox_sandbox::TempFolder::new(&self.dirs)?;
            std::fs::write(file.path().join(POLICY_FILE), text).doing("write the probe")?;
            self.put_in_box(name, &file.path().join(POLICY_FILE), Path::new("."), progress)?;
            driven.saved = Some(recorded.iter().map(Step::label).collect());
        }
        Ok(driven)
    }
}
