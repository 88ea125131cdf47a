"""Checks, against the projects' own commands and against other checks."""

from __future__ import annotations

import itertools
import os
import signal
import subprocess
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Callable

from applications import LONG_SUITE, MONOREPO, TYPESCRIPT
from projects import PYTHON, SMALL, Project, commit
from timing import Pair, Ratio, Work, in_pairs, ratio_of, run, seconds

PROOFBOX = os.environ["PROOFBOX"]
# A number for each edit, so that no check and no compiler has seen it.
MARKS = itertools.count(1)
MANY_TESTS = """\
import unittest

import price

TESTS = {f"test_{n}": lambda self: self.assertEqual(price.half(10), 5) for n in range(20000)}
Many = type("Many", (unittest.TestCase,), TESTS)
"""
NEW_TEST = """\
from boltons.strutils import asciify


def test_plain_text():
    assert asciify("plain") == b"plain"
"""


def check(root: Path, *flags: str, status: int = 0) -> Work:
    return partial(run, root, PROOFBOX, "check", "change", "--json", *flags, status=status)


@lru_cache(maxsize=None)
def gated(project: Project, policy: str) -> Path:
    """The repository that proofbox checks. Rows share it."""
    return project.repository({"proofbox.toml": policy} if policy else {})


@lru_cache(maxsize=None)
def bare(project: Project) -> Path:
    """A checkout that is set up, and has its own caches."""
    root = project.repository()
    run(root, "sh", "-c", project.setup)
    return root


def shell(root: Path, project: Project, command: str) -> Work:
    project.edit(root, next(MARKS))
    return partial(run, root, "sh", "-c", command)


def proposed(root: Path, project: Project, *flags: str) -> Work:
    project.propose(root, next(MARKS))
    return check(root, *flags)


def against_bare(project: Project, pairs: int, ours: Callable[[], Work]) -> Ratio:
    return in_pairs(pairs, lambda _: (ours(), shell(bare(project), project, project.test)))


def warm(project: Project, pairs: int, *flags: str, policy: str = "") -> Ratio:
    # The first quick check on a base learns what each test runs, as the first run of pytest-testmon does.
    root = project.repository() if flags else gated(project, policy)
    return against_bare(project, pairs, lambda: proposed(root, project, *flags))


def with_new_test() -> Ratio:
    root, test = gated(PYTHON, ""), {"tests/test_asciify.py": NEW_TEST}

    def ours() -> Work:
        PYTHON.propose(root, next(MARKS), test)
        return check(root)

    return against_bare(PYTHON, 5, ours)


def with_regression() -> Ratio:
    root = gated(PYTHON, "")

    def ours() -> Work:
        replace(PYTHON, statement="        text += '{}'\n").propose(root, next(MARKS))
        return check(root, status=1)

    return against_bare(PYTHON, 5, ours)


def against_policy(project: Project, policy: str, common: str = "") -> Ratio:
    """A full check, against the same check with a setting that switches something off."""
    with_it, without = gated(project, common), gated(project, common + policy)
    return in_pairs(5, lambda _: (proposed(with_it, project), proposed(without, project)))


def moved(project: Project, pairs: int) -> Ratio:
    """By a commit that was never checked, so that its tests must run too."""
    root = gated(project, "")

    def ours() -> Work:
        project.edit(root, next(MARKS))
        commit(root)
        return proposed(root, project)

    return against_bare(project, pairs, ours)


def testmon() -> Ratio:
    root = PYTHON.repository()
    run(root, "sh", "-c", f"{PYTHON.setup} pytest-testmon==2.1.3")
    return against_bare(PYTHON, 5, lambda: shell(root, PYTHON, f"{PYTHON.test} --testmon"))


def vitest_related() -> Ratio:
    related = f"npx vitest related --run {TYPESCRIPT.edited}"
    return against_bare(TYPESCRIPT, 2, lambda: shell(bare(TYPESCRIPT), TYPESCRIPT, related))


def one_of_two_suites() -> Ratio:
    web = replace(MONOREPO, edited=f"web/{TYPESCRIPT.edited}", anchor=TYPESCRIPT.anchor, statement=TYPESCRIPT.statement)
    own = f"cd web && {TYPESCRIPT.test}"
    return in_pairs(2, lambda _: (proposed(gated(MONOREPO, ""), web), shell(bare(MONOREPO), web, own)))


def until_first_failure(root: Path) -> None:
    command = [PROOFBOX, "check", "change"]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        is_shown = any("seems to break" in line or line.startswith("FAIL") for line in process.stdout or [])
        process.send_signal(signal.SIGKILL)
    if not is_shown:
        raise RuntimeError("the failing change did not fail")


@lru_cache(maxsize=None)
def long_suite() -> tuple[Ratio, Ratio]:
    """A passing change, and a failing one until the failure is shown. Both share the runs of the own commands."""
    root, passing, failing = gated(LONG_SUITE, ""), [], []
    proposed(root, LONG_SUITE)()
    for _ in range(2):
        own = seconds(shell(bare(LONG_SUITE), LONG_SUITE, LONG_SUITE.test))
        passing.append([seconds(proposed(root, LONG_SUITE)), own])
        replace(LONG_SUITE, statement="    cents += {}\n").propose(root, next(MARKS))
        failing.append([seconds(partial(until_first_failure, root)), own])
    return ratio_of(passing), ratio_of(failing)


def many_failures() -> Ratio:
    files = {"test_many.py": MANY_TESTS}
    failing, passing = SMALL.repository(files), SMALL.repository(files)

    def prepare(turn: int) -> Pair:
        replace(SMALL, statement="    cents += 2 * {}\n").propose(failing, 1 + turn)
        return check(failing, status=1), proposed(passing, SMALL)

    return in_pairs(3, prepare)


def worktree(project: Project) -> Ratio:
    root = gated(project, "")

    def ours() -> Work:
        mark = next(MARKS)
        project.propose(root, mark)
        made = f"git worktree add --detach ../{mark} change && cd ../{mark}"
        return partial(run, root, "sh", "-c", f"{made} && {project.setup} && {project.test}")

    return against_bare(project, 2, ours)


def many_files() -> Ratio:
    many, few = (SMALL.repository({f"data/{n // 100}/{n}": str(n) for n in range(count)}) for count in (50_000, 5_000))
    return in_pairs(9, lambda _: (proposed(many, SMALL), proposed(few, SMALL)))
