"""The figures as a table, and as a chart."""

from __future__ import annotations

from html import escape
from typing import List, Tuple, Union

from rows import BARE, BUBBLEWRAP, Row
from timing import Ratio

Results = List[Tuple[Row, Union[Ratio, float]]]
HEAD = "| What | Against | Figure | Middle half | Times | Goal |\n| --- | --- | --- | --- | --- | --- |\n"
PANELS = {BUBBLEWRAP: "Time, as a multiple of bubblewrap starting true", BARE: f"Time, as a multiple of {BARE}"}
LEFT, WIDTH, LINE = 220, 420, 24


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def times(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}"


def value(result: Ratio | float) -> float:
    return result.median if isinstance(result, Ratio) else result


def line(row: Row, result: Ratio | float) -> str:
    goal = "" if row.goal is None else str(row.goal)
    if not isinstance(result, Ratio):
        return f"| {row.title} | | {result:.1f} MiB | | | {goal} |\n"
    spread, both = " to ".join(map(times, result.quartiles)), f"{duration(result.ours)}, {duration(result.theirs)}"
    return f"| {row.title} | {row.against} | {times(result.median)} × | {spread} | {both} | {goal} |\n"


def table(results: Results) -> str:
    return HEAD + "".join(line(*result) for result in results)


def chart(results: Results) -> str:
    parts, y = [], 4
    for against, title in PANELS.items():
        bars = sorted(((row, value(result)) for row, result in results if row.against == against), key=lambda b: b[1])
        unit, y = WIDTH / bars[-1][1], y + LINE
        parts.append(f'<text x="12" y="{y}" font-weight="bold">{escape(title)}</text>')
        parts.append(f'<path d="M{LEFT + unit:.1f} {y + 6}v{LINE * len(bars) + 2}" stroke="#c4c9cf"/>')
        for row, ratio in bars:
            y, colour = y + LINE, "#1a7f37" if row.is_own or row.goal is not None else "#8c959f"
            parts += [
                f'<text x="{LEFT - 8}" y="{y}" text-anchor="end">{escape(row.title)}</text>',
                f'<rect x="{LEFT}" y="{y - 13}" width="{ratio * unit:.1f}" height="16" fill="{colour}"/>',
                f'<text x="{LEFT + max(ratio, 1) * unit + 6:.1f}" y="{y}">{times(ratio)}</text>',
            ]
        y += LINE // 2
    frame = f'viewBox="0 0 700 {y + 6}" width="700" font-family="sans-serif" font-size="13" fill="#1f2328"'
    ground = '<rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', ground, *parts, "</svg>\n"])
