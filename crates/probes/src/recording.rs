//! What one run of a probe observed and left.

use proofbox_judge::{Incident, StepFailure};

use crate::variants::SentRequest;

/// A file of evidence. Text in it is redacted.
pub struct Artifact {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// One run of a probe.
#[derive(Default)]
pub struct ProbeRecording {
    pub failure: Option<StepFailure>,
    /// Errors that occurred although no step checked for them.
    pub incidents: Vec<Incident>,
    /// What the probe read, as pairs of place and text. Base and change are compared on these, even without
    /// expectations.
    pub observations: Vec<(String, String)>,
    pub artifacts: Vec<Artifact>,
    /// Artifacts that were too large or too many.
    pub left_out: Vec<String>,
    /// The markers that instrumented scripts ran in the browser.
    pub markers: Vec<u32>,
    pub requests: Vec<SentRequest>,
}
