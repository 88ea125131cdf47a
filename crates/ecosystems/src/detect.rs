//! Finds the projects in a tree, and lays what its CI declares over what each ecosystem detects.

use std::collections::BTreeMap;

use proofbox_report::{Database, Files, SuiteSettings, WantedVersion};
use proofbox_syntax::harness;
use proofbox_syntax::path::{below, in_folder_named, join, split};

use crate::ci::declarations::Declarations;
use crate::ci::declared::{Declared, DeclaredCommand};
use crate::lint::Lint;
use crate::project::Project;
use crate::registry::ECOSYSTEMS;
use crate::traits::ecosystem::{Detected, Ecosystem};
use crate::{folders, versions};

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

pub(crate) struct Found {
    pub ecosystem: &'static str,
    pub settings: SuiteSettings,
    pub refresh: Option<String>,
    pub is_opaque: bool,
    pub own_lints: Vec<Lint>,
    /// The commands that `settings.build` joins, and whether the tests can do without each.
    pub builds: Vec<(String, bool)>,
    /// The test command that the ecosystem detects by itself.
    pub test_without_ci: Option<String>,
    pub databases: Vec<Database>,
    /// As in [`proofbox_report::SuitePlan`].
    pub sources: BTreeMap<String, String>,
}

/// The folders of an ecosystem's projects, without those that another covers.
fn folders_of<'a>(ecosystem: &dyn Ecosystem, files: &'a dyn Files, paths: &[&'a str]) -> Vec<&'a str> {
    let is_product = |path: &&&str| {
        !in_folder_named(path, &NOT_PRODUCT)
            && !folders::is_installed(path)
            && !harness::in_test_folder(path)
            && !path.starts_with('.')
    };
    let markers = paths.iter().filter(|path| ecosystem.project_markers().contains(&split(path).1));
    let mut dirs: Vec<&str> = markers.filter(is_product).map(|path| split(path).0).collect();
    dirs.sort_unstable();
    dirs.dedup();
    let is_covered = |place: usize| {
        let covers = |outer: &&str| {
            below(outer, dirs[place]).is_some_and(|inner| ecosystem.covers(&Project { files, dir: outer }, inner))
        };
        dirs[..place].iter().any(covers)
    };
    (0..dirs.len()).filter(|place| !is_covered(*place)).map(|place| dirs[place]).collect()
}

/// Also returns what the repository's CI does and no project's settings do.
pub(crate) fn find(files: &dyn Files) -> (Vec<Found>, Vec<String>) {
    let (paths, mut declarations, mut found) = (files.paths(), Declarations::read(files), Vec::new());
    let mut detect_in = |ecosystem: &dyn Ecosystem, dir: &str, all: &[&str]| {
        let (project, declared) = (Project { files, dir }, declarations.of_project(ecosystem, dir, all));
        Some(combined(ecosystem, &project, ecosystem.detect(&project, &declared)?, declared))
    };
    for &ecosystem in ECOSYSTEMS {
        let dirs = folders_of(ecosystem, files, &paths);
        found.extend(dirs.iter().filter_map(|dir| detect_in(ecosystem, dir, &dirs)));
    }
    if found.iter().all(|one| one.settings.test.is_none()) {
        let fallbacks = ECOSYSTEMS.iter().filter(|ecosystem| ecosystem.is_fallback());
        found.extend(
            fallbacks.filter_map(|ecosystem| detect_in(*ecosystem, "", &[""])).find(|one| one.settings.test.is_some()),
        );
    }
    // A manifest without tests beside one with tests is there for a formatter or the docs.
    let tested: Vec<String> =
        found.iter().filter(|one| one.settings.test.is_some()).map(|one| one.settings.dir.clone()).collect();
    found.retain(|Found { settings, .. }| {
        settings.test.is_some()
            || !tested
                .iter()
                .any(|dir| *dir == settings.dir || (settings.dir.is_empty() && settings.typecheck.is_none()))
    });
    let dirs: Vec<String> = found.iter().map(|one| one.settings.dir.clone()).collect();
    for Found { ecosystem, settings, .. } in &mut found {
        settings.name = Some(match dirs.iter().filter(|dir| **dir == settings.dir).count() {
            _ if settings.dir.is_empty() => (*ecosystem).to_owned(),
            1 => settings.dir.clone(),
            _ => format!("{} ({ecosystem})", settings.dir),
        });
    }
    (found, declarations.left_out())
}

fn sources_of<'a>(commands: impl IntoIterator<Item = &'a DeclaredCommand>) -> Option<String> {
    let mut all: Vec<&str> =
        commands.into_iter().map(|command| &*command.source).filter(|source| !source.is_empty()).collect();
    all.dedup();
    Some(all.join("; ")).filter(|all| !all.is_empty())
}

