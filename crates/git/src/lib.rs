//! Turns what a user proposes into a base commit and a tree.
//!
//! The user's [`Repository`] is only read, until a person lands a change. Everything that is made, merged or checked out happens in a bare
//! [`GitStore`] of proofbox's own, with a cleared environment, where no filter, merge driver or hook is configured.

mod checkout;
mod checkout_update;
mod command;
mod edits;
mod error;
mod folders;
mod history;
mod index_file;
mod keep;
mod landing;
mod lfs;
mod locks;
mod memo;
mod merge;
mod object;
mod patch;
mod prune;
mod push;
mod reader;
mod remote;
mod repository;
mod request;
mod rewrite;
mod store;
mod submodules;
mod tree;
mod tree_object;
mod work_tree;

pub use checkout::OBJECT_FOLDERS;
pub use error::Error;
pub use history::Commit;
pub use merge::OnTip;
pub use prune::{Pruned, prune};
pub use remote::Remote;
pub use repository::{Repository, person};
pub use request::{Request, Source};
pub use store::GitStore;
pub use tree::Tree;
pub use work_tree::Snapshot;
