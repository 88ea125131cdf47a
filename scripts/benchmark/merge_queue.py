"""Landing ten independent changes, against checking them in a row."""

from __future__ import annotations

import ast
import json
import time
from pathlib import Path

from projects import PYTHON, commit
from timing import Ratio, ratio_of, run

PAIRS = 2
# Modules of the Python project, each with a function that its tests run.
EDITED = {
    "typeutils": "make_sentinel",
    "formatutils": "get_format_args",
    "gcutils": "get_all",
    "iterutils": "chunked",
    "jsonutils": "reverse_iter_lines",
    "mathutils": "clamp",
    "namedutils": "namedtuple",
    "strutils": "asciify",
    "timeutils": "daterange",
    "urlutils": "parse_url",
}


def propose(root: Path, module: str, turn: int) -> None:
    """Makes a branch, named after the module, with a new statement at the start of its function."""
    run(root, "git", "switch", "--quiet", "--force-create", module)
    file = root / "boltons" / f"{module}.py"
    text = file.read_text()
    functions = {one.name: one for one in ast.parse(text).body if isinstance(one, ast.FunctionDef)}
    function = functions[EDITED[module]]
    lines = text.splitlines(keepends=True)
    lines.insert(function.body[bool(ast.get_docstring(function))].lineno - 1, f"    assert {turn} >= 0\n")
    file.write_text("".join(lines))
    commit(root)
    run(root, "git", "switch", "--quiet", "main")


def ten_changes(proofbox: str) -> Ratio:
    root, pairs = PYTHON.repository(), []
    run(root, "git", "config", "user.name", "Benchmark")
    run(root, "git", "config", "user.email", "benchmark@example.invalid")
    PYTHON.propose(root, 0)
    run(root, proofbox, "check", "change")
    for turn in range(PAIRS):
        for module in EDITED:
            propose(root, module, turn)
        began = time.perf_counter()
        ids = [json.loads(run(root, proofbox, "check", module, "--json"))["id"] for module in EDITED]
        checked = time.perf_counter()
        run(root, proofbox, "approve", "--yes", *ids)
        pairs.append([time.perf_counter() - checked, checked - began])
    return ratio_of(pairs)
