//! A report, for tools that know nothing of proofbox.

mod junit;
pub mod markdown;
mod sarif;

pub use junit::junit;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
pub use sarif::sarif;

fn as_uri(path: &str) -> String {
    const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-');
    utf8_percent_encode(path, ENCODED).to_string()
}
