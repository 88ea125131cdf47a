//! Reports in standard formats, for other tools.

mod junit;
mod lcov;
pub mod markdown;
mod sarif;
pub(crate) mod uri;
mod witnesses;

pub use junit::junit;
pub use lcov::lcov;
pub use sarif::sarif;
pub use witnesses::tests;
