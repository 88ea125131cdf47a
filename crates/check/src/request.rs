//! What a check is asked to do.

use proofbox_boxes::Boxes;
use proofbox_git::{Request, Source};
use proofbox_report::{Change, Report};
use proofbox_store::{Error, Progress, Store};
use proofbox_workspace::SandboxChoice;
use serde::{Deserialize, Serialize};

#[derive(Debug)]
pub struct CheckRequest {
    pub change: Request,
    /// The name and the text of a policy to use in place of the base's.
    pub config: Option<(String, String)>,
    /// Tests that must have failed on the base, and must pass now.
    pub must_fix: Vec<String>,
    /// Run only the tests that the change can reach. Such a check has no token.
    pub quick: bool,
    pub choice: SandboxChoice,
    /// For a past commit: the day from which releases of packages are ignored.
    pub packages_as_of: Option<String>,
}

impl CheckRequest {
    pub fn of(change: Request) -> Self {
        Self {
            change,
            config: None,
            must_fix: Vec::new(),
            quick: false,
            choice: SandboxChoice::default(),
            packages_as_of: None,
        }
    }

    /// A request for a change that is already resolved.
    pub fn recorded(change: Change, choice: SandboxChoice) -> Self {
        Self { choice, ..Self::of(Request { source: Source::Recorded(change), base: None, message: None }) }
    }

    /// A request to check the change of `first` again, in full and with the same settings.
    pub fn like(store: &Store, first: &Report, choice: &SandboxChoice) -> Result<Self, Error> {
        let recorded: Option<RecordedPolicy> =
            store.evidence.named(&first.evidence, "policy")?.and_then(|json| serde_json::from_slice(&json).ok());
        let was = recorded.as_ref().map(|policy| policy.choice.clone()).unwrap_or_default();
        let packages_as_of = recorded.as_ref().and_then(|policy| policy.packages_as_of.clone());
        let config = recorded
            .filter(|policy| policy.from_flag)
            .and_then(|policy| Some(("the recorded policy".into(), policy.text?)));
        let must_fix = first.must_fix.clone();
        Ok(Self {
            config,
            must_fix,
            packages_as_of,
            ..Self::recorded(first.change(), choice.for_repeat(was, &store.operator)?)
        })
    }

    /// Points this request at a box's current change, and uses the box's mode unless the request names one. The check
    /// uses nothing else of the box.
    pub fn for_box(mut self, store: &Store, name: &str, progress: &dyn Progress) -> Result<Self, Error> {
        let (change, choice) = Boxes::of(store).change(name, progress)?;
        if store.is_empty(&change)? {
            progress.warn(&format!(
                "no file has changed in {name}; if the work is on another branch there, switch to that"
            ));
        }
        (self.change.source, self.choice) =
            (Source::Recorded(change), self.choice.for_repeat(choice, &store.operator)?);
        Ok(self)
    }

    pub fn validate(&self) -> Result<(), Error> {
        if self.must_fix.iter().any(|name| name.trim().is_empty()) {
            return Err(Error::Input("the name of a test to fix is empty; name it as a report does".into()));
        }
        Ok(())
    }
}

/// The evidence named `policy`: the policy's text, and the suites that resulted from it.
#[derive(Serialize, Deserialize)]
pub(crate) struct RecordedPolicy {
    pub version: u32,
    pub from_flag: bool,
    pub text: Option<String>,
    pub suites: serde_json::Value,
    #[serde(default, skip_serializing_if = "SandboxChoice::is_native")]
    pub choice: SandboxChoice,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub packages_as_of: Option<String>,
}
