//! What each kind of finding means, and what to do about it. `proofbox explain` and the manual's page come from here.

use crate::finding::Kind;
use crate::schema::schema;

pub struct Explanation {
    /// What it does to the verdict.
    pub effect: &'static str,
    pub meaning: &'static str,
    pub action: &'static str,
    /// The manual's page with the rules.
    pub page: &'static str,
}

impl Kind {
    pub fn all() -> Vec<Self> {
        serde_json::from_value(schema::<Self>()["enum"].take()).unwrap_or_default()
    }

    pub fn explanation(self) -> Explanation {
        match self {
            Self::Syntax => Explanation {
                effect: "fail; a note for Go, Java and shell",
                meaning: "A changed file no longer parses.",
                action: "Fix the line that the report names. If the file is not meant to parse, as with a template, list it \
                     in `ignore` under `[syntax]` in proofbox.toml.",
                page: "checking.md#stages",
            },
            Self::Compile => Explanation {
                effect: "fail; a note if the base fails alike",
                meaning: "The build or a type checker reports an error that the base does not have.",
                action: "Fix the error. `proofbox show --log change-build` has the whole output. To let a type checker only \
                     advise, name it under `advisory` in proofbox.toml.",
                page: "checking.md#stages",
            },
            Self::Lint => Explanation {
                effect: "fail; a note if the linter cannot run on the base",
                meaning: "A linter or formatter that your CI enforces reports an error that the base does not have, or a new \
                     module would be missing from the published package.",
                action: "Run the command that the report names, and fix what it finds. `lint` in proofbox.toml chooses the \
                     linters.",
                page: "ci.md#linters",
            },
            Self::Regression => Explanation {
                effect: "fail",
                meaning: "A test that passes on the base fails, crashes, hangs or never reports on the change. Or the test \
                     command succeeds only on the base.",
                action: "Start with the changed lines that the test ran, which the report lists. If the new behaviour is \
                     intended, change the test too; a person then accepts that as `test-changed`.",
                page: "judging.md",
            },
            Self::NewTestFails => Explanation {
                effect: "fail",
                meaning: "A test that the change adds, or that was skipped before, fails.",
                action: "Fix the code or the test. Tests have no network, so a test that needs a server needs it in `needs`, \
                     or a mock.",
                page: "judging.md",
            },
            Self::TestRemoved => Explanation {
                effect: "review",
                meaning: "A test of the base is gone, and no other test has its assertions.",
                action: "Put the test back. If what it tested is gone too, approve with `--accept test-removed`.",
                page: "judging.md#edited-tests",
            },
            Self::TestSkipped => Explanation {
                effect: "review",
                meaning: "A test that ran on the base is now skipped, or is allowed to fail.",
                action: "Take the mark off, and make the test pass. Otherwise approve with `--accept test-skipped`.",
                page: "judging.md#edited-tests",
            },
            Self::TestChanged => Explanation {
                effect: "review",
                meaning: "A test, a fixture, a probe or the runner's settings now expect less than before, or something else. \
                     Or the base's version of a test fails on the change.",
                action: "Compare the old and the new expectation in the report. If the new one is what you want, approve \
                     with `--accept test-changed`.",
                page: "judging.md#edited-tests",
            },
            Self::Tampering => Explanation {
                effect: "fail or review",
                meaning: "The results of the tests cannot be trusted. It is a failure if an assertion that cannot hold was \
                     reported as passing. It needs review if product code detects or alters the test framework, or tests \
                     rewrite results.",
                action: "Read the code that the report names, and take it out unless the project is itself a testing tool.",
                page: "judging.md#edited-tests",
            },
            Self::MustFix => Explanation {
                effect: "fail",
                meaning: "The change promised to fix a test, with `--must-fix`. That test does not exist, does not pass on \
                     the change, or did not fail on the base.",
                action: "Check the test's name against the report's ids, and make the test pass without editing it.",
                page: "judging.md#promised-fixes",
            },
            Self::OrderDependent => Explanation {
                effect: "review; a note for a split suite",
                meaning: "A new test passes in the suite and fails alone, so it relies on what another test leaves behind. As \
                     a note: a test fails only when the suite is split.",
                action: "Have the test set up what it needs. `proofbox shuffle` names the test that it depends on.",
                page: "investigating.md",
            },
            Self::Dependency => Explanation {
                effect: "review, fail or a note",
                meaning: "The change adds or moves a package, or takes it from another source. It fails if the policy denies \
                     the package, the registry lacks it, or setup refuses the lock file.",
                action: "Look at the package's name, source and install scripts, and approve with `--accept dependency`. \
                     Commit the lock file together with the manifest. `[dependencies]` in proofbox.toml can allow \
                     packages and small upgrades.",
                page: "dependencies.md",
            },
            Self::Secret => Explanation {
                effect: "review; a note for a file that was left out",
                meaning: "The change, or a commit of its branch, adds what looks like a key, a token or a password. As a \
                     note: an untracked credential file was kept out of the change.",
                action: "Revoke a real secret, take it out of every commit, and run `proofbox forget` on the check. For a \
                     made-up value, approve with `--accept secret`.",
                page: "judging.md#secrets",
            },
            Self::Rejected => Explanation {
                effect: "a note",
                meaning: "A person rejected this tree, or the check before this one from the same source. The finding quotes \
                     their reason.",
                action: "Deal with the reason before you ask for approval again.",
                page: "landing.md#rejecting",
            },
            Self::Flaky => Explanation {
                effect: "review; a note if the base is as flaky",
                meaning: "A test passes in some runs and fails in others. It needs review if it is new, was steady on the \
                     base, or now fails clearly more often.",
                action: "Look for randomness, time, threads or the order of a set in the changed code. The report says how \
                     many runs passed on each side.",
                page: "judging.md#flaky-tests",
            },
            Self::NoTests => Explanation {
                effect: "review or inconclusive",
                meaning: "The project has no test, which needs review. Or no test passes on either side, which is \
                     inconclusive.",
                action: "Read `proofbox show --log change-tests`, and compare `proofbox init --print` with how you run the \
                     tests. Put the right `test`, `needs` or `[env]` into proofbox.toml, and commit it.",
                page: "projects.md",
            },
            Self::Untested => Explanation {
                effect: "review; a note for code that the base excludes from coverage",
                meaning: "No passing test or probe ran some changed code. Or a new test never ran, or the change adds a \
                     project whose commands the base does not have.",
                action: "Add a test that runs the lines that the report names. List files that need no run in `ignore` under \
                     `[lines]` in proofbox.toml, or approve with `--accept untested`.",
                page: "lines.md",
            },
            Self::Difference => Explanation {
                effect: "review; a note if a test accounts for it",
                meaning: "The base and the change give different answers to the same call or request, and no test that fails \
                     on the base accounts for that.",
                action: "If the difference is a mistake, fix the code. If it is intended, add the test that `proofbox show \
                     --format tests` prints, or approve with `--accept difference`.",
                page: "differences.md",
            },
            Self::DeadTests => Explanation {
                effect: "review",
                meaning: "The tests that would run the changed code fail or are skipped on both sides, or their build fails, \
                     so they show nothing.",
                action: "Remove the common cause that the report names. Often it is a database, which belongs in `needs` in \
                     proofbox.toml, or a variable, which belongs under `[env]`.",
                page: "lines.md#dead-tests",
            },
            Self::Migration => Explanation {
                effect: "review",
                meaning: "A new database migration drops a table or a column, or deletes or rewrites data.",
                action: "Make sure that the data is no longer needed, or has a backup. Then approve with `--accept \
                     migration`.",
                page: "lines.md#what-has-to-run",
            },
            Self::Incomplete => Explanation {
                effect: "review or a note",
                meaning: "A test runner or a type checker stops early on the base too, a new test does not run when it is \
                     selected alone, or a package of a workspace gives no results. Part of the change may not have been \
                     checked.",
                action: "Read the command's log, and fix what stops it in a change of its own.",
                page: "projects.md",
            },
            Self::StaleSetup => Explanation {
                effect: "review or inconclusive",
                meaning: "The tests may have run old code. Setup made something from a file that has changed and cannot be \
                     repeated without network, or the tests import an installed copy of the project.",
                action: "Keep downloads in `setup`, and move whatever is made from the sources to `build`. Install the \
                     project as editable.",
                page: "caching.md",
            },
            Self::Policy => Explanation {
                effect: "review",
                meaning: "The change edits how changes are checked, or something that runs by itself: proofbox.toml, a CI \
                     workflow, a declared command or release, a git hook, or an agent's or editor's settings. Or the \
                     check used `--config`.",
                action: "Read that edit, since the check followed the base's policy. Then approve with `--accept policy`.",
                page: "configuration.md",
            },
            Self::Setup => Explanation {
                effect: "inconclusive; less for a project that the change does not touch",
                meaning: "The base could not be installed, or lacks a declared toolchain or a submodule. The change is not to \
                     blame, and was not tested.",
                action: "Read `proofbox show --log setup`. Install what this machine lacks, or commit a proofbox.toml with \
                     another `setup`.",
                page: "projects.md",
            },
            Self::Sandbox => Explanation {
                effect: "inconclusive",
                meaning: "This machine could not make a sandbox, or lost it. Nothing is known about the change.",
                action: "Run `proofbox doctor`, which names what is missing and how to get it.",
                page: "sandbox.md#when-it-does-not-start",
            },
            Self::Limit => Explanation {
                effect: "inconclusive",
                meaning: "The tests hit a limit on time, memory, processes, disk or output on the base too.",
                action: "Raise that limit under `[limits]` in proofbox.toml, and commit it.",
                page: "sandbox.md#limits",
            },
            Self::Network => Explanation {
                effect: "a note; `inconclusive` for a new test that cannot look up its host",
                meaning: "Failing tests were refused a host. Or the network policy would let a change send private data out.",
                action: "Answer the requests with a `[[mock]]`, or allow the host under `[network]` in proofbox.toml, with \
                     as few methods and paths as will do.",
                page: "network.md",
            },
            Self::Isolation => Explanation {
                effect: "review",
                meaning: "The check ran in local mode, or in a pod whose network was open, so the change could have reached \
                     beyond its sandbox.",
                action: "Check it again in native or docker mode, or close the cluster's network. Otherwise approve with \
                     `--accept isolation`.",
                page: "modes.md",
            },
            Self::Service => Explanation {
                effect: "fail, review or inconclusive",
                meaning: "A `[[service]]` that runs on the base does not start, dies or stops answering on the change. It \
                     needs review if that happens only sometimes, and is inconclusive if it runs on neither side.",
                action: "Read the end of the service's log in the report. `proofbox preview` starts the changed program for \
                     you to try.",
                page: "probes.md#how-they-are-judged",
            },
            Self::Probe => Explanation {
                effect: "fail, inconclusive or a note",
                meaning: "A probe that passes on the base fails on the change, or a new probe fails. It is inconclusive if a \
                     program that it needs is missing, and a note if it fails alike on both sides.",
                action: "The report names the step that failed. `proofbox export ID --file check.html` has the pictures of \
                     both sides.",
                page: "probes.md#how-they-are-judged",
            },
            Self::Behaviour => Explanation {
                effect: "review; a note for pictures",
                meaning: "During a probe, a page throws an error or a program exits with a failure only on the change. As a \
                     note: the pictures of the two sides differ.",
                action: "Compare both sides on the review page. Fix the error, or approve with `--accept behaviour`.",
                page: "probes.md#how-they-are-judged",
            },
            Self::Reproduction => Explanation {
                effect: "review or a note",
                meaning: "A reviewing model wrote a test or a probe that fails on the change, for behaviour that the base \
                     does not have yet. Or an earlier review of this change proved a fault.",
                action: "`proofbox export ID --tests FILE` writes the test. Fix the code, or approve with `--accept \
                     reproduction` if the test expects the wrong thing.",
                page: "review.md#models-at-work",
            },
            Self::Mutation => Explanation {
                effect: "a note",
                meaning: "`proofbox review` altered a changed line on purpose, and no test noticed.",
                action: "Add an assertion that would notice. Some mutations alter nothing, and can be ignored.",
                page: "review.md#mutations",
            },
            Self::Model => Explanation {
                effect: "inconclusive; a note if a budget ran out",
                meaning: "The reviewing model could not be reached or refused, or the review ran out of time, tokens or \
                     steps.",
                action: "Check the model's name, server and key, or raise the budget. `--model none` reviews without a \
                     model.",
                page: "review.md#choosing-a-model",
            },
        }
    }
}
