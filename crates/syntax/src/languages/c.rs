//! C and C++. There is no grammar for them, so tests are known by their files' names and assertions by their text.

use super::assertion_text;
use crate::language::Language;
use crate::parsed::Parsed;
use crate::path::{extension, split};
use crate::pattern;

const EXTENSIONS: [&str; 11] = ["c", "cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "inl", "ipp"];

pub struct C;

impl Language for C {
    fn name(&self) -> &'static str {
        "c"
    }

    /// Only the compiler can tell, because of the preprocessor.
    fn parse(&self, _path: &str, _text: &str) -> Option<Parsed> {
        None
    }

    fn owns(&self, path: &str) -> bool {
        EXTENSIONS.contains(&extension(path))
    }

    fn is_harness(&self, path: &str) -> bool {
        self.owns(path)
            && pattern!(r"^((unit)?tests?([_-].*)?|.*[_.-](unit)?tests?|\w+Tests?)\.[^.]+$").is_match(split(path).1)
    }

    /// `assert`, and the macros of GoogleTest, Catch2, doctest, Boost.Test, Unity, Check and cmocka.
    fn assertion_texts(&self, source: &str) -> Vec<(u32, String)> {
        assertion_text::calls(source, pattern!(r"^(\w+_)?(assert|ASSERT|EXPECT|CHECK|REQUIRE|BOOST_TEST)(_\w+)?$"))
    }
}
