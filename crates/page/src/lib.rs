//! The review page: one HTML document that needs no other file. Served, it asks the HTTP API for what it shows. As a
//! [`Bundle`], it holds one check.

mod bundle;
mod diff;
mod document;
mod listing;

pub use bundle::Bundle;
pub use document::{policy, served};
pub use listing::{Excerpt, FileDiff, Hunk, Line, Listing, Span};
