"""Starting sandboxes and forking boxes, and their memory."""

from __future__ import annotations

import os
import tempfile
from functools import partial
from pathlib import Path

from checks import PROOFBOX, check
from projects import SMALL
from timing import Pair, Ratio, Work, in_pairs, peak_mebibytes, run

RIVALS = Path(os.environ["RIVALS"])


def bubblewrap(root: Path) -> Work:
    system = ("--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
    return partial(run, root, "bwrap", *system, "--overlay-src", str(root), "--tmp-overlay", str(root), "true")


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
