//! Maven's and Gradle's tests. Their wrappers join the JUnit files of a run into one report.

use std::collections::BTreeSet;

use proofbox_judge::TestResult;
use proofbox_syntax::path::split;
use proofbox_syntax::{Language, languages, pattern};

use crate::formats::junit;
use crate::project::Project;
use crate::reported::Reported;
use crate::traits::runner::{Report, SelectionFiles, TestRunner};

/// With the name of the build tool.
pub(super) struct JUnitFiles(pub &'static str);

/// The outermost class in a test's id.
fn class_of(id: &str) -> Option<&str> {
    Some(pattern!(r"^([\w.]+)(\$[\w$]*)?::").captures(id)?.get(1)?.as_str())
}

/// JUnit files name classes, and stack traces only the last part of a path.
fn locate(project: &Project<'_>, sources: &[&str], test: &mut TestResult) {
    let stem = class_of(&test.id).unwrap_or_default().replace('.', "/");
    let is_own =
        |path: &&&str| path.rsplit_once('.').is_some_and(|(own, _)| format!("/{own}").ends_with(&format!("/{stem}")));
    test.file = sources.iter().find(is_own).map(|path| (*path).to_owned());
    if let Some(failure) =
        test.failure.as_mut().filter(|failure| failure.path.as_ref().is_none_or(|path| !project.has(path)))
    {
        let is_in_test = failure.path.as_deref() == test.file.as_deref().map(|file| split(file).1);
        (failure.path, failure.line) = (test.file.clone(), failure.line.filter(|_| is_in_test));
    }
}

impl TestRunner for JUnitFiles {
    fn name(&self) -> &'static str {
        self.0
    }

    fn parse(&self, report: &Report<'_>) -> Reported {
        let text = report.text.strip_suffix("\nproofbox: finished\n");
        let files = text.unwrap_or(report.text).split("\nproofbox: junit\n").skip(1);
        let files: Vec<Reported> = files.map(|file| junit::read(file).unwrap_or_default()).collect();
        let finished = text.is_some() && files.iter().all(|file| file.finished);
        let mut tests: Vec<TestResult> = files.into_iter().flat_map(|file| file.tests).collect();
        let sources: Vec<&str> = report.project.paths().into_iter().filter(|path| languages::Java.owns(path)).collect();
        tests.iter_mut().for_each(|test| locate(&report.project, &sources, test));
        Reported { tests, finished, ..Reported::default() }
    }

    /// A test is selected with all of its class, because reports may give a method another name.
    fn select(&self, ids: &[&str], _dir: &str) -> SelectionFiles {
        let classes: BTreeSet<&str> = ids.iter().filter_map(|id| class_of(id)).collect();
        let name = if self.0 == "maven" { "maven-classes" } else { "gradle-classes" };
        Vec::from_iter((!classes.is_empty()).then(|| (name, Vec::from_iter(classes).join(","))))
    }

    fn can_select(&self, id: &str) -> bool {
        class_of(id).is_some()
    }
}
