//! Sandboxes that keep their files and processes between commands.
//!
//! A box's files are persistent layers in the [`BoxStore`]. Its processes live in one sandbox, owned by a *supervisor*:
//! a helper process that the first command starts, that later commands reach through a [`Client`], and that exits when
//! the box is idle.

mod callers;
mod client;
mod forward;
pub(crate) mod launch;
mod store;
mod supervisor;
mod transfer;
mod wire;

pub use client::{Accepted, Client};
pub use forward::{Listener, relay};
pub use launch::Launch;
pub use store::{BoxStore, Snapshot, Stored};
pub use supervisor::RequestHandler;
pub(crate) use supervisor::supervise;
pub use transfer::{Run, get, put};
pub use wire::{Forward, Status};
