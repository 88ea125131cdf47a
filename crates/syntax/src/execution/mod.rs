//! How each language's code divides into pieces that run separately, and where a marker for each piece goes.
//!
//! A marker is a call that is inserted into a copy of the source, and records that control reached it.

mod go;
mod javascript;
mod python;
mod rules;
mod rust;

pub(crate) use go::GoExecution;
pub(crate) use javascript::JavaScriptExecution;
pub(crate) use python::PythonExecution;
pub use rules::Execution;
pub(crate) use rules::{ANY_NAME, Binding, CALL, DeletedClause, Marker, Position, Reach, Role};
pub(crate) use rust::RustExecution;
