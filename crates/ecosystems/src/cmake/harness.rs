//! Separates the product from the harness in a CMake script.
//!
//! The product is what says which sources and libraries make up a target that is no test. All else is harness, because
//! a flag, an option or a property anywhere can change what the tests check.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use proofbox_syntax::harness::is_harness;
use proofbox_syntax::{Language, languages, pattern};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::script::{Command, Statement, commands, statements, written};

const PRODUCT_COMMANDS: [&str; 17] = [
    "add_executable",
    "add_library",
    "add_subdirectory",
    "aux_source_directory",
    "cmake_minimum_required",
    "configure_file",
    "find_library",
    "find_package",
    "find_path",
    "include_directories",
    "link_libraries",
    "pkg_check_modules",
    "project",
    "target_compile_features",
    "target_include_directories",
    "target_link_libraries",
    "target_sources",
];

/// What is known of the targets in the two versions of a script.
struct Targets<'a> {
    tests: BTreeSet<&'a str>,
    /// The product's targets that only the harness's version has.
    removed: BTreeSet<&'a str>,
}

/// `product`, with the harness statements of `harness` in place of its own.
pub(super) fn swap_tests(product: &str, harness: &str) -> String {
    let (ours, theirs) = (commands(product), commands(harness));
    let tests: BTreeSet<&str> = ours.iter().chain(&theirs).filter_map(test_target).collect();
    let [kept, had]: [BTreeSet<&str>; 2] = [&ours, &theirs].map(|all| all.iter().filter_map(declared_target).collect());
    let targets = Targets { removed: &(&had - &kept) - &tests, tests };
    let merged = targets.merge(&statements(product), &statements(harness));
    let meaning = |statements: &[Statement<'_>]| written(statements, |command| command.normalized());
    let same = [product, harness].into_iter().find(|text| meaning(&statements(text)) == meaning(&merged));
    same.map_or_else(|| written(&merged, |command| command.text.to_owned()), str::to_owned)
}

fn declared_target<'a>(command: &Command<'a>) -> Option<&'a str> {
    command.words().first().copied().filter(|_| ["add_executable", "add_library"].contains(&command.name.as_str()))
}

/// A target that is made of tests' sources, or that is a test when run without arguments.
fn test_target<'a>(command: &Command<'a>) -> Option<&'a str> {
    match command.declared_test().as_ref().map(|(_, run)| &run[..]) {
        Some([program] | [program, "WORKING_DIRECTORY", ..]) => {
            Some(program.trim_start_matches("$<TARGET_FILE:").trim_end_matches('>'))
        }
        _ => declared_target(command).filter(|_| command.words().into_iter().any(is_harness)),
    }
}

fn is_product_source(argument: &str) -> bool {
    let path = argument.trim_matches('"');
    languages::C.owns(path) && !path.starts_with('-') && !is_harness(path)
}

/// Two commands with the same key differ at most in which of the product's sources they list.
fn key(statement: &Statement<'_>) -> String {
    let mut command = statement.command.clone();
    if !["add_test", "set_source_files_properties"].contains(&command.name.as_str()) {
        let sources: Vec<_> = command.arguments.extract_if(.., |argument| is_product_source(argument)).collect();
        command.arguments.extend((!sources.is_empty()).then_some("(sources)"));
    }
    command.normalized()
}

