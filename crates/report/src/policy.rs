//! `proofbox.toml`: what a repository says about how it is checked.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::change::check_path;
use crate::database::Database;
use crate::dependency::DependencyPolicy;
use crate::probe::{Probe, Service};
use crate::schema::schema;
use crate::text::{line_at, suggest_key};
use crate::units;
use crate::version::{VERSIONED_TOOLS, WantedVersion};

pub const POLICY_FILE: &str = "proofbox.toml";
pub(crate) const NEWEST_VERSION: u32 = 1;

#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// The keys at the top of the file, which describe the project at the repository's root.
    pub root: SuiteSettings,
    /// If not empty, these replace the root suite and any detected ones.
    pub suites: Vec<SuiteSettings>,
    pub limits: LimitSettings,
    pub network: NetworkSettings,
    pub mocks: Vec<MockSettings>,
    /// Globs of files whose syntax is not checked.
    pub syntax_ignore: Vec<String>,
    /// Globs of files that need no run.
    pub lines_ignore: Vec<String>,
    /// No calls or requests are made to compare the sides.
    pub skips_comparison: bool,
    pub dependencies: DependencyPolicy,
    /// In start order.
    pub services: Vec<Service>,
    pub probes: Vec<Probe>,
}

/// How one project is installed, built and tested. What is `None` is detected; an empty command does nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SuiteSettings {
    /// The suite's name in reports. By default its folder.
    pub name: Option<String>,
    /// The suite's folder, in which its commands run. By default the repository's root.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub dir: String,
    /// Installs the dependencies. It runs on the base, with network, and is cached.
    pub setup: Option<String>,
    /// Makes what the tests need from the sources. It runs on both sides, without network.
    pub build: Option<String>,
    /// One command or a list. Errors that the base lacks fail the change.
    #[serde(deserialize_with = "one_or_more")]
    pub typecheck: Option<Vec<String>>,
    /// Like `typecheck`, but new errors are only notes.
    #[serde(deserialize_with = "one_or_more")]
    pub advisory: Option<Vec<String>>,
    /// Like `typecheck`, for linters and formatters. What they write is dropped.
    #[serde(deserialize_with = "one_or_more")]
    pub lint: Option<Vec<String>>,
    /// Runs the tests.
    pub test: Option<String>,
    /// A glob of the JUnit files that `test` writes. Results are then taken only from those.
    pub junit: Option<String>,
    /// Declares the tests independent, so that they may be spread over sandboxes, and those that a change cannot affect
    /// be left out.
    pub split: Option<bool>,
    /// What runs beside the tests: the names of services, and `postgres`, `mysql` or `redis`, by name or as a URL.
    pub needs: Option<Vec<String>>,
    /// Globs of files that the tests write, to keep as evidence.
    pub artifacts: Option<Vec<String>>,
    /// Variables for every command.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// The releases of toolchains and databases, such as `node = "22"`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub versions: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LimitSettings {
    /// Such as `"10m"`.
    #[serde(deserialize_with = "units::duration")]
    #[schema(value_type = Option<String>)]
    pub time: Option<Duration>,
    /// Such as `"4GiB"`. What is written to memory counts too.
    #[serde(deserialize_with = "units::size")]
    #[schema(value_type = Option<String>)]
    pub memory: Option<u64>,
    /// Processes and threads.
    #[schema(value_type = Option<u64>)]
    pub processes: Option<std::num::NonZeroU64>,
    /// How much may be written, such as `"10GiB"`.
    #[serde(deserialize_with = "units::size")]
    #[schema(value_type = Option<String>)]
    pub disk: Option<u64>,
    /// How much may be printed, such as `"100MiB"`.
    #[serde(deserialize_with = "units::size")]
    #[schema(value_type = Option<String>)]
    pub output: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkSettings {
    /// If given, the only hosts that setup may reach.
    pub setup: Option<Vec<String>>,
    /// Rules for what tests and boxes may reach, such as `"GET example.com"`.
    pub allow: Vec<String>,
    /// The operator's secrets that tests and boxes may use.
    pub secrets: Vec<String>,
    /// HAR files in the repository, whose responses are replayed.
    pub replay: Vec<String>,
}

/// A canned HTTP response. At most one of `body`, `json` and `file` is given.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MockSettings {
    /// A rule for the requests that it answers, such as `"POST api.example.com/v1/charges"`.
    pub request: String,
    /// By default 200.
    pub status: Option<u16>,
    /// The headers of the answer.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// The answer, as text.
    pub body: Option<String>,
    /// The answer, as a value that is sent as JSON.
    pub json: Option<serde_json::Value>,
    /// The answer, as a file of the repository.
    pub file: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{file}{}: {message}", line.map(|line| format!(", line {line}")).unwrap_or_default())]
