//! Whether a suite was set up with the change's dependencies and code.

use proofbox_report::text::some_of;
use proofbox_report::{Effect, Finding, Kind};

use crate::facts::problems::InfrastructureError;
use crate::facts::suite::{Setup, SuiteFacts};
use crate::findings::assessment::{Assessment, error_finding, in_suite, unless_untouched};

pub(crate) fn judge(suite: &SuiteFacts, assessment: &mut Assessment) {
    if let Some(error) = &suite.build.error {
        let error = InfrastructureError { message: in_suite(suite, &error.message), ..error.clone() };
        assessment.add(error_finding(&error, unless_untouched(suite, Effect::Inconclusive)));
    }
    match &suite.build.setup {
        Setup::Current => {}
        Setup::Broken(run) => {
            let message = in_suite(suite, format!("setup works on the base, but {} on the change", run.ending()));
            assessment.add(Finding::new(Kind::Compile, Effect::Fail, message).detail(&run.tail));
        }
        Setup::NoSuchPackage { name, run } => {
            let message = in_suite(suite, format!("the change depends on {name}, which the registry does not have"));
            assessment.add(Finding::new(Kind::Dependency, Effect::Fail, message).detail(&run.tail));
        }
        Setup::Unfetched { why, detail } => {
            let message = in_suite(suite, format!("the tests ran with the base's dependencies, because {why}"));
            let finding = Finding::new(Kind::Dependency, Effect::Review, message).detail(detail);
            assessment.add(
                finding
                    .remedy("land the change of dependencies by itself first; setup then installs it like any other"),
            );
        }
        Setup::Stale { inputs } => {
            let message =
                format!("setup read {}, and cannot be repeated on the change without network", some_of(inputs));
            let finding = Finding::new(Kind::StaleSetup, Effect::Review, in_suite(suite, message));
            assessment.add(finding.remedy("in proofbox.toml, keep downloads in `setup` and move the rest to `build`"));
        }
    }
    let copies = suite.change.iter().take(1).flat_map(|run| &run.stale_copies);
    for (path, copy) in copies.filter(|(path, _)| suite.changed.contains(path)) {
        let message = in_suite(suite, format!("the tests loaded {copy}, a copy of this file from before the change"));
        let finding = Finding::new(Kind::StaleSetup, Effect::Inconclusive, message).at(Some(path.clone()), None);
        assessment.add(finding.remedy("install the project as editable in `setup`, or install it in `build`"));
    }
}
