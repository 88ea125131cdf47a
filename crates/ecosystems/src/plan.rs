//! Lays the repository's policy over the projects that were found, and gives the suites to run.

#[cfg(test)]
mod tests;

use proofbox_report::{Database, DatabaseKind, Files, POLICY_FILE, Policy, SuitePlan, SuiteSettings};

use crate::detect::{Found, find};
use crate::project::Project;
use crate::registry::ECOSYSTEMS;
use crate::requirement::Requirement;
use crate::suite::{Build, Suite};

/// The settings that a repository gets without a policy, and what its CI does that they leave out.
pub fn detect(files: &dyn Files) -> (Vec<SuitePlan>, Vec<String>) {
    let (found, left_out) = find(files);
    (found.into_iter().map(|one| SuitePlan { settings: one.settings, sources: one.sources }).collect(), left_out)
}

pub fn suites(files: &dyn Files, policy: &Policy) -> Vec<Suite> {
    let (found, _) = find(files);
    let mut suites: Vec<Suite> = if !policy.suites.is_empty() {
        policy.suites.iter().map(|given| configured(given, &found, policy)).collect()
    } else if policy.root.test.is_some() || (found.is_empty() && policy.root.has_commands()) {
        vec![configured(&policy.root, &found, policy)]
    } else {
        let given = |dir: &str| if dir.is_empty() { policy.root.clone() } else { SuiteSettings::default() };
        found.iter().map(|one| merged(&given(&one.settings.dir), Some(one), policy)).collect()
    };
    for suite in &mut suites {
        let dir = suite.dir.clone();
        ECOSYSTEMS.iter().for_each(|ecosystem| ecosystem.complete(&Project { files, dir: &dir }, suite));
    }
    suites
}

fn configured(given: &SuiteSettings, found: &[Found], policy: &Policy) -> Suite {
    let here: Vec<&Found> = found.iter().filter(|one| one.settings.dir == given.dir).collect();
    let same = here
        .iter()
        .find(|one| (given.test.is_some() && one.settings.test == given.test) || one.settings.name == given.name);
    let mut suite = merged(given, same.or(here.first()).copied(), policy);
    suite.name =
        given.name.clone().unwrap_or_else(|| if given.dir.is_empty() { ".".into() } else { given.dir.clone() });
    suite.dir.clone_from(&given.dir);
    if same.is_none() && given.setup.is_none() && here.len() > 1 {
        // One command may well test all the projects of this folder.
        let all = |command: fn(&Found) -> Option<&String>| {
            here.iter()
                .filter_map(|one| command(one))
                .filter(|text| !text.is_empty())
                .map(|text| format!("({text})"))
                .reduce(|one, next| format!("{one} && {next}"))
        };
        (suite.setup, suite.refresh) = (all(|one| one.settings.setup.as_ref()), all(|one| one.refresh.as_ref()));
    }
    suite
}

/// A bare name like `postgres` stands for the one that CI declares, if it does.
fn databases(needs: &[String], found: Option<&Found>) -> Vec<Database> {
    let declared =
        |name: &str| found?.databases.iter().find(|one| Some(one.kind) == DatabaseKind::named(name)).cloned();
    needs.iter().filter_map(|name| declared(name).or_else(|| Database::parse(name))).collect()
}

fn requirements(
    given: &SuiteSettings,
    found: Option<&Found>,
    policy: &Policy,
    databases: &[Database],
) -> Vec<Requirement> {
    let requirement = |tool: &str, wanted: &str, source: &str| Requirement {
        tool: tool.into(),
        wanted: wanted.into(),
        source: source.into(),
    };
    let configured =
        given.versions.iter().chain(&policy.root.versions).map(|(tool, wanted)| requirement(tool, wanted, POLICY_FILE));
    let detected = found.into_iter().flat_map(|one| {
        let source = |tool: &String| one.sources.get(&format!("versions.{tool}")).map_or("", String::as_str);
        one.settings.versions.iter().map(move |(tool, wanted)| requirement(tool, wanted, source(tool)))
    });
    let servers = databases.iter().map(|database| requirement(database.kind.name(), "", "a database of the tests"));
    let mut all: Vec<Requirement> = configured.chain(detected).chain(servers).collect();
    all.sort_by(|one, other| one.tool.cmp(&other.tool));
    all.dedup_by(|later, first| later.tool == first.tool);
    all.retain(|one| match DatabaseKind::named(&one.tool) {
        Some(kind) => databases.iter().any(|database| database.kind == kind),
        None => !one.wanted.trim().is_empty(),
    });
    all
}

fn merged(given: &SuiteSettings, found: Option<&Found>, policy: &Policy) -> Suite {
    let mut detected = found.map(|one| one.settings.clone()).unwrap_or_default();
    let same_setup = given.setup.is_none() || given.setup == detected.setup;
    let same_test = given.test.is_none() || given.test == detected.test;
    let is_known_test = same_test || found.is_some_and(|one| given.test == one.test_without_ci);
    let configured = given.junit.is_some() || !is_known_test || found.is_some_and(|one| one.is_opaque);
    // CI's variables and databases belong to its test command, and a service of the repository's own may be the database.
    let names_database = given.needs.iter().flatten().any(|name| DatabaseKind::named(name).is_some());
    let has_own_servers = !policy.services.is_empty();
    if has_own_servers || !(same_test || names_database) {
        (detected.needs, detected.env) = Default::default();
    }
    let needs = given.needs.clone().or(detected.needs).unwrap_or_default();
    let (services, others): (Vec<String>, Vec<String>) =
        needs.into_iter().partition(|name| policy.services.iter().any(|service| service.name == *name));
    let databases = databases(&others, found);
    let versions = requirements(given, found, policy, &databases);
    let given = given.clone();
    let declared_builds = found.filter(|_| is_known_test && given.build.is_none()).map(|one| &one.builds);
    let settings = SuiteSettings {
        name: detected.name,
        dir: detected.dir,
        setup: given.setup.or(detected.setup),
        build: given.build,
        // Found type checkers and linters are installed by the detected setup.
        typecheck: given.typecheck.or(detected.typecheck.filter(|_| same_setup)),
        lint: given.lint.or(detected.lint.filter(|_| same_setup)),
        advisory: given.advisory,
        test: given.test.or(detected.test),
        junit: given.junit,
        split: given.split.or(policy.root.split),
        needs: Some(services),
        artifacts: given.artifacts,
        env: detected.env.into_iter().chain(policy.root.env.clone()).chain(given.env).collect(),
        versions: Default::default(),
    };
    let refresh = found.and_then(|one| one.refresh.clone()).filter(|_| same_setup);
    let mut suite = Suite {
        ecosystem: found.map_or("", |one| one.ecosystem).into(),
        has_declared_tests: same_test && found.is_some_and(|one| one.settings.test != one.test_without_ci),
        versions,
        databases,
        ..Suite::new(settings, configured, refresh)
    };
    let build =
        |(command, is_optional): &(String, bool)| Build { is_optional: *is_optional, ..Build::needed(command.clone()) };
    suite.builds.splice(
        ..0,
        declared_builds.into_iter().flatten().filter(|(_, is_optional)| same_test || !is_optional).map(build),
    );
    suite.lints.extend(found.filter(|_| same_setup).into_iter().flat_map(|one| one.own_lints.clone()));
    suite
}