/// A version file comes before CI, and CI before the manifest.
fn versions_of(
    ecosystem: &dyn Ecosystem,
    project: &Project<'_>,
    declared: &Declared,
) -> Vec<(String, (WantedVersion, String))> {
    let of_toolchain = ecosystem.toolchain().releases.iter().filter_map(|releases| {
        let supported =
            || ecosystem.supported_versions(project).map(|(wanted, file)| (wanted, join(project.dir, file)));
        let of_ci = || declared.versions.get(releases.tool).cloned();
        let is_kept = |(named, _): &(WantedVersion, String)| {
            supported().is_none_or(|(bound, _)| !releases.would_update(named, &bound))
        };
        let named = versions::of_version_files(project, releases).or_else(of_ci).filter(is_kept);
        Some((releases.tool, named.or_else(supported)?))
    });
    let servers = declared.databases.iter().map(|(database, _)| database.kind.name());
    let of_servers = servers.filter_map(|name| Some((name, declared.versions.get(name)?.clone())));
    of_toolchain.chain(of_servers).map(|(tool, wanted)| (tool.to_owned(), wanted)).collect()
}

fn combined(ecosystem: &dyn Ecosystem, project: &Project<'_>, detected: Detected, declared: Declared) -> Found {
    let (Detected { mut settings, refresh, is_opaque, lints: own_lints }, mut sources) = (detected, BTreeMap::new());
    let marker = ecosystem.project_markers().iter().find(|name| project.has(name));
    let guessed = format!("detected from {}", marker.map_or("the files".into(), |name| join(project.dir, name)));
    let mut note =
        |key: &str, source: Option<String>| sources.insert(key.to_owned(), source.unwrap_or(guessed.clone()));
    settings.dir = project.dir.to_owned();
    note("setup", sources_of(&declared.installs).map(|source| format!("{guessed}, and {source}")));
    note("typecheck", None);

    let detected_tests = settings.test.clone().filter(|_| declared.needs_detected_tests || declared.tests.is_empty());
    let further =
        declared.tests.iter().map(|test| test.text.clone()).filter(|test| Some(test) != detected_tests.as_ref());
    let tests = detected_tests.clone().into_iter().chain(further).reduce(|one, next| format!("{one} && {next}"));
    let migrations: String = declared.migrations.iter().map(|migration| format!("{} && ", migration.text)).collect();
    let test = tests.map(|tests| migrations + &tests);
    let test_without_ci = std::mem::replace(&mut settings.test, test);
    note("test", sources_of(declared.migrations.iter().chain(&declared.tests)));

    let mut builds: Vec<(String, bool)> = declared
        .builds
        .iter()
        .map(|build| (build.text.clone(), Some(&build.text) != settings.build.as_ref()))
        .collect();
    builds.extend(
        settings.build.clone().filter(|own| builds.iter().all(|(known, _)| known != own)).map(|own| (own, false)),
    );
    note("build", sources_of(&declared.builds));

    let mut lints = Vec::new();
    for lint in declared.lints.iter().filter(|lint| Some(&lint.text) != settings.build.as_ref()) {
        let is_typecheck = settings.typecheck.iter().flatten().any(|command| *command == lint.text);
        note(&format!("{}.{}", if is_typecheck { "typecheck" } else { "lint" }, lint.text), Some(lint.source.clone()));
        lints.extend((!is_typecheck).then(|| lint.text.clone()));
    }
    settings.lint = Some(lints).filter(|lints| !lints.is_empty());
    settings.build = builds.iter().map(|(command, _)| command.clone()).reduce(|one, next| format!("{one} && {next}"));
    for (tool, (wanted, source)) in versions_of(ecosystem, project, &declared) {
        note(&format!("versions.{tool}"), Some(source));
        settings.versions.insert(tool, wanted.to_string());
    }
    for (name, (value, source)) in declared.env {
        note(&format!("env.{name}"), Some(source));
        settings.env.insert(name, value);
    }
    for (database, source) in &declared.databases {
        note(&format!("needs.{database}"), Some(source.clone()));
        settings.needs.get_or_insert_default().push(database.to_string());
    }
    let databases = declared.databases.into_iter().map(|(database, _)| database).collect();
    Found {
        ecosystem: ecosystem.name(),
        settings,
        refresh,
        is_opaque,
        own_lints,
        builds,
        test_without_ci,
        databases,
        sources,
    }
}
