//! The lines of JSON that proofbox's own reporters write.

use proofbox_judge::{Grain, Load, Outcome, TestResult, Unit};
use serde::Deserialize;

use crate::reported::{Reported, failure_in, result, unfinished};
use crate::traits::runner::{Report, TestRunner};

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
enum Event {
    Begin {
        id: String,
        file: Option<String>,
    },
    Result {
        id: String,
        outcome: Outcome,
        unit: Option<Unit>,
        file: Option<String>,
        message: Option<String>,
        stack: Option<String>,
        path: Option<String>,
        line: Option<u32>,
        seconds: Option<f64>,
        unnumbered_id: Option<String>,
    },
    Divides {
        grain: Grain,
    },
    Loaded {
        file: String,
        load: Load,
    },
    Stale {
        own: String,
        copy: String,
    },
    CanaryPassed,
    End,
}

/// A runner whose reporter writes these events.
pub(crate) struct EventRunner {
    pub name: &'static str,
    pub report_kind: &'static str,
    /// The reporter can also select tests by their ids, and shuffle them.
    pub chooses_tests: bool,
}

impl TestRunner for EventRunner {
    fn name(&self) -> &'static str {
        self.name
    }

    fn report_kind(&self) -> &'static str {
        self.report_kind
    }

    fn parse(&self, report: &Report<'_>) -> Reported {
        read(report.text)
    }

    fn can_select(&self, _id: &str) -> bool {
        self.chooses_tests
    }

    fn can_shuffle(&self) -> bool {
        self.chooses_tests
    }
}

pub(crate) fn read(text: &str) -> Reported {
    let mut reported = Reported::default();
    let mut running: Vec<(String, Option<String>)> = Vec::new();
    let mut garbled = false;
    for line in text.lines() {
        // Half of a surrogate pair is valid in Python's and JavaScript's JSON, but not in Rust's strings.
        let event = serde_json::from_str(line).or_else(|_| serde_json::from_str(&line.replace("\\ud", "\\\\ud")));
        match event {
            Ok(Event::Begin { id, file }) => running.push((id, file)),
            Ok(Event::Result { id, outcome, unit, file, message, stack, path, line, seconds, unnumbered_id }) => {
                running.retain(|(begun, _)| *begun != id);
                let failure = message.map(|message| {
                    let mut failure = failure_in(&message, &stack.unwrap_or_default());
                    if failure.path.is_none() {
                        (failure.path, failure.line) = (path.or(file.clone()), line);
                    }
                    failure
                });
                reported.tests.push(TestResult {
                    unit: unit.unwrap_or(Unit::Test),
                    file,
                    failure,
                    micros: (seconds.unwrap_or_default() * 1e6) as u64,
                    unnumbered_id,
                    ..result(id, outcome)
                });
            }
            Ok(Event::Stale { own, copy }) => reported.stale_copies.push((own, copy)),
            Ok(Event::Divides { grain }) => reported.grain = grain,
            Ok(Event::Loaded { file, load }) => reported.loads.push((file, load)),
            Ok(Event::CanaryPassed) => reported.canary_passed = true,
            Ok(Event::End) => reported.finished = true,
            Err(_) => garbled = true,
        }
    }
    reported.finished &= !garbled;
    // In a run that finished, a test that only began was stopped by a hook, which is reported itself.
    if !reported.finished {
        reported.tests.extend(running.into_iter().map(|(id, file)| TestResult { file, ..unfinished(id) }));
    }
    reported
}
