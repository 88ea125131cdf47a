"""How a measured repository is made and edited; two published packages, and a small made-up project."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from timing import run

IGNORED = ".venv/\n__pycache__/\n.pytest_cache/\n*.egg-info/\n/target/\n/Cargo.lock\nnode_modules/\n"
SMALL_TESTS = """\
import unittest

import price


class Price(unittest.TestCase):
    def test_half(self):
        self.assertEqual(price.half(10), 5)
"""


@dataclass(frozen=True)
class Project:
    fill: Callable[[Path], None]
    edited: str
    # A line in a function that tests run, and a harmless statement to put after it, with a place for a number.
    anchor: str
    statement: str
    setup: str = ""
    test: str = ""

    def repository(self, files: dict[str, str] | None = None) -> Path:
        root = Path(tempfile.mkdtemp(), "project")
        self.fill(root)
        write(root, {**(files or {}), ".gitignore": IGNORED})
        run(root, "git", "init", "--quiet", "--initial-branch=main")
        commit(root)
        return root

    def edit(self, root: Path, mark: object) -> None:
        """A statement that no check and no compiler has seen."""
        file = root / self.edited
        file.write_text(file.read_text().replace(self.anchor, self.anchor + self.statement.format(mark), 1))

    def propose(self, root: Path, mark: object, files: dict[str, str] | None = None) -> None:
        """Makes such an edit on the branch `change`, and adds the files."""
        run(root, "git", "switch", "--quiet", "--force-create", "change")
        self.edit(root, mark)
        write(root, files or {})
        commit(root)
        run(root, "git", "switch", "--quiet", "main")


def write(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def commit(root: Path) -> None:
    run(root, "git", "add", "--all")
    author = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid")
    run(root, "git", *author, "-c", "gc.auto=0", "commit", "--quiet", "--message=Work")


def unpack(archive: Path, root: Path) -> None:
    root.mkdir()
    run(root, "tar", "-xzf", str(archive), "--strip-components=1", "--no-same-owner")


def boltons(root: Path) -> None:
    kept = Path(tempfile.gettempdir())
    archive = kept / "boltons-25.0.0.tar.gz"
    if not archive.exists():
        run(kept, sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary=boltons", "boltons==25.0.0")
    unpack(archive, root)
    shutil.rmtree(root / "boltons.egg-info", ignore_errors=True)


def semver(root: Path) -> None:
    run(root.parent, "cargo", "info", "semver@1.0.17")
    home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    unpack(next(home.glob("registry/cache/*/semver-1.0.17.crate")), root)


def small(root: Path) -> None:
    files = {"price.py": "def half(cents):\n    return cents // 2\n", "test_price.py": SMALL_TESTS}
    write(root, {**files, "proofbox.toml": "setup = ''\ntest = 'python3 -m unittest'\n"})


PYTHON = Project(
    boltons,
    "boltons/strutils.py",
    "        mode = 'replace'\n",
    "        text = text[: len(text) + {}]\n",
    "python3 -m venv .venv && .venv/bin/pip install --editable . --requirement requirements-test.txt",
    ".venv/bin/python -m pytest",
)
RUST = Project(
    semver,
    "src/parse.rs",
    "fn dot(input: &str, pos: Position) -> Result<&str, Error> {\n",
    "    let input = &input[..input.len().min(usize::MAX - {})];\n",
    "cargo fetch",
    # Its CI also checks three other sets of features, and so does proofbox.
    "cargo test --no-fail-fast && cargo check --no-default-features && cargo check --features serde"
    " && cargo check --no-default-features --features serde",
)
SMALL = Project(small, "price.py", "def half(cents):\n", "    cents += 0 * {}\n")
