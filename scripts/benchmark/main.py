"""Measures the rows that are named, or all of them and then rewrites the table and the chart in the docs."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from pathlib import Path

import report
from applications import SERVERS
from rows import ROWS

DOCS = Path(__file__).resolve().parents[2] / "docs"


def main(names: list[str]) -> int:
    known = [row.name for row in ROWS]
    if not set(names) <= set(known):
        print(f"The rows are: {' '.join(known)}", file=sys.stderr)
        return 2
    # Many images set this. The projects' own commands would then compile every module in every run.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    results: report.Results = []
    print(report.HEAD, end="")
    with tempfile.TemporaryDirectory() as scratch, SERVERS:
        tempfile.tempdir, os.environ["PROOFBOX_HOME"] = scratch, f"{scratch}/state"
        for row in ROWS:
            if row.name in names or not names:
                results.append((row, row.measure()))
                print(report.line(*results[-1]), end="", flush=True)
    if not names:
        page = DOCS / "speed.md"
        page.write_text(re.sub(r"(?m)^\| What .*\n(\|.*\n)*", report.table(results), page.read_text(), count=1))
        (DOCS / "speed.svg").write_text(report.chart(results))
    return int(any(row.goal is not None and report.value(result) > row.goal for row, result in results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
