//! What a report says about each probe.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ProbeReport {
    pub name: String,
    pub base: Tally,
    pub change: Tally,
    /// What the change shows otherwise, less what also differs between two runs of the base.
    pub differences: Vec<Difference>,
    pub pictures: Vec<Pair>,
    pub videos: Vec<Pair>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Tally {
    pub passed: u32,
    pub runs: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Difference {
    /// A step, or the browser's console or requests.
    pub of: String,
    /// Each starts with `-` for the base or `+` for the change.
    pub lines: Vec<String>,
}

/// The names of evidence that shows the same thing on both sides.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Pair {
    pub name: String,
    pub base: Option<String>,
    pub change: Option<String>,
    /// For pictures that differ: one that marks where, and how many pixels.
    pub difference: Option<String>,
    pub pixels: u64,
}
