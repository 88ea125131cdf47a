//! Checks of pull requests on GitHub and Gitea, and reports in the formats of other CI systems.

mod api;
pub mod formats;
mod post;
mod pull;
mod site;
pub mod webhook;

pub use api::Forge;
pub use post::Posting;
pub use pull::{Checked, Pull};
pub use site::{Brand, ForgeLocation};
