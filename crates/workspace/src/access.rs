//! A sandbox's network access, merged from the operator's flags, the operator's configuration and the base's policy.

use std::path::{Path, PathBuf};

use proofbox_net::{Grant, Mock, Policy, Proxy, Rule, Secret};
use proofbox_report::text::nearest;
use proofbox_report::{Files, MockSettings, POLICY_FILE, parse_settings};
use proofbox_sandbox::Operator;
use proofbox_store::{Error, Store};
use serde::{Deserialize, Serialize};

/// Boxes and recorded runs store this form.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Access {
    /// Rules from the operator's flags, which are trusted. So are the names in `secrets`.
    pub allow: Vec<Rule>,
    pub secrets: Vec<String>,
    pub mocks: Vec<Mock>,
    pub trace: bool,
    /// What the repository's policy asks for. Private addresses and secrets also need the operator's permission.
    asked: Vec<Rule>,
    asked_secrets: Vec<String>,
}

fn in_policy(wrong: String) -> Error {
    Error::Input(format!("{POLICY_FILE}: {wrong}"))
}

pub(crate) fn rules(texts: &[String]) -> Result<Vec<Rule>, Error> {
    texts.iter().map(|text| text.parse().map_err(in_policy)).collect()
}

/// Fetches each secret's value, and generates its placeholder for one run.
pub fn grants(secrets: &[Secret]) -> Result<Vec<Grant>, Error> {
    let remedy = "see its entry under [secrets] in proofbox's config.toml";
    secrets
        .iter()
        .map(|secret| secret.grant().map_err(|why| proofbox_sandbox::Error::new(why, remedy).into()))
        .collect()
}

/// The credentials of the private registries that a store's repository may download from.
pub(crate) fn registry_secrets(store: &Store) -> Vec<Secret> {
    let is_granted = |secret: &&Secret| secret.for_setup && secret.is_granted_to(canonical_path(store).as_deref());
    store.operator.secrets.iter().filter(is_granted).map(Secret::for_downloads).collect()
}

fn canonical_path(store: &Store) -> Option<PathBuf> {
    Path::new(&store.repository()).canonicalize().ok()
}

impl Access {
    pub fn new(allow: Vec<Rule>, secrets: Vec<String>) -> Self {
        Self { allow, secrets, ..Self::default() }
    }

    /// Adds the mocks from an operator's file: a HAR file, or TOML with `[[mock]]` tables.
    pub fn add_mocks(&mut self, file: &Path) -> Result<(), Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Written {
            mock: Vec<MockSettings>,
        }
        let read =
            |path: &Path| std::fs::read(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()));
        let (name, bytes) = (file.display().to_string(), read(file).map_err(Error::Input)?);
        let text = String::from_utf8_lossy(&bytes);
        let mocks = if text.trim_start_matches('\u{feff}').trim_start().starts_with('{') {
            Mock::from_har(&name, &bytes)
        } else {
            let beside = |path: &str| read(&file.with_file_name(path));
            parse_settings::<Written>(&name, &text)?.mock.iter().map(|mock| Mock::new(mock, &beside)).collect()
        };
        self.mocks.extend(mocks.map_err(Error::Input)?);
        Ok(())
    }

    /// Adds what the base's policy asks for. Mock and HAR files are read from the base too.
    pub fn with_repository(mut self, policy: &proofbox_report::Policy, base: &dyn Files) -> Result<Self, Error> {
        let read = |path: &str| {
            base.read(path.trim_start_matches("./")).ok_or_else(|| format!("the base has no file {path}; commit it"))
        };
        for mock in &policy.mocks {
            self.mocks.push(Mock::new(mock, &read).map_err(in_policy)?);
        }
        for path in &policy.network.replay {
            self.mocks.extend(read(path).and_then(|bytes| Mock::from_har(path, &bytes)).map_err(in_policy)?);
        }
        Ok(Self { asked: rules(&policy.network.allow)?, asked_secrets: policy.network.secrets.clone(), ..self })
    }

    /// Like [`Access::policy`], in a store's repository.
    pub fn policy_in(&self, store: &Store, with_operator_hosts: bool) -> Result<Policy, Error> {
        self.policy(&store.operator, canonical_path(store).as_deref(), with_operator_hosts)
    }

    /// The effective network policy. `with_operator_hosts` adds the hosts that the operator allows for every run and box.
    pub fn policy(
        &self,
        operator: &Operator,
        repository: Option<&Path>,
        with_operator_hosts: bool,
    ) -> Result<Policy, Error> {
        let defined = |name: &String| operator.secrets.iter().find(|secret| secret.name == *name);
        let named = |name: &String| {
            defined(name).cloned().ok_or_else(|| {
                let near = nearest(name, operator.secrets.iter().map(|secret| secret.name.as_str()));
                let remedy = near.map_or(format!("define [secrets.{name}] in proofbox's config.toml"), |near| {
                    format!("did you mean {near}?")
                });
                Error::Input(format!("there is no secret {name:?}; {remedy}"))
            })
        };
        let asked = |name: &String| {
            defined(name).filter(|secret| secret.is_granted_to(repository)).cloned().ok_or_else(|| {
                let remedy = format!(
                    "to grant it, list {:?} in `repositories` under [secrets.{name}] in proofbox's config.toml",
                    repository.unwrap_or(Path::new(""))
                );
                Error::Machine(proofbox_sandbox::Error::new(
                    format!("the repository asks for the secret {name}, which is not granted to it"),
                    remedy,
                ))
            })
        };
        let others = self.asked_secrets.iter().filter(|name| !self.secrets.contains(name));
        let secrets: Vec<Secret> = self.secrets.iter().map(named).chain(others.map(asked)).collect::<Result<_, _>>()?;

        let (operator_approved, allowed): (Vec<Rule>, Vec<Rule>) = self
            .asked
            .iter()
            .cloned()
            .partition(|rule| operator.allow.iter().any(|own| own.host == rule.host && own.includes(rule)));
        let trusted = self
            .allow
            .iter()
            .chain(operator.allow.iter().filter(|_| with_operator_hosts))
            .cloned()
            .chain(operator_approved)
            .collect();
        let (mocks, pinned) = (self.mocks.clone(), operator.pinned.clone());
        Ok(Policy {
            trusted,
            allowed,
            proxy: Proxy::from_environment(),
            pinned,
            mocks,
            secrets,
            trace: self.trace,
            ..Policy::default()
        })
    }
}
