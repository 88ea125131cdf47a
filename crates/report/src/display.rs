//! Displays enums as they are spelled in JSON.

use std::fmt;

use crate::decision::Action;
use crate::finding::{Effect, Kind, Verdict};
use crate::isolation::SandboxMode;
use crate::lines::EvidenceLevel;
use crate::report::StageStatus;
use crate::review::Bearing;

macro_rules! display_as_in_json {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.pad(serde_json::to_value(self).map_err(|_| fmt::Error)?.as_str().ok_or(fmt::Error)?)
            }
        }
    )*};
}
display_as_in_json!(Action, Bearing, SandboxMode, Verdict, Effect, Kind, StageStatus, EvidenceLevel);
