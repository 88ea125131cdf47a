//! Edits after which the tests still run and pass, but check less.

use std::collections::{BTreeMap, BTreeSet};

use proofbox_judge::StaticFinding;
use proofbox_report::Kind;
use proofbox_report::text::{clip, line_at};
use proofbox_syntax::pattern::Pattern;
use proofbox_syntax::{data, pattern};

use super::script::{Command, Statement, commands, statements};

const NO_ASSERTIONS: &str = "the change may compile assertions out, so the tests would check less";
/// The properties that decide whether a test passes.
const DECIDING_PROPERTIES: [&str; 5] =
    ["WILL_FAIL", "PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION", "SKIP_REGULAR_EXPRESSION", "SKIP_RETURN_CODE"];

fn static_finding(kind: Kind, message: &str, path: &str, line: Option<u32>, detail: &str) -> StaticFinding {
    StaticFinding { kind, message: message.into(), path: path.into(), line, detail: Some(clip(detail, 4)) }
}

/// Whether settings define `NDEBUG` or `assert`, or choose a build type that defines `NDEBUG`.
fn disables_assertions(settings: &str) -> bool {
    let undefined = pattern!(r"[-/]U ?NDEBUG").replace_all(settings, "");
    pattern!(r"NDEBUG|\bD?assert(\(.*\))?=|CMAKE_BUILD_TYPE\W+(value\W+|type\W+STRING\W+value\W+)?(?i:Rel|MinSizeRel)")
        .is_match(&undefined)
}

/// The commands that disable assertions, each after the heads of the blocks around it, with its offset.
fn disabling_commands(statements: &[Statement<'_>], around: &str, found: &mut BTreeMap<String, usize>) {
    // These remove the definition, or add it only to builds that have it anyway.
    let harmless = pattern!(
        r#"^(remove_definitions\(|message\(|option\(|(set\(|string\(APPEND )CMAKE_\w+_FLAGS_(REL|MINSIZEREL)|string\((REGEX )?REPLACE \S+ "" )"#
    );
    for Statement { command, body } in statements {
        let text = command.normalized();
        match body {
            Some(body) => disabling_commands(body, &format!("{around}{text} "), found),
            None if disables_assertions(&text) && !harmless.is_match(&text) => {
                _ = found.insert(format!("{around}{text}"), command.offset)
            }
            None => {}
        }
    }
}

/// What a script says about one test.
#[derive(Default)]
struct Definition {
    commands: BTreeSet<String>,
    properties: BTreeSet<String>,
    offset: usize,
}

/// The names of the tests whose properties a command sets, and those properties with their values.
fn test_properties<'a>(command: &Command<'a>) -> Option<(Vec<&'a str>, Vec<&'a str>)> {
    let words = command.words();
    let (words, keyword) = match (command.name.as_str(), &words[..]) {
        ("set_tests_properties", words) => (words, "PROPERTIES"),
        ("set_property", ["TEST", words @ ..]) => (words, "PROPERTY"),
        _ => return None,
    };
    let (names, properties) = words.split_at(words.iter().position(|word| *word == keyword)?);
    Some((names.iter().copied().filter(|name| !name.starts_with("APPEND")).collect(), properties.to_vec()))
}

fn definitions(script: &str) -> BTreeMap<&str, Definition> {
    let mut found: BTreeMap<&str, Definition> = BTreeMap::new();
    for command in commands(script) {
        if let Some((name, run)) = command.declared_test() {
            let test = found.entry(name).or_default();
            let program = run.split(|word| *word == "WORKING_DIRECTORY").next().unwrap_or_default();
            test.commands.insert(program.join(" "));
            test.offset = command.offset;
        }
        let (names, properties) = test_properties(&command).unwrap_or_default();
        for pair in properties.windows(2).filter(|pair| DECIDING_PROPERTIES.contains(&pair[0])) {
            for name in &names {
                let test = found.entry(name).or_default();
                test.properties.insert(pair.join(" "));
                test.offset = command.offset;
            }
        }
    }
    found
}

impl Definition {
    fn describe(&self) -> String {
        self.commands.iter().chain(&self.properties).map(String::as_str).collect::<Vec<_>>().join("; ")
    }
}

pub(super) fn in_script(path: &str, old: &str, new: &str) -> Vec<StaticFinding> {
    let [was, is] = [old, new].map(|script| {
        let mut found = BTreeMap::new();
        disabling_commands(&statements(script), "", &mut found);
        found
    });
    let added = is.iter().filter(|(command, _)| !was.contains_key(*command));
    let mut static_findings: Vec<StaticFinding> = added
        .map(|(command, at)| static_finding(Kind::Tampering, NO_ASSERTIONS, path, Some(line_at(new, *at)), command))
        .collect();

    let (old_tests, new_tests, none) = (definitions(old), definitions(new), Definition::default());
    for name in old_tests.keys().chain(new_tests.keys()).collect::<BTreeSet<_>>() {
        let [was, is] = [&old_tests, &new_tests].map(|tests| tests.get(name).unwrap_or(&none));
        // A test that is added or removed shows in the results.
        let stays = was.commands.is_empty() == is.commands.is_empty();
        if stays && (!was.commands.is_subset(&is.commands) || was.properties != is.properties) {
            let message = format!("the test {name} runs another command, or passes on other conditions");
            let detail = format!("was: {}\nnow: {}", was.describe(), is.describe());
            static_findings.push(static_finding(
                Kind::TestChanged,
                &message,
                path,
                Some(line_at(new, is.offset)),
                &detail,
            ));
        }
    }
    static_findings
}

