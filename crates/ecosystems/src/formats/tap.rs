//! The Test Anything Protocol.

use proofbox_judge::Outcome;
use proofbox_syntax::pattern;

use crate::reported::{Reported, failure_in, result};

/// `None` if the output is no TAP. A stream is finished only if it has as many results as its plans say.
pub(crate) fn read(output: &str) -> Option<Reported> {
    let mut reported = Reported::default();
    let (mut planned, mut counted, mut bailed, mut announced) = (None, 0, false, false);
    // The indent of each result so far. A subtest's results come before its own.
    let mut indents: Vec<usize> = Vec::new();
    let mut lines = output.lines().peekable();
    while let Some(line) = lines.next() {
        announced |= line.starts_with("TAP version ");
        bailed |= line.trim_start().starts_with("Bail out!");
        if let Some(plan) = pattern!(r"^1\.\.(\d+)\s*(#.*)?$").captures(line) {
            planned = Some(plan[1].parse::<usize>().ok()?.saturating_add(planned.unwrap_or(0)));
        }
        let Some(point) =
            pattern!(r"^((?:    )*)(not )?ok(?: +(\d+))?(?: +-)?(?: +(.*?))??(?:\s*#\s*((?i:skip|todo|time=)).*)?$")
                .captures(line)
        else {
            continue;
        };
        let excused = point.get(5).is_some_and(|directive| !directive.as_str().eq_ignore_ascii_case("time="));
        let outcome = match point.get(2) {
            _ if excused => Outcome::Skipped,
            Some(_) => Outcome::Failed,
            None => Outcome::Passed,
        };
        let name = point.get(4).or(point.get(3)).map_or("test", |name| name.as_str().trim());
        let indent = point[1].len();
        counted += usize::from(indent == 0);
        // node-tap runs each file as a test of that name.
        let file =
            (indent == 0 && pattern!(r"^[\w.-]+(/[\w.-]+)*\.[cm]?[jt]sx?$").is_match(name)).then(|| name.to_owned());
        for (inner, at) in reported.tests.iter_mut().zip(&mut indents).rev().take_while(|(_, at)| **at > indent) {
            inner.id = format!("{name} > {}", inner.id);
            inner.file.clone_from(&file);
            *at = indent;
        }
        let mut test = result(name, outcome);
        test.file = file;
        let mut said = String::new();
        let is_detail = |line: &&str| {
            line.starts_with(['#', ' ']) && !pattern!(r"^(    )*((not )?ok\b|1\.\.|# Subtest)").is_match(line)
        };
        while let Some(detail) = lines.next_if(is_detail) {
            said += &format!("{}\n", detail.trim());
        }
        test.failure = (outcome == Outcome::Failed).then(|| failure_in(&said, &said));
        reported.tests.push(test);
        indents.push(indent);
    }
    reported.finished = planned == Some(counted) && !bailed;
    (announced || planned.is_some() || counted > 0 && pattern!(r"(?m)^(not )?ok 1\b").is_match(output))
        .then_some(reported)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subtests_directives_and_the_plan() {
        let text = "# Subtest: a\n    ok 1 - x\n    not ok 2 - y\n      why: so\n    1..2\nnot ok 1 - a # time=3ms\nok 2 b # SKIP later\n";
        let reported = read(&format!("{text}1..2\n")).unwrap();
        let outcomes: Vec<_> = reported.tests.iter().map(|test| (test.id.as_str(), test.outcome)).collect();
        assert_eq!(
            outcomes,
            [("a > x", Outcome::Passed), ("a > y", Outcome::Failed), ("a", Outcome::Failed), ("b", Outcome::Skipped)]
        );
        assert_eq!(reported.tests[1].failure.as_ref().unwrap().message, "why: so");
        assert!(
            reported.finished && !read(text).unwrap().finished && !read(&format!("1..3\n{text}")).unwrap().finished
        );
        assert!(read("ok then\nall done").is_none());
    }

    #[test]
    fn a_test_that_is_named_like_a_file_gives_its_subtests_that_file() {
        let tests =
            read("    ok 1 - x\nok 1 - test/a.test.js\n    ok 1 - b.js\nok 2 - runs b.js\n1..2\n").unwrap().tests;
        let files: Vec<_> = tests.iter().map(|test| test.file.as_deref()).collect();
        assert_eq!(files, [Some("test/a.test.js"), Some("test/a.test.js"), None, None]);
    }
}
