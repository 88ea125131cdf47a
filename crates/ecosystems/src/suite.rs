//! One project's commands, ready to run.

use std::collections::BTreeMap;

use proofbox_report::{Database, SuiteSettings};
use serde::{Deserialize, Serialize};

use crate::devcontainer;
use crate::lint::Lint;
use crate::requirement::Requirement;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Suite {
    pub name: String,
    pub dir: String,
    /// The name of the ecosystem that was detected in its folder. Empty if none was.
    pub(crate) ecosystem: String,
    /// The repository named the test command itself.
    pub configured: bool,
    /// Runs on the base, with network.
    pub setup: Option<String>,
    /// Redoes, without network, what setup makes from the project's own sources.
    pub refresh: Option<String>,
    /// Runs on the base, with network, to fetch what `refresh` needs.
    #[serde(rename = "stock")]
    pub prefetch: Option<String>,
    pub builds: Vec<Build>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lints: Vec<Lint>,
    pub test: Option<String>,
    /// `test` joins a CI job's commands with `&&`, and each of them runs even if the one before failed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_declared_tests: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<Requirement>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub databases: Vec<Database>,
    /// Its tests are independent, and may be spread over several sandboxes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub split: bool,
    /// The services that run beside the tests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    /// Globs of files that the tests write, and that are kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<String>,
    pub(crate) junit: Option<String>,
    pub(crate) env: BTreeMap<String, String>,
    /// Further variables for the commands that download packages.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) download_env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Build {
    pub command: String,
    /// The tests need this build's output.
    pub needed: bool,
    pub advisory: bool,
    /// If it fails on the base, the tests do without it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_optional: bool,
}

impl Build {
    pub(crate) fn needed(command: String) -> Self {
        Self { command, needed: true, advisory: false, is_optional: false }
    }
}

impl Suite {
    pub(crate) fn new(settings: SuiteSettings, configured: bool, refresh: Option<String>) -> Self {
        let given = |command: Option<String>| command.filter(|command| !command.trim().is_empty());
        let build = given(settings.build).map(Build::needed);
        let checks = |commands: Option<Vec<String>>, advisory| {
            commands.into_iter().flatten().filter_map(|command| given(Some(command))).map(move |command| Build {
                command,
                needed: false,
                advisory,
                is_optional: false,
            })
        };
        Self {
            name: settings
                .name
                .unwrap_or_else(|| if settings.dir.is_empty() { ".".into() } else { settings.dir.clone() }),
            dir: settings.dir,
            ecosystem: String::new(),
            configured,
            refresh: given(refresh.or_else(|| settings.setup.clone())),
            setup: given(settings.setup),
            prefetch: None,
            builds: build
                .into_iter()
                .chain(checks(settings.typecheck, false))
                .chain(checks(settings.advisory, true))
                .collect(),
            lints: settings
                .lint
                .into_iter()
                .flatten()
                .filter_map(|command| given(Some(command)))
                .map(Lint::declared)
                .collect(),
            test: given(settings.test),
            has_declared_tests: false,
            versions: Vec::new(),
            databases: Vec::new(),
            split: settings.split.unwrap_or_default(),
            needs: settings.needs.unwrap_or_default(),
            artifacts: settings.artifacts.unwrap_or_default(),
            junit: settings.junit,
            env: settings.env,
            download_env: BTreeMap::new(),
        }
    }

    /// A suite without commands, for when only a checkout is needed.
    pub fn bare() -> Self {
        Self::new(SuiteSettings::default(), false, None)
    }

    /// Makes a command that runs at the repository's root the first part of setup.
    pub fn set_up_after(&mut self, first: &str) {
        for command in [&mut self.setup, &mut self.refresh] {
            *command = Some(devcontainer::then(first, command.as_deref()));
        }
    }

    /// Whether its commands may belong to this ecosystem. Configured commands may belong to any.
    pub(crate) fn may_use(&self, ecosystem: &str) -> bool {
        self.configured || self.ecosystem == ecosystem
    }

    pub fn without_builds(&self) -> Self {
        Self { builds: Vec::new(), ..self.clone() }
    }

    pub fn without_checkers(&self) -> Self {
        Self { builds: self.builds.iter().filter(|build| build.needed).cloned().collect(), ..self.clone() }
    }
}
