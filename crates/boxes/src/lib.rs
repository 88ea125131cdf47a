//! Persistent sandboxes: named boxes on a base's cached layers, temporary boxes, and recorded runs.

mod change;
mod commands;
mod config;
mod diff;
mod drive;
mod handle;
mod lifecycle;
mod look;
mod prepare;
mod runs;
mod temp_box;

pub use commands::WRITE_FILE;
pub use config::{BoxCommand, BoxSettings, Start};
pub use drive::Drive;
pub use handle::{Boxes, objects_in_use};
pub use lifecycle::BoxInfo;
pub use look::BoxEntry;
pub use runs::run::{Finished, Prepared, RunRequest};
pub use temp_box::TempBox;
