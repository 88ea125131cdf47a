//! How a Maven or Gradle project is set up, built and tested.

use proofbox_report::{SuiteSettings, Version, WantedVersion};
use proofbox_syntax::path::split;
use proofbox_syntax::{Language, languages, pattern};

use crate::ci::declared::Declared;
use crate::mounts::TOOLS;
use crate::project::Project;
use crate::traits::ecosystem::Detected;

const GRADLE_FILES: [&str; 2] = ["build.gradle", "build.gradle.kts"];

/// The project's own wrapper names the release of its build tool, so it comes first.
pub(super) fn maven(project: &Project<'_>) -> &'static str {
    if project.has("mvnw") { "mvnw" } else { "mvn" }
}

pub(super) fn gradle(project: &Project<'_>) -> &'static str {
    if project.has("gradlew") { "gradlew" } else { "gradle" }
}

pub(super) fn covers(outer: &Project<'_>, inner: &str) -> bool {
    let is_module = |path: &&str| {
        let poms = outer.text(path);
        let mut modules = pattern!(r"<module>\s*([^<]*?)/?\s*</module>").captures_iter(&poms);
        modules.any(|module| split(&module[1]).1 == split(inner).1)
    };
    outer.has("settings.gradle")
        || outer.has("settings.gradle.kts")
        || outer.paths().iter().filter(|path| split(path).1 == "pom.xml").any(is_module)
}

/// A JDK compiles for its own release and for earlier ones. Gradle's toolchain must be that very release.
pub(super) fn supported_jdks(project: &Project<'_>) -> Option<(WantedVersion, &'static str)> {
    let release = |file: &'static str, setting: &regex::Regex| {
        Some((Version::parse(&setting.captures(&project.text(file))?[1])?, file))
    };
    let toolchain = pattern!(r"(?:JavaLanguageVersion\.of|jvmToolchain)\((\d+)\)");
    let target = pattern!(
        r#"(?:<(?:maven\.compiler\.(?:release|source)|release|java\.version)>|sourceCompatibility\s*=\s*(?:JavaVersion\.VERSION_|['"])?)(?:1[._])?(\d+)"#
    );
    let exact = GRADLE_FILES.into_iter().find_map(|file| release(file, toolchain));
    let lowest = || ["pom.xml"].into_iter().chain(GRADLE_FILES).find_map(|file| release(file, target));
    exact
        .map(|(version, file)| (WantedVersion::one_of(vec![version]), file))
        .or_else(|| lowest().map(|(version, file)| (WantedVersion::AtLeast(version), file)))
}

/// Setup works in a copy, so that nothing which it compiles from the base can reach the change's tests.
pub(super) fn detect(project: &Project<'_>, declared: &Declared) -> Option<Detected> {
    // Such a project needs Android's SDK, and mostly belongs to an application of another ecosystem.
    let is_android = project.paths().iter().any(|path| split(path).1 == "AndroidManifest.xml");
    if is_android || !project.paths().iter().any(|path| languages::Java.owns(path)) {
        return None;
    }
    let first = declared.tests.first().map(|test| test.text.as_str());
    let (setup, build, test) = if first.map_or(project.has("pom.xml"), |test| test.starts_with("mvn")) {
        let (maven, flags) = (maven(project), flags_of(first));
        let goal = if first.is_some_and(|test| test.ends_with(" verify")) { "verify" } else { "test" };
        // Surefire downloads the provider for a test framework only once it has found a class to run.
        let no_test = "'-Dtest=*Test*#noSuchTest' '-Dit.test=*IT*#noSuchTest' -DfailIfNoTests=false \
            -Dsurefire.failIfNoSpecifiedTests=false -Dit.failIfNoSpecifiedTests=false -Dfailsafe.failIfNoSpecifiedTests=false";
        (
            format!(
                "proofbox-in-copy {maven} -B{flags} {goal} -Dmaven.compiler.failOnError=false -Djacoco.haltOnFailure=false {no_test}"
            ),
            format!("{maven} -B -o{flags} test-compile"),
            format!("{maven} -B -o test"),
        )
    } else {
        let gradle = gradle(project);
        (
            format!("proofbox-in-copy {gradle} --init-script {TOOLS}/jvm/downloads.gradle proofboxDownloads"),
            format!("{gradle} --offline --continue testClasses"),
            format!("{gradle} --offline test"),
        )
    };
    let settings =
        SuiteSettings { setup: Some(setup), build: Some(build), test: Some(test), ..SuiteSettings::default() };
    Some(Detected { settings, refresh: Some(String::new()), ..Detected::default() })
}

/// The profiles and properties of a Maven command, each after a space.
fn flags_of(command: Option<&str>) -> String {
    pattern!(r" -[PD]\S+").find_iter(command.unwrap_or_default()).map(|flag| flag.as_str()).collect()
}
