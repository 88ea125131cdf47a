//! Turns what a user proposes into a base commit and a tree.
//!
//! The user's [`Repository`] is only read, until a person lands a change. Everything that is made, merged or checked out happens in a bare
//! [`Store`] of proofbox's own, with a cleared environment, where no filter, merge driver or hook is configured.

mod checkout;
mod command;
mod edits;
mod error;
mod folders;
mod index_file;
mod keep;
mod landing;
mod locks;
mod memo;
mod patch;
mod remote;
mod repository;
mod request;
mod rewrite;
mod store;
mod submodules;
mod tree;

pub use error::Error;
pub use remote::Remote;
pub use repository::Repository;
pub use request::{Request, Source};
pub use store::Store;
pub use tree::Tree;
