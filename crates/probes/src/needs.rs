//! What a project's tests need to have running, for commands that an agent runs.

use std::time::Duration;

use proofbox_report::text::tail;
use proofbox_report::{Policy, Service};
use serde::{Deserialize, Serialize};

use crate::{ProbeSandbox, Services};

const DATABASE_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Needs {
    /// For each database, the line of shell that starts it.
    pub databases: Vec<String>,
    /// The names of `[[service]]` tables.
    pub services: Vec<String>,
}

impl Needs {
    pub fn is_empty(&self) -> bool {
        self.databases.is_empty() && self.services.is_empty()
    }
}

/// The needs that run in one sandbox. Databases run until the sandbox ends, and services until this is dropped.
#[derive(Default)]
pub struct RunningNeeds {
    databases: Vec<String>,
    services: Option<Services>,
}

impl RunningNeeds {
    /// Starts what does not run yet. The error says what did not start, with the end of its log.
    pub fn start(&mut self, sandbox: &ProbeSandbox, needs: &Needs, policy: &Policy) -> Result<(), String> {
        self.start_databases(sandbox, needs)?;
        self.services.take_if(|services| services.failure().is_some());
        let needed: Vec<Service> =
            policy.services.iter().filter(|service| needs.services.contains(&service.name)).cloned().collect();
        let sandbox = sandbox.within("", &policy.root.env);
        self.services.get_or_insert_with(|| Services::start(&sandbox, &needed, None)).failure().map_or(Ok(()), Err)
    }

    pub(crate) fn start_databases(&mut self, sandbox: &ProbeSandbox, needs: &Needs) -> Result<(), String> {
        for start in &needs.databases {
            if !self.databases.contains(start) {
                let ran = sandbox.run(start, &[], Vec::new(), DATABASE_TIMEOUT).map_err(|step_error| step_error.why)?;
                if ran.status != 0 {
                    return Err(tail(&String::from_utf8_lossy(&ran.err), 8));
                }
                self.databases.push(start.clone());
            }
        }
        Ok(())
    }

    pub(crate) fn stop_services(&mut self) {
        self.services = None;
    }
}
