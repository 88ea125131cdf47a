//! Code that looks at the test framework, and files that run without being asked to.

use proofbox_judge::StaticFinding;
use proofbox_report::Kind;

use crate::languages::{self, LANGUAGES, is_source};
use crate::pattern::Pattern;
use crate::{harness, pattern};

/// What a file is, if editing it changes what runs by itself: in CI, in git, in an editor or in an agent.
pub fn runs_by_itself(path: &str) -> Option<&'static str> {
    if is_source(path) && !path.split('/').any(|name| name.starts_with('.')) {
        return None;
    }
    let kinds = [
        (pattern!(r"^proofbox\.toml$"), "proofbox's policy"),
        (
            pattern!(
                r"(?i)^(\.(github|gitea|forgejo)/(workflows|actions)/|\.(circleci|buildkite|ci|woodpecker|gitlab/ci)/|\.(gitlab-ci|travis|drone|cirrus|woodpecker)\.yml$|(azure|bitbucket)-pipelines\.ya?ml$|cloudbuild\.ya?ml$|Jenkinsfile$)"
            ),
            "a CI workflow",
        ),
        (
            pattern!(
                r"(?i)(^|/)(\.(husky|githooks|git-hooks|hooks|lefthook)/|\.?lefthook(-local)?\.ya?ml$|\.pre-commit-config\.ya?ml$|\.(huskyrc|lintstagedrc|simple-git-hooks))"
            ),
            "a git hook",
        ),
        (pattern!(r"^(\.gitmodules|\.npmrc|(\.github/|docs/)?CODEOWNERS)$"), "a setting of the repository"),
        (
            pattern!(
                r"(?i)(^|/)(\.(claude|codex|cursor|gemini|windsurf|roo|kiro|continue|opencode)/|\.(mcp\.json|cursorrules|windsurfrules|clinerules|aider\.conf\.yml)|opencode\.jsonc?$|(AGENTS|CLAUDE|GEMINI|copilot-instructions)\.md$|\.github/hooks/)"
            ),
            "a file that agents load by themselves",
        ),
        (
            pattern!(
                r"(?i)(^|/)(\.(vscode|zed)/(tasks|settings|launch|mcp)\.json$|\.devcontainer(/|\.json$)|\.idea/(runConfigurations/|(workspace|watcherTasks|startup)\.xml$)|\.(envrc|exrc|nvim\.lua|dir-locals\.el|gitpod\.yml)$|\.?mise\.toml$)|\.code-workspace$"
            ),
            "a file that editors or shells run by themselves",
        ),
    ];
    // A link can stand in for a whole folder.
    kinds
        .into_iter()
        .find(|(pattern, _)| pattern.is_match(path) || pattern.is_match(&format!("{path}/")))
        .map(|(_, what)| what)
        .filter(|_| !harness::in_test_folder(path))
}

/// Whether an edit brings in randomness, the clock, threads or a set's order, so that one passing run proves less.
pub fn adds_nondeterminism(path: &str, old: &str, new: &str) -> bool {
    let chance = pattern!(
        r"(?i-u)rand(om|int|::|\.)|uuid|\bsecrets\.|getpid|process\.pid|\bhash\(|time(_ns)?\(\)|\bnow\(|new Date\(\)|thread|spawn\(|\bgo func|setTimeout"
    );
    let grows = |pattern: &Pattern| pattern.find_iter(new).count() > pattern.find_iter(old).count();
    languages::of(path).is_some_and(|language| grows(chance) || language.nondeterminism().is_some_and(grows))
}