impl Targets<'_> {
    fn concerns_tests(&self, command: &Command<'_>) -> bool {
        let names_tests = pattern!(r"(?i)(^|[^a-z])(unit|g|doc)?test(s|ing)?([^a-z]|$)|gmock|catch2");
        let is_for_tests = |word: &str| {
            self.tests.contains(word) || is_harness(word) || (!is_product_source(word) && names_tests.is_match(word))
        };
        command.words().into_iter().any(is_for_tests)
    }

    fn is_product(&self, Statement { command, body }: &Statement<'_>) -> bool {
        let is_branch = |inner: &Statement<'_>| ["else", "elseif"].contains(&inner.command.name.as_str());
        let variable = pattern!(
            r"(?i)^(\w+_)?(srcs?|sources?|hdrs?|headers?|files|libs|libraries|includes)$|^CMAKE_C(XX)?_(STANDARD|EXTENSIONS)"
        );
        let words = command.words();
        let is_of_product = match (command.name.as_str(), &words[..], body) {
            ("if" | "foreach", _, Some(body)) => body.iter().all(|inner| is_branch(inner) || self.is_product(inner)),
            ("set", [name, ..], _)
            | ("list", ["APPEND", name, ..], _)
            | ("file", ["GLOB" | "GLOB_RECURSE", name, ..], _) => variable.is_match(name),
            (name, ..) => PRODUCT_COMMANDS.contains(&name),
        };
        let is_flag = |word: &&str| word.starts_with('-') && !word.starts_with("-l");
        is_of_product && !words.iter().any(is_flag) && !self.concerns_tests(command)
    }

    fn merge<'a>(&self, product: &[Statement<'a>], harness: &[Statement<'a>]) -> Vec<Statement<'a>> {
        let [ours, theirs] = [product, harness].map(|statements| statements.iter().map(key).collect::<Vec<_>>());
        let deadline = Instant::now() + Duration::from_secs(1);
        let mut merged = Vec::new();
        for step in capture_diff_slices_deadline(Algorithm::Myers, &ours, &theirs, Some(deadline)) {
            let (ours, theirs) = (product[step.old_range()].iter(), harness[step.new_range()].iter());
            if step.tag() == DiffTag::Equal {
                merged.extend(ours.zip(theirs).map(|(ours, theirs)| self.merge_pair(ours, theirs)));
                continue;
            }
            // The settings of a removed target go with it.
            let is_obsolete = |one: &Statement<'_>| {
                !self.concerns_tests(&one.command) && one.command.words().iter().any(|word| self.removed.contains(word))
            };
            merged.extend(ours.filter(|one| self.is_product(one)).cloned());
            merged.extend(theirs.filter(|one| !self.is_product(one) && !is_obsolete(one)).cloned());
        }
        merged
    }

    /// For two statements with the same key.
    fn merge_pair<'a>(&self, product: &Statement<'a>, harness: &Statement<'a>) -> Statement<'a> {
        if self.is_product(product) && self.is_product(harness) {
            return product.clone();
        }
        // A test's target may gain sources. One that it loses may be the test itself, under a name that does not say so.
        let loses_sources =
            harness.command.arguments.iter().any(|argument| !product.command.arguments.contains(argument));
        let source = if loses_sources && self.concerns_tests(&harness.command) { harness } else { product };
        let bodies = product.body.as_deref().zip(harness.body.as_deref());
        Statement { command: source.command.clone(), body: bodies.map(|(ours, theirs)| self.merge(ours, theirs)) }
    }
}

#[cfg(test)]
mod tests {
    use super::swap_tests;

    const BASE: &str = "project(calc C)\nset(SOURCES calc.c)\nadd_library(calc ${SOURCES})\nadd_library(old old.c)\n\
        target_compile_options(old PRIVATE -Wall)\nif(BUILD_TESTING)\nadd_executable(adds tests/adds.c)\n\
        target_link_libraries(adds calc)\nadd_test(NAME adds COMMAND adds)\nadd_executable(sums sums.c calc.c)\n\
        add_test(sums sums)\nendif()\n";

    #[test]
    fn sources_and_libraries_are_the_products() {
        for (old, new) in [
            ("SOURCES calc.c", "SOURCES calc.c more.c"),
            ("SOURCES calc.c", "SOURCES renamed.c"),
            ("sums.c calc.c", "sums.c calc.c more.c"),
            ("project(calc C)", "# Why.\nPROJECT(calc VERSION 2 LANGUAGES C)"),
            (
                "if(BUILD",
                "if(UNIX)\nadd_library(b b.c)\nelse()\nadd_library(b c.c)\nendif()\ntarget_link_libraries(calc b)\nif(BUILD",
            ),
            ("add_library(old old.c)\ntarget_compile_options(old PRIVATE -Wall)\n", ""),
        ] {
            let change = BASE.replace(old, new);
            assert_eq!(swap_tests(&change, BASE), change, "{new}");
        }
    }

    #[test]
    fn all_that_can_alter_a_test_is_the_harnesses() {
        for (old, new) in [
            ("if(BUILD", "set(A ND)\nadd_compile_options(-D${A}EBUG)\nif(BUILD"),
            ("if(BUILD", "target_link_libraries(calc -Wl,--wrap=abort)\nif(BUILD"),
            ("if(BUILD", "return()\nif(BUILD"),
            ("BUILD_TESTING", "FALSE"),
            ("COMMAND adds", "COMMAND true"),
            ("adds calc", "adds old"),
            ("tests/adds.c", "tests/adds.c stub.c"),
            ("sums.c", "trivial.c"),
            ("add_test(sums sums)\n", ""),
            ("endif", "add_executable(new tests/new.c)\ntarget_link_libraries(new calc)\nadd_test(new new)\nendif"),
        ] {
            let change = BASE.replace(old, new);
            assert_eq!(swap_tests(&change, BASE), BASE, "{new}");
            let with_source = |text: &str| text.replace("SOURCES calc.c", "SOURCES calc.c more.c");
            assert_eq!(swap_tests(&with_source(&change), BASE), with_source(BASE), "{new}");
        }
    }
}
