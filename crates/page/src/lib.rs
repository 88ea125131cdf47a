//! The review page: one self-contained HTML document. When served, it gets its data from the HTTP API. As a [`Bundle`],
//! it embeds one check.

mod bundle;
mod diff;
mod document;
mod listing;
mod playback;

pub use bundle::Bundle;
pub use document::{policy, served};
pub use listing::{Excerpt, FileDiff, Hunk, Line, Listing, Span};
pub use playback::Playback;
