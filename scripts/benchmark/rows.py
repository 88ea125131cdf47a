"""What is measured. Each ratio is to the thing named in `against`."""

from __future__ import annotations

import os
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable

from merge_queue import ten_changes
from projects import PYTHON, RUST, SMALL, Project, commit
from timing import Pair, Ratio, Work, in_pairs, peak_mebibytes, run

PROOFBOX = os.environ["PROOFBOX"]
RIVALS = Path(os.environ["RIVALS"])
BUBBLEWRAP, BARE, WITHOUT = "bubblewrap", "the bare test command", "a full check without"
NO_CALLS = "[calls]\ncompare = false\n"
NO_LINES, NO_BYTECODE = "[lines]\nignore = ['**']\n", "[env]\nPYTHONDONTWRITEBYTECODE = '1'\n"


@dataclass
class Row:
    name: str
    title: str
    measure: Callable[[], Ratio | float]
    against: str = ""
    goal: float | None = None


def bubblewrap(root: Path) -> Work:
    system = ("--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
    return partial(run, root, "bwrap", *system, "--overlay-src", str(root), "--tmp-overlay", str(root), "true")


def check(root: Path, *flags: str, status: int = 0) -> Work:
    return partial(run, root, PROOFBOX, "check", "change", "--json", *flags, status=status)


def start(pairs: int, *command: str) -> Ratio:
    root = SMALL.repository()
    return in_pairs(pairs, lambda _: (partial(run, root, *command, "true"), bubblewrap(root)))


def container(engine: str, *client: str) -> Ratio:
    image = "localhost/proofbox-busybox:1"
    # Podman's own defaults are above some machines' hard limits.
    limits = ("--ulimit=nofile=1024", "--ulimit=nproc=4096")
    return start(9, *client, os.environ[engine], "run", "--rm", "--network=none", *limits, image)


def codex() -> Ratio:
    """Its own binary, without the launcher in Node.js."""
    binary = next(path for path in RIVALS.glob("@openai/codex*/vendor/**/codex") if path.is_file())
    return start(15, "env", f"CODEX_HOME={tempfile.mkdtemp()}", str(binary), "sandbox", "--")


def syntax() -> Ratio:
    root = SMALL.repository()

    def prepare(turn: int) -> Pair:
        SMALL.propose(root, f"({turn}:")
        return check(root, status=1), bubblewrap(root)

    return in_pairs(31, prepare)


def against_bare(project: Project, ours: Callable[[Path, int], Work], policy: str = "", pairs: int = 9) -> Ratio:
    root, bare = project.repository({"proofbox.toml": policy} if policy else {}), project.repository()
    run(bare, "sh", "-c", project.setup)

    def prepare(turn: int) -> Pair:
        project.edit(bare, turn)
        return ours(root, turn), partial(run, bare, "sh", "-c", project.test)

    return in_pairs(pairs, prepare)


def warm(project: Project, *flags: str, policy: str = "") -> Ratio:
    def ours(root: Path, turn: int) -> Work:
        project.propose(root, turn)
        return check(root, *flags)

    return against_bare(project, ours, policy)


def against_policy(project: Project, policy: str, common: str = "") -> Ratio:
    """A full check, against the same check with a setting that switches something off."""
    roots = [project.repository({"proofbox.toml": text}) for text in (common, common + policy)]

    def prepare(turn: int) -> Pair:
        for root in roots:
            project.propose(root, turn)
        return check(roots[0]), check(roots[1])

    return in_pairs(9, prepare)


def moved(project: Project) -> Ratio:
    """By a commit that was never checked, so that its tests must run too."""

    def ours(root: Path, turn: int) -> Work:
        project.edit(root, 1000 + turn)
        commit(root)
        project.propose(root, turn)
        return check(root)

    return against_bare(project, ours)


def worktree(project: Project) -> Ratio:
    def ours(root: Path, turn: int) -> Work:
        project.propose(root, turn)
        made = f"git worktree add --detach ../{turn} change && cd ../{turn}"
        return partial(run, root, "sh", "-c", f"{made} && {project.setup} && {project.test}")

    return against_bare(project, ours, pairs=3)


def many_files() -> Ratio:
    roots = [SMALL.repository({f"data/{n // 100}/{n}": str(n) for n in range(count)}) for count in (50_000, 5_000)]

    def prepare(turn: int) -> Pair:
        for root in roots:
            SMALL.propose(root, turn)
        return check(roots[0]), check(roots[1])

    return in_pairs(15, prepare)


def fork() -> Ratio:
    setup = "mkdir ~/deps && head -c 1000000000 /dev/zero | split -b 100000 -a 5 - ~/deps/"
    roots = [SMALL.repository({"proofbox.toml": f"setup = '{setup}'\n"}), SMALL.repository()]
    for root in roots:
        run(root, PROOFBOX, "box", "new", "first")

    def prepare(turn: int) -> Pair:
        full, empty = (partial(run, root, PROOFBOX, "box", "fork", "first", f"fork-{turn}") for root in roots)
        return full, empty

    try:
        return in_pairs(15, prepare)
    finally:
        for root in roots:
            run(root, PROOFBOX, "box", "stop", "first")


def flood() -> float:
    """A first check, in which base and change print 1 GB each."""
    test = "yes a line of output from a test | head -c 1000000000; python3 -m unittest"
    root = SMALL.repository({"proofbox.toml": f"setup = ''\ntest = '{test}'\n"})
    SMALL.propose(root, 1)
    return peak_mebibytes(root, PROOFBOX, "check", "change")


def resident() -> float:
    return peak_mebibytes(SMALL.repository(), PROOFBOX, "run", "--", "true")


ROWS = [
    Row("run", "proofbox run", partial(start, 101, PROOFBOX, "run", "--"), BUBBLEWRAP, 1.0),
    Row("syntax", "Refusing a syntax error", syntax, BUBBLEWRAP, 5),
    Row("codex", "Codex's sandbox", codex, BUBBLEWRAP),
    Row("podman", "Podman", partial(container, "PROOFBOX_TEST_PODMAN", "podman", "--url"), BUBBLEWRAP),
    Row("docker", "Docker", partial(container, "PROOFBOX_TEST_DOCKER", "docker", "--host"), BUBBLEWRAP),
    Row("srt", "sandbox-runtime", partial(start, 9, str(RIVALS / ".bin/srt")), BUBBLEWRAP),
    Row("quick", "Quick check, Python", partial(warm, PYTHON, "--quick"), BARE, 0.4),
    Row("split", "Split check, Python", partial(warm, PYTHON, policy="split = true\n"), BARE, 0.8),
    Row("python", "Full check, Python", partial(warm, PYTHON), BARE, 1.1),
    Row("rust", "Full check, Rust", partial(warm, RUST), BARE, 1.1),
    Row("lines-python", "Measuring lines, Python", partial(against_policy, PYTHON, NO_LINES, NO_CALLS), WITHOUT, 1.05),
    Row("lines-rust", "Measuring lines, Rust", partial(against_policy, RUST, NO_LINES, NO_CALLS), WITHOUT, 1.05),
    Row("calls-python", "Comparing calls, Python", partial(against_policy, PYTHON, NO_CALLS), WITHOUT),
    Row("calls-rust", "Comparing calls, Rust", partial(against_policy, RUST, NO_CALLS), WITHOUT),
    Row("bytecode", "Keeping the base's bytecode", partial(against_policy, PYTHON, NO_BYTECODE), WITHOUT),
    Row("moved-python", "After the base moved, Python", partial(moved, PYTHON), BARE, 2.2),
    Row("moved-rust", "After the base moved, Rust", partial(moved, RUST), BARE, 2.2),
    Row("queue", "Landing ten changes, Python", partial(ten_changes, PROOFBOX), "ten checks in a row", 0.7),
    Row("worktree-python", "Fresh worktree, Python", partial(worktree, PYTHON), BARE),
    Row("worktree-rust", "Fresh worktree, Rust", partial(worktree, RUST), BARE),
    Row("files", "A check in 50,000 files", many_files, "the same in 5,000", 1.5),
    Row("fork", "Forking a box with 1 GB", fork, "an empty one", 1.5),
    Row("resident", "Memory of proofbox run", resident, goal=10),
    Row("flood", "Memory of a check with 1 GB of output", flood, goal=100),
]
