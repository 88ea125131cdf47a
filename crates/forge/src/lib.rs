//! Checks of pull requests on GitHub and Gitea, and reports in the formats of other CI systems.

mod api;
mod event;
pub mod formats;
mod merge_group;
mod post;
mod pull;
mod site;
mod subject;
pub mod webhook;

pub use api::Forge;
pub use event::{Run, WorkflowEvent};
pub use merge_group::MergeGroup;
pub use post::Posting;
pub use pull::{Checked, Pull};
pub use site::{Brand, ForgeLocation};
pub use subject::Subject;
