//! Finds the projects in a tree, and lays the repository's policy over what was found.

use proofbox_report::{Files, Policy, SuiteSettings};
use proofbox_syntax::harness;
use proofbox_syntax::path::{below, in_folder_named, split};

use crate::folders;
use crate::project::Project;
use crate::registry::ECOSYSTEMS;
use crate::suite::Suite;
use crate::traits::ecosystem::{Detected, Ecosystem};

/// Projects in these folders are not the repository's product.
const NOT_PRODUCT: [&str; 16] = [
    "example",
    "examples",
    "sample",
    "samples",
    "demo",
    "demos",
    "doc",
    "docs",
    "vendor",
    "third_party",
    "template",
    "templates",
    "fuzz",
    "bench",
    "benches",
    "benchmarks",
];

struct Found {
    ecosystem: &'static str,
    settings: SuiteSettings,
    refresh: Option<String>,
    is_opaque: bool,
}

pub fn detect(files: &dyn Files) -> Vec<SuiteSettings> {
    find(files).into_iter().map(|found| found.settings).collect()
}

fn find(files: &dyn Files) -> Vec<Found> {
    let paths = files.paths();
    let mut found: Vec<(&str, Detected)> = Vec::new();
    for &ecosystem in ECOSYSTEMS {
        let product = |path: &&&str| {
            !in_folder_named(path, &NOT_PRODUCT)
                && !folders::is_installed(path)
                && !harness::in_test_folder(path)
                && !path.starts_with('.')
        };
        let mut dirs: Vec<&str> = paths
            .iter()
            .filter(|path| ecosystem.project_markers().contains(&split(path).1))
            .filter(product)
            .map(|path| split(path).0)
            .collect();
        dirs.sort_unstable();
        dirs.dedup();
        for (place, dir) in dirs.iter().enumerate() {
            let covers = |outer: &&str| {
                below(outer, dir).is_some_and(|inner| ecosystem.covers(&Project { files, dir: outer }, inner))
            };
            if !dirs[..place].iter().any(covers) {
                found.extend(detect_in(ecosystem, files, dir).map(|detected| (ecosystem.name(), detected)));
            }
        }
    }
    if found.iter().all(|(_, one)| one.settings.test.is_none()) {
        let at_root = |ecosystem: &&dyn Ecosystem| Some((ecosystem.name(), detect_in(*ecosystem, files, "")?));
        let mut fallbacks = ECOSYSTEMS.iter().filter(|ecosystem| ecosystem.is_fallback()).filter_map(at_root);
        found.extend(fallbacks.find(|(_, one)| one.settings.test.is_some()));
    }
    // A manifest without tests beside one with tests is there for a formatter or the docs.
    let tested: Vec<String> =
        found.iter().filter(|(_, one)| one.settings.test.is_some()).map(|(_, one)| one.settings.dir.clone()).collect();
    found.retain(|(_, one)| {
        one.settings.test.is_some()
            || !tested.iter().any(|dir| {
                *dir == one.settings.dir || (one.settings.dir.is_empty() && one.settings.typecheck.is_none())
            })
    });
    let dirs: Vec<String> = found.iter().map(|(_, one)| one.settings.dir.clone()).collect();
    for (ecosystem, Detected { settings, .. }) in &mut found {
        settings.name = Some(match dirs.iter().filter(|dir| **dir == settings.dir).count() {
            _ if settings.dir.is_empty() => (*ecosystem).to_owned(),
            1 => settings.dir.clone(),
            _ => format!("{} ({ecosystem})", settings.dir),
        });
    }
    found
        .into_iter()
        .map(|(ecosystem, Detected { settings, refresh, is_opaque })| Found { ecosystem, settings, refresh, is_opaque })
        .collect()
}

fn detect_in(ecosystem: &dyn Ecosystem, files: &dyn Files, dir: &str) -> Option<Detected> {
    let mut detected = ecosystem.detect(&Project { files, dir })?;
    detected.settings.dir = dir.to_owned();
    Some(detected)
}

pub fn suites(files: &dyn Files, policy: &Policy) -> Vec<Suite> {
    let found = find(files);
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

fn merged(given: &SuiteSettings, found: Option<&Found>, policy: &Policy) -> Suite {
    let given = given.clone();
    let detected = found.map(|one| one.settings.clone()).unwrap_or_default();
    let same_setup = given.setup.is_none() || given.setup == detected.setup;
    let same_test = given.test.is_none() || given.test == detected.test;
    let configured = given.junit.is_some() || !same_test || found.is_some_and(|one| one.is_opaque);
    let settings = SuiteSettings {
        name: detected.name,
        dir: detected.dir,
        setup: given.setup.or(detected.setup),
        build: given.build.or(detected.build.filter(|_| same_test)),
        // Found type checkers are installed by the detected setup.
        typecheck: given.typecheck.or(detected.typecheck.filter(|_| same_setup)),
        advisory: given.advisory,
        test: given.test.or(detected.test),
        junit: given.junit,
        split: given.split.or(policy.root.split),
        needs: given.needs,
        artifacts: given.artifacts,
        env: detected.env.into_iter().chain(policy.root.env.clone()).chain(given.env).collect(),
    };
    let refresh = found.and_then(|one| one.refresh.clone()).filter(|_| same_setup);
    Suite { ecosystem: found.map_or("", |one| one.ecosystem).into(), ..Suite::new(settings, configured, refresh) }
}
