//! Sandboxes that keep their files and processes between commands.
//!
//! A box's files are layers on the [`BoxStore`], and outlast everything. Its processes live in one sandbox, which a
//! *supervisor* holds: a helper that the first command starts, that later ones reach through a [`Client`], and that
//! leaves when the box is idle.

mod callers;
mod client;
mod forward;
mod store;
mod supervisor;
mod transfer;
mod wire;

pub use client::{Accepted, Client};
pub use forward::{Listener, relay};
pub use store::{BoxStore, Snapshot, Stored};
pub(crate) use supervisor::supervise;
pub use supervisor::{Launch, RequestHandler};
pub use transfer::{Run, get, put};
pub use wire::{Forward, Status};
