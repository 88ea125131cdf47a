"""What is measured. Each ratio is to the thing named in `against`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Callable

import checks
import sandboxes
from applications import DJANGO, MONOREPO, TYPESCRIPT, WORKSPACE
from checks import PROOFBOX, against_policy, moved, warm
from merge_queue import ten_changes
from projects import PYTHON, RUST
from sandboxes import RIVALS, container, start
from timing import Ratio

BUBBLEWRAP, BARE, WITHOUT = "bubblewrap", "the project's own commands", "a full check without"
NO_CALLS, NO_LINES = "[calls]\ncompare = false\n", "[lines]\nignore = ['**']\n"


@dataclass
class Row:
    name: str
    title: str
    measure: Callable[[], Ratio | float]
    against: str = ""
    goal: float | None = None
    # It times proofbox although it has no goal, so its bar gets proofbox's colour.
    is_own: bool = False


ROWS = [
    Row("run", "proofbox run", partial(start, 101, PROOFBOX, "run", "--"), BUBBLEWRAP, 1.0),
    Row("syntax", "Refusing a syntax error", sandboxes.syntax, BUBBLEWRAP, 5),
    Row("codex", "Codex's sandbox", sandboxes.codex, BUBBLEWRAP),
    Row("podman", "Podman", partial(container, "PROOFBOX_TEST_PODMAN", "podman", "--url"), BUBBLEWRAP),
    Row("docker", "Docker", partial(container, "PROOFBOX_TEST_DOCKER", "docker", "--host"), BUBBLEWRAP),
    Row("srt", "sandbox-runtime", partial(start, 9, str(RIVALS / ".bin/srt")), BUBBLEWRAP),
    Row("python", "Full check, Python", partial(warm, PYTHON, 7), BARE, 0.8),
    Row("django", "Full check, Django", partial(warm, DJANGO, 3), BARE, 0.8),
    Row("long", "Full check, long suite", lambda: checks.long_suite()[0], BARE, 0.8),
    Row("typescript", "Full check, TypeScript", partial(warm, TYPESCRIPT, 3), BARE, 0.8),
    Row("workspace", "Full check, Rust workspace", partial(warm, WORKSPACE, 3), BARE, 1.1),
    Row("rust", "Full check, Rust crate", partial(warm, RUST, 5), BARE, 1.5),
    Row("split", "Split check, Python", partial(warm, PYTHON, 5, policy="split = true\n"), BARE, 0.5),
    Row("quick", "Quick check, Python", partial(warm, PYTHON, 5, "--quick"), BARE, 0.15),
    Row("testmon", "pytest-testmon", checks.testmon, BARE),
    Row("quick-typescript", "Quick check, TypeScript", partial(warm, TYPESCRIPT, 2, "--quick"), BARE, 0.15),
    Row("related", "vitest related", checks.vitest_related, BARE),
    Row("docs", "Documentation, two suites", partial(warm, MONOREPO, 2), BARE, 0.05),
    Row("one-suite", "One of two suites", checks.one_of_two_suites, "that suite's commands", 1.0),
    Row("new-test", "With a new test, Python", checks.with_new_test, BARE, is_own=True),
    Row("regression", "With a regression, Python", checks.with_regression, BARE, is_own=True),
    Row("failure", "First failure, long suite", lambda: checks.long_suite()[1], BARE, 0.3),
    Row("moved-python", "Base moved, Python", partial(moved, PYTHON, 5), BARE, 1.6),
    Row("moved-typescript", "Base moved, TypeScript", partial(moved, TYPESCRIPT, 2), BARE, 1.6),
    Row("moved-workspace", "Base moved, Rust workspace", partial(moved, WORKSPACE, 3), BARE, 1.6),
    Row("worktree", "Fresh worktree, Python", partial(checks.worktree, PYTHON), BARE),
    Row("lines-python", "Measuring lines, Python", partial(against_policy, PYTHON, NO_LINES, NO_CALLS), WITHOUT, 1.05),
    Row("lines-rust", "Measuring lines, Rust", partial(against_policy, RUST, NO_LINES, NO_CALLS), WITHOUT, 1.05),
    Row("calls-python", "Comparing calls, Python", partial(against_policy, PYTHON, NO_CALLS), WITHOUT),
    Row("calls-rust", "Comparing calls, Rust", partial(against_policy, RUST, NO_CALLS), WITHOUT),
    Row("failures", "20,000 failing tests", checks.many_failures, "the same, passing"),
    Row("queue", "Landing ten changes, Python", partial(ten_changes, PROOFBOX), "ten checks in a row", 0.7),
    Row("files", "A check in 50,000 files", checks.many_files, "the same in 5,000", 1.5),
    Row("fork", "Forking a box with 1 GB", sandboxes.fork, "an empty one", 1.5),
    Row("resident", "Memory of proofbox run", sandboxes.resident, goal=10),
    Row("flood", "Memory of a check with 1 GB of output", sandboxes.flood, goal=100),
]
