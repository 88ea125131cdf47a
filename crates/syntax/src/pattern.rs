//! Regular expressions that are compiled on first use.

/// Compiling takes far longer than matching a changed file, so it waits for the first match.
///
/// A pattern that searches whole files should spell a word's boundary `(?-u:\b)`. The Unicode one makes the search many
/// times slower in a file with a single character outside ASCII.
pub type Pattern = std::sync::LazyLock<regex::Regex>;

/// A `&'static Pattern` from a string constant.
#[macro_export]
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: $crate::pattern::Pattern =
            $crate::pattern::Pattern::new(|| regex::Regex::new($text).expect("the pattern is a constant"));
        &PATTERN
    }};
}
