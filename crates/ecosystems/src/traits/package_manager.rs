//! Manifests, lock files and downloads.

use std::collections::BTreeSet;

use proofbox_syntax::pattern::Pattern;

use crate::project::Project;
use crate::suite::Suite;

pub(crate) trait PackageManager: Sync {
    /// Whether a file says what setup installs.
    fn is_manifest(&self, path: &str) -> bool;

    /// Whether a manifest counts even in a folder of tests, where most are fixtures.
    fn counts_in_test_folder(&self, _path: &str) -> bool {
        false
    }

    /// What a manifest or a lock file names.
    fn dependencies(&self, path: &str, text: &str) -> Vec<Dependency>;

    /// What else decides the installed packages, such as the links between a workspace's own. If a change alters
    /// it, they are installed again.
    fn links(&self, _project: &Project<'_>) -> BTreeSet<String> {
        BTreeSet::new()
    }

    /// How to get the dependencies that a change brings, given the project and its suite as the change has them.
    /// The error says why that cannot be done without running their code beside the network.
    fn fetch(&self, project: &Project<'_>, suite: &Suite, arriving: &[&Dependency]) -> Result<Fetch, String>;

    /// What a fetch sees of a file. Without a rule, it sees the change's manifests and patches, and nothing else.
    fn fetch_view(&self, _path: &str) -> Option<FetchView> {
        None
    }

    /// What a failed fetch prints for a package that the registry lacks. The first group that matches is its name.
    fn missing_package_errors(&self) -> Vec<&'static Pattern>;

    /// Makes the suite's setup ignore releases from this day on, which is given as in `2024-03-01`. Returns false if
    /// that is not possible, or changes nothing.
    fn install_as_of(&self, _suite: &mut Suite, _day: &str) -> bool {
        false
    }

    /// A setup that installs nothing, because builds take exactly what the manifests name from its downloads.
    fn download_command(&self) -> Option<&'static str> {
        None
    }

    /// How to check the project's lock file, which need not exist.
    fn lock_check(&self, _project: &Project<'_>) -> Option<LockCheck> {
        None
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FetchView {
    /// The base's version, because the file can make the package manager run a program.
    Base,
    Empty,
    Hidden,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Dependency {
    pub name: String,
    /// As it is written, with the features or extras that it asks for.
    pub version: String,
    /// `git …`, `url …`, `path …` or `registry …`.
    pub source: Option<String>,
    /// The registry that a lock file happens to record.
    pub origin: Option<String>,
    pub checksum: Option<String>,
    pub install_script: bool,
}

impl Dependency {
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self { name: name.into(), version: version.into(), ..Self::default() }
    }

    /// A setting that sends the package manager to another registry.
    pub fn index(url: &str) -> Self {
        Self { source: Some(format!("registry {url}")), ..Self::new("(package index)", "") }
    }

    pub fn is_from(&self, kind: &str) -> bool {
        self.source.as_deref().is_some_and(|source| source.starts_with(kind))
    }
}

#[derive(Clone, Debug)]
pub struct Fetch {
    /// Runs on the base, with network, to save the base's packages for an installation without network.
    pub prefetch: Option<String>,
    /// Runs with network on the change's manifests alone, and executes no code of the change or of a package.
    pub command: String,
    /// Sets the change up from nothing, without network. `None` if the base's setup serves.
    pub install: Option<String>,
}

/// A command that needs no network, and succeeds if the lock file matches the manifests.
#[derive(Clone, Copy)]
pub struct LockCheck {
    /// The lock file's name, in the suite's folder.
    pub file: &'static str,
    pub command: &'static str,
    /// The command that brings the lock file up to date.
    pub update: &'static str,
    /// What the command prints for a lock file that does not match. It can fail for other reasons.
    pub(crate) outdated: &'static Pattern,
    /// A setup that installs with these words refuses such a lock file.
    pub(crate) strict_setup: &'static Pattern,
}

impl LockCheck {
    /// The lines of the command's output that say that the lock file does not match, if it says so.
    pub fn complaint(&self, output: &str) -> Option<String> {
        let lines: Vec<&str> = output.lines().skip_while(|line| !self.outdated.is_match(line)).take(6).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    /// Whether the suite's setup fails if the lock file is out of date.
    pub fn is_enforced_by(&self, suite: &Suite) -> bool {
        suite.setup.as_deref().is_some_and(|setup| self.strict_setup.is_match(setup))
    }
}
