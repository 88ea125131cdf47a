//! Java, whose syntax is checked, and the other languages of the JVM. Assertions are known by their text.

use super::assertion_text;
use crate::language::Language;
use crate::parsed::{Parsed, advise};
use crate::path::{extension, in_folder_named};
use crate::pattern;

pub struct Java;

impl Language for Java {
    fn name(&self) -> &'static str {
        "java"
    }

    fn parse(&self, path: &str, text: &str) -> Option<Parsed> {
        (extension(path) == "java").then(|| advise(tree_sitter_java::LANGUAGE.into(), text))?
    }

    fn owns(&self, path: &str) -> bool {
        ["java", "kt", "groovy", "scala"].contains(&extension(path))
    }

    /// Gradle's further source sets.
    fn is_harness(&self, path: &str) -> bool {
        in_folder_named(path, &["integrationTest", "testFixtures", "androidTest", "commonTest", "jvmTest"])
    }

    /// Those of JUnit, TestNG, AssertJ, Hamcrest and Mockito.
    fn assertion_texts(&self, source: &str) -> Vec<(u32, String)> {
        assertion_text::calls(source, pattern!(r"^(assert([A-Z]\w*)?|verify(No\w+)?|expectThrows|fail)$"))
    }
}