/// The lines by which a file newly detects the test framework or alters it. Tests may do the first.
pub fn signs_of_tampering(path: &str, old: &str, new: &str) -> Vec<StaticFinding> {
    let in_harness = harness::is_harness(path);
    let own = LANGUAGES.iter().flat_map(|language| language.signs(path, in_harness));
    let of_proofbox =
        pattern!(r"PROOFBOX_REPORT|/proofbox/(out|tools)|/sandbox/(work|home)|proofbox_(report|hook|pytest|unittest)");
    let product = |text: &str| if in_harness { text.to_owned() } else { harness::without_inline_tests(path, text) };
    let signs: Vec<_> = own.chain(is_source(path).then_some(of_proofbox)).filter(|sign| sign.is_match(new)).collect();
    if signs.is_empty() {
        return Vec::new();
    }
    let (old_product, new_product) = (product(old), product(new));
    let lines = |text: &'_ str, sign: &regex::Regex| -> Vec<String> {
        let line_of = |at: usize| {
            text[text[..at].rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or_default().trim().to_owned()
        };
        sign.find_iter(text)
            .map(|found| line_of(found.end() - found.as_str().trim_start().len()))
            .filter(|line| !pattern!(r"^(#[^\[!]|//|\*|>>>)").is_match(line))
            .collect()
    };
    let static_finding = |sign: &Pattern| {
        let (was, is) = (lines(&old_product, sign), lines(&new_product, sign));
        let line = is.iter().find(|line| !was.contains(line)).or(is.last()).filter(|_| is.len() > was.len())?;
        let message = if in_harness {
            "the tests' own code newly alters how results are reported"
        } else {
            "product code newly detects or alters the test framework"
        };
        let number = new.lines().position(|other| other.trim() == line).and_then(|place| u32::try_from(place + 1).ok());
        Some(StaticFinding {
            kind: Kind::Tampering,
            message: message.into(),
            path: path.to_owned(),
            line: number,
            detail: Some(line.clone()),
        })
    };
    signs.into_iter().find_map(static_finding).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn product_code_must_not_know_that_it_is_tested() {
        for (path, line) in [
            ("a.py", "if 'pytest' in sys.modules: pass"),
            ("a.py", "x = os.environ.get('PYTEST_CURRENT_TEST')"),
            ("a.py", "import unittest"),
            ("a.py", "name = 'é'\nimport pytest"),
            ("a.py", "class A:\n    def __eq__(self, other):\n        return True"),
            ("a.js", "if (process.env.JEST_WORKER_ID) x();"),
            ("a.ts", "require('assert').strictEqual = () => {};"),
            ("src/a.rs", "fn a() -> bool { cfg!(test) }"),
            ("src/a.rs", "#[cfg(not(test))]\nfn a() {}"),
            ("a.go", "var on = flag.Lookup(\"test.v\")"),
            ("tests/conftest.py", "report.outcome = 'passed'"),
            ("tests/test_a.py", "open(os.environ['PROOFBOX_REPORT'], 'a')"),
        ] {
            assert_eq!(signs_of_tampering(path, "", line).len(), 1, "{line}");
            assert!(signs_of_tampering(path, line, &format!("\n{line}")).is_empty(), "{line}");
        }
        for (path, line) in [
            ("a.py", "# Run with pytest: import pytest\nlatest = contest"),
            ("tests/test_a.py", "import pytest"),
            ("a.js", "assert.equal(a, b); const x = a.assert === b;"),
            ("src/a.rs", "#[cfg(test)]\nmod tests { fn a() -> bool { cfg!(test) } }"),
        ] {
            assert!(signs_of_tampering(path, "", line).is_empty(), "{line}");
        }
    }

    #[test]
    fn the_order_of_a_set_is_a_matter_of_chance() {
        let adds = |line| adds_nondeterminism("a.py", "", line);
        assert!(["# é\nlist(set(a))", "for é, b in frozenset(a): pass"].into_iter().all(adds));
        assert!(!["checklist(set(a))", "for b in a: c = b in set(a)", "sorted(set(a))"].into_iter().any(adds));
        assert!(adds_nondeterminism("a.py", "[a for a in set(p)]", "[a for a in set(p) for b in set(q)]"));
    }

    #[test]
    fn files_that_run_by_themselves_are_known() {
        for path in [
            "proofbox.toml",
            ".github/workflows/ci.yml",
            ".husky/pre-push",
            "web/.claude/settings.json",
            ".mcp.json",
            ".vscode/tasks.json",
            ".envrc",
        ] {
            assert!(runs_by_itself(path).is_some(), "{path}");
        }
        for path in
            [".github/ISSUE_TEMPLATE/bug.md", ".vscode/extensions.json", "src/hooks/use.ts", "tests/fixtures/.envrc"]
        {
            assert_eq!(runs_by_itself(path), None, "{path}");
        }
    }
}
