//! Reports in standard formats, for other tools.

mod junit;
pub mod markdown;
mod sarif;
pub(crate) mod uri;

pub use junit::junit;
pub use sarif::sarif;
