"""Tries proofbox on published projects, with no configuration: a harmless edit must pass, a harmful one fail."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from timing import run

PROOFBOX = os.environ.get("PROOFBOX") or str(Path(__file__).parents[2] / "target/release/proofbox")
IGNORED = "\n.venv/\n__pycache__/\n*.egg-info/\n/target/\nnode_modules/\n"


@dataclass
class Project:
    source: str
    package: str
    version: str
    path: str
    old: str
    new: str

    def download(self, into: Path) -> Path:
        if self.source == "debian":
            run(into, "apt-get", "download", self.package)
            run(into, "dpkg", "--extract", str(next(into.glob("*.deb"))), "all")
            return min((into / "all/usr/share/gocode").rglob("go.mod"), key=lambda found: len(found.parts)).parent
        if self.source == "crates":
            run(into, "cargo", "info", f"{self.package}@{self.version}")
            home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
            shutil.copy(next(home.glob(f"registry/cache/*/{self.package}-{self.version}.crate")), into)
        elif self.source == "pypi":
            pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", self.package]
            run(into, *pip, f"{self.package}=={self.version}")
        else:
            run(into, "npm", "pack", "--ignore-scripts", f"{self.package}@{self.version}")
        with tarfile.open(next(into.iterdir())) as archive:
            archive.extractall(into / "all", filter="data")
        return next((into / "all").iterdir())

    def repository(self, root: Path) -> None:
        with tempfile.TemporaryDirectory() as into:
            shutil.copytree(self.download(Path(into)), root, symlinks=True, ignore=shutil.ignore_patterns("*.egg-info"))
        with (root / ".gitignore").open("a") as ignored:
            ignored.write(IGNORED)
        run(root, "git", "init", "--quiet", "--initial-branch=main")
        run(root, "git", "add", "--all", "--force")
        author = ["-c", "user.name=Survey", "-c", "user.email=survey@example.invalid"]
        run(root, "git", *author, "commit", "--quiet", "--message=Release")

    def judged(self, root: Path) -> tuple[str, str]:
        """The verdicts on a comment and on the harmful edit."""
        text = (root / self.path).read_text()
        assert self.old in text, f"{self.path} lacks {self.old}"
        comment = "# A comment.\n" if self.source == "pypi" else "\n// A comment.\n"
        return self.check(root, text + comment), self.check(root, text.replace(self.old, self.new, 1))

    def check(self, root: Path, text: str) -> str:
        (root / self.path).write_text(text)
        began = time.perf_counter()
        done = subprocess.run([PROOFBOX, "check", "--json"], cwd=root, capture_output=True, text=True)
        run(root, "git", "checkout", "--quiet", ".")
        report = json.loads(done.stdout)
        counts = {name: len(ids) if isinstance(ids, list) else ids for name, ids in report["tests"].items() if ids}
        kinds = sorted({finding["kind"] for finding in report["findings"]})
        print(self.package, report["verdict"], f"{time.perf_counter() - began:.0f} s", counts, *kinds, flush=True)
        return str(report["verdict"])


def main(folder: str, *names: str) -> None:
    listed = [Project(*row) for row in json.loads(Path(__file__).with_suffix(".json").read_text())]
    chosen, right = [project for project in listed if project.package in names or not names], 0
    for project in chosen:
        root = Path(folder, project.package).resolve()
        if not root.exists():
            project.repository(root)
        right += project.judged(root) == ("pass", "fail")
    print(f"{right} of {len(chosen)}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("usage: survey.py FOLDER [PACKAGE...]")
    main(*sys.argv[1:])
