//! Edits to a build file after which passing tests prove less.

use proofbox_judge::StaticFinding;
use proofbox_report::Kind;
use proofbox_report::text::line_at;
use proofbox_syntax::path::split;
use proofbox_syntax::pattern;

pub(super) fn weakened(path: &str, old: &str, new: &str) -> Vec<StaticFinding> {
    let name = split(path).1;
    if !["pom.xml", "maven.config"].contains(&name) && !name.trim_end_matches(".kts").ends_with(".gradle") {
        return Vec::new();
    }
    let setting = pattern!(
        r"(?i)<(skip|skipTests|maven\.test\.skip|rerunFailingTestsCount|excludedGroups|exclude|enableAssertions)>[^<]*|-DskipTests|\b(exclude(Tags|TestsMatching)|enableAssertions|maxRetries|onlyIf|enabled\s*=\s*false).*"
    );
    let added = setting
        .find_iter(new)
        .filter(|found| new.matches(found.as_str()).count() > old.matches(found.as_str()).count());
    let finding = |found: regex::Match<'_>| StaticFinding {
        kind: Kind::TestChanged,
        message: "this setting may leave out, repeat or soften tests or other checks of the build".into(),
        path: path.into(),
        line: Some(line_at(new, found.start())),
        detail: Some(found.as_str().trim().into()),
    };
    added.take(1).map(finding).collect()
}
