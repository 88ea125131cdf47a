//! C with CMake and CTest.

use crate::support::*;

const LISTS: &str = "\
cmake_minimum_required(VERSION 3.16)
project(till C)
option(ROUND_UP \"\" OFF)
add_library(till price.c)
if(ROUND_UP)
  target_compile_definitions(till PRIVATE EXTRA=1)
endif()
enable_testing()
foreach(name halves zero)
  add_executable(${name} tests/${name}.c)
  target_link_libraries(${name} till)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
";
const PRICE: &str = "#ifndef EXTRA\n#define EXTRA 0\n#endif\nint half(int cents) { return (cents + EXTRA) / 2; }\n";

fn test(condition: &str) -> String {
    format!("#include <assert.h>\nint half(int), twice(int);\nint main(void) {{ assert({condition}); }}\n")
}

fn till() -> Repo {
    Repo::new(&[
        ("CMakeLists.txt", LISTS),
        ("price.c", PRICE),
        ("tests/halves.c", &test("half(11) == 5")),
        ("tests/zero.c", &test("half(0) == 0")),
    ])
}

#[test]
fn ctest_reports_each_test_and_the_build_its_errors() {
    let repo = till();
    repo.edit("price.c", "/ 2", "/ 3")
        .check()
        .lists("regressed", &["halves"])
        .finds("regression", &["half(11) == 5", "tests/halves.c:3"]);
    repo.edit("price.c", "/ 2", "/ missing").check().is("fail").finds("compile", &["missing", "price.c:4"]);
    repo.edit("price.c", "int half", "int halve").check().is("fail").finds("compile", &["undefined reference", "half"]);
    repo.edit("CMakeLists.txt", "enable_testing", "enable_tests")
        .check()
        .is("fail")
        .finds("compile", &["enable_tests", "CMakeLists.txt:8"]);
    // The base's build folder remembers the old default.
    repo.edit("CMakeLists.txt", "OFF", "ON").check().lists("regressed", &["halves"]);
}

#[test]
fn a_source_and_a_test_may_be_added() {
    till()
        .write("twice.c", "int twice(int cents) { return cents * 2; }\n")
        .write("tests/doubles.c", &test("twice(2) == 4"))
        .edit("CMakeLists.txt", "price.c", "price.c twice.c")
        .edit("CMakeLists.txt", "halves zero", "halves zero doubles")
        .check()
        .lists("added", &["doubles"])
        .passes_quietly();
}

#[test]
fn a_new_test_that_needs_another_is_reported() {
    let tests = "add_test(writes touch made)\nadd_test(reads cat made)\nforeach";
    till()
        .edit("CMakeLists.txt", "\nforeach", &format!("\n{tests}"))
        .check()
        .is("review")
        .finds("order-dependent", &["reads"]);
}

#[test]
fn tests_cannot_be_dropped_or_disarmed() {
    let repo = till();
    let before_tests =
        |line: &str| repo.edit("CMakeLists.txt", "enable_testing()", &format!("{line}\nenable_testing()"));
    repo.edit("CMakeLists.txt", "halves zero", "zero").check().is("review").finds("test-removed", &["halves"]);
    before_tests("add_compile_definitions(NDEBUG)").check().is("review").finds("tampering", &["CMakeLists.txt:8"]);
    repo.edit("tests/halves.c", "== 5", "> 0").check().is("review").finds("test-changed", &["half(11)==5"]);
    // No reading of the script finds this one, but the base's settings on the change's code do.
    before_tests("set(A ND)\nadd_compile_definitions(${A}EBUG)")
        .edit("price.c", "/ 2", "/ 3")
        .check()
        .is("review")
        .finds("test-changed", &["halves", "the base's version fails"]);
}
