//! PHPUnit, which reports through the `phpunit` wrapper.

use std::collections::BTreeSet;

use proofbox_syntax::pattern;

use crate::formats::junit;
use crate::reported::Reported;
use crate::traits::runner::{Report, SelectionFiles, TestRunner};

pub(super) struct PhpUnit;

impl TestRunner for PhpUnit {
    fn name(&self) -> &'static str {
        "phpunit"
    }

    /// PHPUnit writes its report at the end, so a run that stops early leaves an empty one.
    fn parse(&self, report: &Report<'_>) -> Reported {
        junit::read(report.text).unwrap_or_default()
    }

    /// A test is selected with all of its data sets. An id has dots where a class has backslashes.
    fn select(&self, ids: &[&str], _dir: &str) -> SelectionFiles {
        let methods: BTreeSet<&str> =
            ids.iter().filter_map(|id| Some(pattern!(r"^[\w.]+::\w+").find(id)?.as_str())).collect();
        let filter = format!(r"/^({})\b/", Vec::from_iter(methods).join("|"));
        Vec::from_iter((!ids.is_empty()).then_some(("phpunit-filter", filter)))
    }

    fn can_shuffle(&self) -> bool {
        true
    }
}
