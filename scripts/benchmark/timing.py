"""Runs commands, and times them in pairs."""

from __future__ import annotations

import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Tuple

Work = Callable[[], object]
Pair = Tuple[Work, Work]


def run(folder: Path, *command: str, status: int = 0) -> str:
    done = subprocess.run(command, cwd=folder, input="", capture_output=True, text=True, errors="replace")
    if done.returncode != status:
        raise RuntimeError(f"`{' '.join(command)}` exited {done.returncode}:\n{(done.stdout + done.stderr)[-2000:]}")
    return done.stdout


def seconds(work: Work) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def peak_mebibytes(folder: Path, *command: str) -> float:
    """Of the largest process. A child of this one would start with this one's size, so GNU time measures."""
    record = folder.parent / "peak"
    run(folder, "/usr/bin/time", "--format=%M", f"--output={record}", *command)
    return int(record.read_text()) / 1024


@dataclass
class Ratio:
    median: float
    quartiles: tuple[float, float]
    ours: float
    theirs: float


def in_pairs(number: int, prepare: Callable[[int], Pair]) -> Ratio:
    """The first pair only warms up, and the two take turns at going first."""
    pairs = []
    for turn in range(number + 1):
        works, times = prepare(turn), [0.0, 0.0]
        for side in (turn % 2, 1 - turn % 2):
            times[side] = seconds(works[side])
        pairs.append(times)
    return ratio_of(pairs[1:])


def ratio_of(pairs: list[list[float]]) -> Ratio:
    low, median, high = statistics.quantiles([ours / theirs for ours, theirs in pairs], method="inclusive")
    ours, theirs = (statistics.median(side) for side in zip(*pairs))
    return Ratio(median, (low, high), ours, theirs)
