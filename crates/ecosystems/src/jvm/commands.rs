//! The calls of Maven and Gradle in CI.

use proofbox_syntax::pattern;

use super::detect::{gradle, maven};
use crate::ci::command::{Command, Meaning, Purpose, may_publish, values_of};
use crate::project::Project;
use crate::traits::command_reader::{CommandReader, Extent};

/// Goals after `verify` put the project's own packages where a later build could take them for the change's.
fn of_maven(project: &Project<'_>, arguments: &[&str]) -> Option<Meaning> {
    let has = |goals: &[&str]| arguments.iter().any(|word| goals.contains(word));
    if arguments.iter().any(|word| pattern!(r"^-D(skipTests|maven\.test\.skip)(=true)?$").is_match(word)) {
        return Some(Meaning::Nothing);
    }
    let has_integration_tests = project.text("pom.xml").contains("maven-failsafe-plugin");
    let goal = match has(&["verify", "install", "integration-test"]) {
        true if has_integration_tests => "verify",
        true => "test",
        false => has(&["test", "package"]).then_some("test")?,
    };
    let joined = arguments.iter().filter_map(|word| word.strip_prefix("-P").filter(|names| !names.is_empty()));
    let profiles = values_of(arguments, &["-P", "--activate-profiles"]).into_iter().chain(joined.map(Into::into));
    let profiles = profiles.filter(|names| pattern!(r"^[\w,.-]+$").is_match(names) && !may_publish(names));
    let flags: String = profiles.map(|names| format!(" -P{names}")).collect();
    Some(Meaning::Run(Purpose::Test, format!("{} -B -o{flags} {goal}", maven(project))))
}

/// `build` and `check` run linters too, whose failure would hide the tests.
fn of_gradle(project: &Project<'_>, arguments: &[&str]) -> Option<Meaning> {
    let left_out = values_of(arguments, &["-x", "--exclude-task"]);
    let is_test = |word: &&str| pattern!(r"^(test|(integration|functional)Test)$").is_match(word);
    let tasks = arguments.iter().map(|word| if ["build", "check"].contains(word) { "test" } else { word });
    let mut tasks: Vec<&str> = tasks.filter(is_test).filter(|task| left_out.iter().all(|name| name != task)).collect();
    tasks.dedup();
    (!tasks.is_empty())
        .then(|| Meaning::Run(Purpose::Test, format!("{} --offline {}", gradle(project), tasks.join(" "))))
}

pub(super) struct BuildTools;

impl CommandReader for BuildTools {
    fn meaning(&self, project: &Project<'_>, command: &Command) -> Option<Meaning> {
        match command.words()[..] {
            ["chmod", "+x", "gradlew" | "./gradlew" | "mvnw" | "./mvnw"] => Some(Meaning::Nothing),
            ["mvn" | "./mvnw", ref rest @ ..] if project.has("pom.xml") => of_maven(project, rest),
            ["gradle" | "./gradlew", ref rest @ ..] => of_gradle(project, rest),
            _ => None,
        }
    }

    /// A profile may choose other tests, so each set of profiles is a group of its own.
    fn extent(&self, _project: &Project<'_>, test: &str) -> Extent {
        match test.rsplit_once(' ') {
            Some((group, goal @ ("test" | "verify"))) => Extent::All { group: group.into(), rank: goal.len() },
            _ => Extent::Unknown,
        }
    }

    fn may_test(&self, command: &str) -> bool {
        pattern!(r"\b(mvnw?|gradlew?)\b.*\b(\w*[tT]est|verify|check)\b").is_match(command)
    }
}