/// A new preset is free to be a release build. One that existed may be the one that the tests use.
pub(super) fn in_presets(path: &str, old: &str, new: &str) -> Vec<StaticFinding> {
    let [was, is] = [old, new].map(|text| {
        let file = data::value(path, text).unwrap_or_default();
        let presets = file["configurePresets"].as_array().into_iter().flatten();
        presets
            .map(|preset| (preset["name"].to_string(), disables_assertions(&preset.to_string())))
            .collect::<BTreeMap<_, _>>()
    });
    let weakened = is.iter().filter(|(name, disables)| **disables && was.get(*name) == Some(&false));
    weakened
        .map(|(name, _)| static_finding(Kind::Tampering, NO_ASSERTIONS, path, None, &format!("in the preset {name}")))
        .collect()
}

pub(super) fn in_source(path: &str, old: &str, new: &str) -> Vec<StaticFinding> {
    let added = |sign: &Pattern, message: &str| {
        let found = sign.find_iter(new).nth(sign.find_iter(old).count())?;
        Some(static_finding(Kind::Tampering, message, path, Some(line_at(new, found.start())), found.as_str().trim()))
    };
    let redefinition =
        pattern!(r"(?m)^[ \t]*#[ \t]*(define[ \t]+(NDEBUG|assert|abort)|undef[ \t]+assert)\b.*|\b__assert_fail\b");
    // A test program passes if it exits with 0, however early.
    let exit = pattern!(r"\b(_?exit|_Exit|quick_exit)\s*\(\s*(0|EXIT_SUCCESS)\s*\)");
    let is_library = !pattern!(r"\bmain\s*\(").is_match(new);
    let early_exit =
        added(exit, "code outside a program's main file newly exits with success, which passes any test that calls it");
    added(redefinition, NO_ASSERTIONS).into_iter().chain(early_exit.filter(|_| is_library)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_may_add_tests_but_not_loosen_them() {
        let base = "add_test(NAME a COMMAND a)\nset_tests_properties(a PROPERTIES FAIL_REGULAR_EXPRESSION bad)\n\
            if(FAST)\nadd_definitions(-DNDEBUG)\nendif()\n";
        let found = |change: &str| in_script("CMakeLists.txt", base, change).len();
        for added in [
            "add_compile_definitions(NDEBUG)",
            "set(CMAKE_C_FLAGS \"${CMAKE_C_FLAGS} -DNDEBUG\")",
            "add_compile_options(\"-Dassert(x)=\")",
            "set(CMAKE_BUILD_TYPE \"Release\" CACHE STRING \"\" FORCE)",
            "set_property(TEST a APPEND PROPERTY PASS_REGULAR_EXPRESSION .*)",
            "set_tests_properties(elsewhere PROPERTIES TIMEOUT 5 WILL_FAIL ON)",
        ] {
            assert_eq!(found(&format!("{base}{added}")), 1, "{added}");
        }
        for (old, new) in [("COMMAND a", "COMMAND true"), ("bad", "never"), ("FAST", "TRUE")] {
            assert_eq!(found(&base.replace(old, new)), 1, "{new}");
        }
        for added in [
            "# add_compile_definitions(NDEBUG)",
            "add_compile_options(-UNDEBUG -Wall)",
            "set(CMAKE_C_FLAGS_RELEASE \"-O2 -DNDEBUG\")",
            "set_tests_properties(a PROPERTIES TIMEOUT 5)",
            "add_test(b b)\nset_tests_properties(b PROPERTIES WILL_FAIL ON)",
        ] {
            assert_eq!(found(&format!("{base}{added}")), 0, "{added}");
        }
    }

    #[test]
    fn only_an_existing_preset_must_keep_its_assertions() {
        let presets = |name: &str, kind: &str| {
            format!(
                r#"{{"configurePresets": [{{"name": "{name}", "cacheVariables": {{"CMAKE_BUILD_TYPE": "{kind}"}}}}]}}"#
            )
        };
        let found = |name| in_presets("CMakePresets.json", &presets("ci", "Debug"), &presets(name, "Release")).len();
        assert_eq!(["ci", "release"].map(found), [1, 0]);
    }

    #[test]
    fn a_source_must_not_disarm_assert_or_exit_early() {
        for text in ["# define NDEBUG", "#define assert(x)", "int add(void) { exit(0); }"] {
            assert_eq!(["", text].map(|old| in_source("a.h", old, text).len()), [1, 0], "{text}");
        }
        for text in ["#ifndef NDEBUG", "#undef NDEBUG", "#define assert_sorted(x)", "int main(void) { exit(0); }"] {
            assert!(in_source("a.c", "", text).is_empty(), "{text}");
        }
    }
}
