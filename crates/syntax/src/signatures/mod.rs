//! How each language declares a function, and how the calls into it are recorded.

mod go;
mod javascript;
mod python;
mod rules;
mod rust;

pub(crate) use go::GoSignatures;
pub(crate) use javascript::JavaScriptSignatures;
pub(crate) use python::PythonSignatures;
pub use rules::Signatures;
pub(crate) use rust::RustSignatures;
