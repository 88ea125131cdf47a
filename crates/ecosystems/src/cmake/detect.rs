//! How a CMake project is built and tested.

use proofbox_report::SuiteSettings;
use proofbox_syntax::path::{in_folder_named, join, split};
use proofbox_syntax::pattern;

use super::script::{Command, LISTS, commands, is_script};
use crate::project::Project;
use crate::traits::ecosystem::Detected;

/// The build folder lies directly in the project, because tests often find their data at `..`.
const BUILD_FOLDER: &str = "build-proofbox";
/// Where C projects keep copies of other projects.
const VENDORED: [&str; 6] = ["3rdparty", "deps", "extern", "external", "third-party", "thirdparty"];

fn any_command(project: &Project<'_>, matches: impl Fn(&Command<'_>) -> bool) -> bool {
    let mut scripts = project.paths().into_iter().filter(|path| is_script(path) && !in_folder_named(path, &VENDORED));
    scripts.any(|path| commands(&project.text(path)).iter().any(&matches))
}

fn declares_project(lists: &str) -> bool {
    commands(lists).iter().any(|command| command.name == "project")
}

/// A project inside another stands alone unless that one adds its folder.
pub(super) fn covers(outer: &Project<'_>, inner: &str) -> bool {
    let is_inner = |folder: &&str| {
        folder.contains('$') && !folder.contains('/') || split(folder.trim_end_matches('/')).1 == split(inner).1
    };
    let adds_it =
        |command: &Command<'_>| command.name == "add_subdirectory" && command.words().first().is_some_and(is_inner);
    !declares_project(&outer.text(&join(inner, LISTS))) || any_command(outer, adds_it)
}

/// The argument that switches an option for the tests on, if it is not on by default.
fn test_option(command: &Command<'_>) -> Option<String> {
    let words = command.words();
    let is_for_tests = pattern!(r"^([[:alnum:]]+_)?((BUILD|ENABLE|WITH)_)?(UNIT_?)?TEST(S|ING)?$");
    let is_opposite = pattern!(r"^(NO|SKIP|DISABLE|WITHOUT)_");
    let name = words
        .first()
        .filter(|name| command.name == "option" && is_for_tests.is_match(name) && !is_opposite.is_match(name))?;
    let is_off = words.get(2).is_none_or(|default| pattern!(r"(?i)^(off|false|no|0)$").is_match(default));
    is_off.then(|| format!(" -D{name}=ON"))
}

/// `None` without tests, as in a package of another ecosystem that builds its native part with CMake.
pub(super) fn detect(project: &Project<'_>) -> Option<Detected> {
    let lists = project.text(LISTS);
    let enables_tests = |command: &Command<'_>| {
        command.name == "enable_testing" || (command.name == "include" && command.words() == ["CTest"])
    };
    if in_folder_named(&join(project.dir, LISTS), &VENDORED)
        || !declares_project(&lists)
        || !any_command(project, enables_tests)
    {
        return None;
    }
    let options: String = commands(&lists).iter().filter_map(test_option).collect();
    // A release build has no assertions. With `-k`, make reports every error and not only the first to occur.
    let build = format!(
        "drop-stale-cmake-build {BUILD_FOLDER} && cmake -S . -B {BUILD_FOLDER} -DCMAKE_BUILD_TYPE=Debug{options} && \
        cmake --build {BUILD_FOLDER} --parallel $(nproc || echo 2) -- -k"
    );
    let test = format!("ctest --test-dir {BUILD_FOLDER} --output-on-failure");
    let settings = SuiteSettings { build: Some(build), test: Some(test), ..SuiteSettings::default() };
    Some(Detected { settings, ..Detected::default() })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn tree(files: &[(&str, &str)]) -> BTreeMap<String, String> {
        files.iter().map(|(dir, text)| (join(dir, LISTS), (*text).to_owned())).collect()
    }

    #[test]
    fn a_project_needs_tests_and_gets_them_switched_on() {
        let build = |files: &[(&str, &str)]| detect(&Project { files: &tree(files), dir: "" })?.settings.build;
        assert_eq!(build(&[("", "project(a) # enable_testing()"), ("extern/b", "include(CTest)")]), None);
        let options = "project(a) option(A_BUILD_TESTS \"\" OFF) option(SKIP_TESTS \"\") option(A_FUZZ_TESTS \"\")";
        assert!(build(&[("", options), ("tests", "include(CTest)")]).unwrap().contains("Debug -DA_BUILD_TESTS=ON &&"));
    }

    #[test]
    fn only_a_project_that_no_other_adds_stands_alone() {
        let files = tree(&[("", "add_subdirectory(libs/a)"), ("libs/a", "project(a)"), ("b", "project(b)"), ("c", "")]);
        assert_eq!(
            ["libs/a", "b", "c"].map(|inner| covers(&Project { files: &files, dir: "" }, inner)),
            [true, false, true]
        );
    }
}