pub struct PolicyError {
    pub file: String,
    pub line: Option<u32>,
    pub message: String,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Written {
    /// The format of this file, which is 1.
    version: Option<u32>,
    setup: Option<String>,
    build: Option<String>,
    #[serde(deserialize_with = "one_or_more")]
    typecheck: Option<Vec<String>>,
    #[serde(deserialize_with = "one_or_more")]
    advisory: Option<Vec<String>>,
    #[serde(deserialize_with = "one_or_more")]
    lint: Option<Vec<String>>,
    versions: BTreeMap<String, String>,
    test: Option<String>,
    junit: Option<String>,
    split: Option<bool>,
    env: BTreeMap<String, String>,
    needs: Option<Vec<String>>,
    artifacts: Option<Vec<String>>,
    /// A program that runs in the background. Services start in the order in which they are written.
    service: Vec<Service>,
    /// Uses the running program on both sides, and counts as a test.
    probe: Vec<Probe>,
    /// One project of several. If there are any, they are the only suites, and the commands move here from the top.
    suite: Vec<SuiteSettings>,
    /// The limits of each sandbox.
    limits: LimitSettings,
    /// What sandboxes may reach.
    network: NetworkSettings,
    /// A canned answer to HTTP requests. It has at most one of `body`, `json` and `file`.
    mock: Vec<MockSettings>,
    /// Files that need not parse.
    syntax: Ignored,
    /// Files that need no run.
    lines: Ignored,
    /// Making the same calls on both sides.
    calls: CallSettings,
    /// Which changes of dependencies need no review.
    dependencies: DependencyPolicy,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct CallSettings {
    /// `false` switches it off.
    compare: Option<bool>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Ignored {
    /// Globs of paths, such as `"scripts/**"`.
    ignore: Vec<String>,
}

fn one_or_more<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<String>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a command or a list of commands")]
    enum Commands {
        One(String),
        More(Vec<String>),
    }
    Ok(Some(match Commands::deserialize(from)? {
        Commands::One(command) => vec![command],
        Commands::More(commands) => commands,
    }))
}

/// Reads one of proofbox's TOML files. An unknown key is an error that suggests the nearest one.
pub fn parse_settings<T: DeserializeOwned>(file: &str, text: &str) -> Result<T, PolicyError> {
    // A shell would treat the carriage returns in a multi-line command as part of its words.
    let text = &text.replace("\r\n", "\n");
    toml::from_str(text).map_err(|cause| PolicyError {
        file: file.to_owned(),
        line: cause.span().map(|span| line_at(text, span.start)),
        message: suggest_key(cause.message()),
    })
}

impl Policy {
    /// The JSON schema of the file.
    pub fn schema() -> serde_json::Value {
        let (mut file, suite) = (schema::<Written>(), schema::<SuiteSettings>());
        // The keys at the top that describe the root's suite are documented with the suite's.
        for (key, value) in file["properties"].as_object_mut().into_iter().flatten() {
            suite["properties"].get(key).inspect(|described| value.clone_from(described));
        }
        file
    }

    /// `file` names the text in errors.
    pub fn parse(file: &str, text: &str) -> Result<Self, PolicyError> {
        let wrong = |message: String| PolicyError { file: file.to_owned(), line: None, message };
        // A newer format may have unknown keys, so the version is checked first.
        let version = parse_settings::<toml::Table>(file, text)?.get("version").and_then(toml::Value::as_integer);
        if let Some(version) = version.filter(|version| *version > i64::from(NEWEST_VERSION)) {
            return Err(wrong(format!(
                "version {version} needs a newer proofbox; this one reads version {NEWEST_VERSION}"
            )));
        }
        let written: Written = parse_settings(file, text)?;
        if written.version == Some(0) {
            return Err(wrong("versions start at 1".into()));
        }
        let Written {
            setup,
            build,
            typecheck,
            advisory,
            lint,
            versions,
            test,
            junit,
            split,
            env,
            needs,
            artifacts,
            suite: mut suites,
            ..
        } = written;
        let root = SuiteSettings {
            name: None,
            dir: String::new(),
            setup,
            build,
            typecheck,
            advisory,
            test,
            junit,
            split,
            needs,
            artifacts,
            env,
            lint,
            versions,
        };
        if !suites.is_empty()
            && (root.has_commands() || root.junit.is_some() || root.needs.is_some() || root.artifacts.is_some())
        {
            return Err(wrong("commands at the top cannot stand beside [[suite]]; move them into a [[suite]]".into()));
        }
        let mut names = BTreeSet::new();
        for suite in &mut suites {
            let dir = suite.dir.replace('\\', "/");
            let dir = dir.trim_start_matches("./").trim_end_matches('/');
            suite.dir = if dir == "." { String::new() } else { dir.to_owned() };
            if !suite.dir.is_empty() {
                check_path(&suite.dir).map_err(|cause| wrong(cause.to_string()))?;
            }
            if !names.insert(suite.name.clone().unwrap_or_else(|| suite.dir.clone())) {
                return Err(wrong("two suites have the same name or folder; give each its own `name`".into()));
            }
        }
        let variables: Vec<_> = suites.iter().chain([&root]).flat_map(|suite| &suite.env).collect();
        if let Some((name, _)) =
            variables.iter().find(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0'))
        {
            return Err(wrong(format!("{name:?} cannot be an environment variable")));
        }
        let Written {
            limits,
            network,
            mock: mocks,
            syntax,
            lines,
            calls,
            dependencies,
            service: services,
            probe: mut probes,
            ..
        } = written;
        crate::probe::validate(&services, &mut probes).map_err(wrong)?;
        let needed: Vec<&String> =
            suites.iter().chain([&root]).flat_map(|suite| suite.needs.iter().flatten()).collect();
        let is_known =
            |name: &str| services.iter().any(|service| service.name == name) || Database::parse(name).is_some();
        if let Some(name) = needed.into_iter().find(|name| !is_known(name)) {
            return Err(wrong(format!(
                "`needs` names {name:?}, and no [[service]] has that name; only postgres, mysql and redis start without one"
            )));
        }
        suites.iter().chain([&root]).try_for_each(SuiteSettings::check_versions).map_err(wrong)?;
        let (syntax_ignore, lines_ignore) = (syntax.ignore, lines.ignore);
        let skips_comparison = calls.compare == Some(false);
        Ok(Self {
            root,
            suites,
            limits,
            network,
            mocks,
            syntax_ignore,
            lines_ignore,
            skips_comparison,
            dependencies,
            services,
            probes,
        })
    }
}

impl SuiteSettings {
    fn check_versions(&self) -> Result<(), String> {
        for (tool, wanted) in &self.versions {
            if !VERSIONED_TOOLS.contains(&tool.as_str()) {
                return Err(format!("[versions] names {tool:?}; it knows {}", VERSIONED_TOOLS.join(", ")));
            } else if WantedVersion::parse(wanted).is_none() {
                return Err(format!(
                    r#"{wanted:?} is no version of {tool}; write "22", "3.12 || 3.13", ">=3.10", or "" for any"#
                ));
            }
        }
        Ok(())
    }

    pub fn has_commands(&self) -> bool {
        self.setup.is_some()
            || self.build.is_some()
            || self.typecheck.is_some()
            || self.advisory.is_some()
            || self.lint.is_some()
            || self.test.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mistake_is_named() {
        for (text, cause) in [
            ("\ntets = 'x'", "line 2: unknown key `tets`; did you mean `test`?"),
            ("[limits]\nmemroy = 1", "did you mean `memory`?"),
            ("[limits]\ntime = 'soon'", "not a duration"),
            ("version = 2\nnovel = 1", "needs a newer proofbox"),
            ("test = 'x'\n[[suite]]", "cannot stand beside"),
            ("[[suite]]\ndir = '../x'", "`..`"),
            ("needs = ['db']", "no [[service]]"),
            ("versions.nod = '22'", "it knows python, node"),
            ("versions.node = 'newest'", "no version of node"),
            ("service = [{ name = 'a', run = 'x', ready = 'localhost:80' }]", "no URL like"),
            ("service = [{ name = 'a', run = 'x', ready = { logs = 'x' } }]", "`ready` is a URL"),
            ("probe = [{ name = 'a' }]", "either `run` or `steps`"),
            ("probe = [{ name = 'a b', run = 'x' }, { name = 'a-b', run = 'x' }]", "`name` of its own"),
            ("probe = [{ name = 'a', steps = [{ clik = 'x' }] }]", "did you mean `click`"),
            ("probe = [{ name = 'a', steps = [{ click = 'x' }] }]", "step 1: first open"),
            ("probe = [{ name = 'a', steps = [{ go = 'x', click = 'y' }] }]", "exactly one action"),
            ("probe = [{ name = 'a', steps = [{ go = 'x', contains = 'y' }] }]", "expectations"),
            ("probe = [{ name = 'a', steps = [{ run = 'x', matches = '(' }] }]", "unclosed group"),
            ("probe = [{ name = 'a', steps = [{ say = 'x' }] }]", "how to reach the agent"),
            ("[[suite]]\ndir = 'a'\n[[suite]]\ndir = './a/'", "same name"),
        ] {
            let message = Policy::parse(POLICY_FILE, text).unwrap_err().to_string();
            assert!(message.contains(cause), "{text}: {message}");
        }
    }
}
