//! Layers, and the sandboxes that run on them. This crate decides what a sandbox may see; the jail enforces it.

mod dirs;
pub mod doctor;
mod error;
mod host;
mod job;
pub mod layer;
mod limits;
mod native;
mod operator;
mod output;
mod temp;

pub use dirs::Dirs;
pub use error::{Context, Error};
pub use job::{Backend, HOME, Job, Network, OUT, Ran, WORK, Workspace};
pub use limits::Limits;
pub use native::{FolderExit, FolderRun, Native, run_in_folder};
pub use operator::Operator;
pub use proofbox_jail::enter_if_helper;
pub use temp::{TempFolder, remove_tree};
