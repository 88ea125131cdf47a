//! One file for each language. To add one, implement [`Language`] and list it in [`LANGUAGES`].

mod assertion_text;
mod c;
mod data;
mod go;
mod java;
mod javascript;
mod php;
mod python;
mod ruby;
mod rust;
mod shell;

use crate::conventions::Conventions;
use crate::language::Language;

pub use c::C;
pub use go::Go;
pub use java::Java;
pub use javascript::JavaScript;
pub use php::Php;
pub use python::Python;
pub use ruby::Ruby;
pub use rust::Rust;

pub(crate) static LANGUAGES: &[&dyn Language] =
    &[&Python, &Rust, &JavaScript, &Go, &C, &data::Data, &shell::Shell, &Java, &Ruby, &Php];

/// The language that has a grammar for this file.
pub(crate) fn of(path: &str) -> Option<&'static dyn Language> {
    LANGUAGES.iter().copied().find(|language| language.grammar(path).is_some())
}

pub(crate) fn conventions(path: &str) -> &'static Conventions {
    of(path).map_or(&Conventions::DEFAULT, Language::conventions)
}

/// Whether a file is source code whose symbols and tests can be read.
pub fn is_source(path: &str) -> bool {
    of(path).is_some()
}

/// Whether a program reads the file itself when it uses it, with no compiler in between.
pub fn is_interpreted(path: &str) -> bool {
    LANGUAGES.iter().any(|language| language.is_interpreted(path))
}
