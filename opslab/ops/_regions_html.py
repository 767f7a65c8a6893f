"""How `Regions` shows itself in Jupyter: each window as a bar under its axis."""

from __future__ import annotations

import html

import numpy as np

MOST_BARS = 60


def regions_html(
    title: str, axes: list[tuple[np.ndarray, np.ndarray]], lengths: tuple[int, ...]
) -> str:
    """Return a table with one row for each axis's ``(starts, stops)``."""
    rows = "".join(_row(axis, *edges, lengths[axis]) for axis, edges in enumerate(axes))
    heads = "".join(f"<th>{head}</th>" for head in ("axis", "size", "widths", "windows"))
    return f"<b>{html.escape(title)}</b><table><tr>{heads}</tr>{rows}</table>"


def _row(axis: int, starts: np.ndarray, stops: np.ndarray, length: int) -> str:
    widths, counts = np.unique(stops - starts, return_counts=True)
    tally = [f"{count} of {width}" for width, count in zip(widths[:4], counts, strict=False)]
    if len(widths) > 4:
        tally.append("...")
    cropped = len(starts) > MOST_BARS
    span = stops[:MOST_BARS].max() if cropped else length
    # Neighbours alternate between two levels, so that overlaps and gaps show.
    bars = "".join(
        f'<div title="[{start}, {stop})" style="position:absolute;height:9px;top:{i % 2 * 11}px;'
        f"left:{start / span:.2%};width:{(stop - start) / span:.2%};"
        'background:#cc79a7"></div>'
        for i, (start, stop) in enumerate(zip(starts[:MOST_BARS], stops, strict=False))
    )
    strip = f'<div style="position:relative;width:420px;height:20px">{bars}</div>'
    note = " ".join(f"[{a}, {b})" for a, b in zip(starts[:8], stops, strict=False))
    note += " ..." * (len(starts) > 8) + f" (the first {MOST_BARS} are drawn)" * cropped
    cells = axis, f"{length} &rarr; {len(starts)}", ", ".join(tally), strip + note
    return "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"
