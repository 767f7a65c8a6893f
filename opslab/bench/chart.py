"""A run as one picture: every case's ratio to its fastest peer."""

from collections import defaultdict
from statistics import geometric_mean

import numpy as np
from matplotlib.figure import Figure

from opslab.bench.cases import LARGE, Case
from opslab.bench.results import Results
from opslab.viz._style import GRADIENT, INPUT

GROUPS = {
    "max_pool": "Max pooling",
    "avg_pool": "Average pooling",
    "put": "put_along_axis",
    "take": "take_along_axis",
    "unpool": "max_unpool",
}


def _group(case: Case) -> str:
    if case.family == "step":
        return "Training steps in PyTorch"
    if case.size < LARGE:
        return "Under a million elements"
    if case.family == "exp":
        return f"{'Complex' if 'complex' in case.dtype else 'Real'} exp, expm1"
    if case.family == "rrelu":
        return f"RReLU {'training' if case.training else 'evaluation'}"
    return GROUPS[case.op]


def chart(results: Results) -> Figure:
    """One dot for each case, on a logarithmic axis, and each group's geometric mean."""
    groups: dict[str, list[tuple[float, bool]]] = defaultdict(list)
    for row in results.rows:
        if row.ratio:
            groups[_group(row.case)].append((row.ratio, row.case.backward))

    figure = Figure(figsize=(9, 1.6 + 0.45 * len(groups)), dpi=120, layout="constrained")
    axes = figure.subplots()
    for line, members in enumerate(groups.values()):
        ratios, backward = map(np.array, zip(*members, strict=True))
        heights = line + np.linspace(-0.3, 0.3, len(ratios) + 2)[1:-1]
        mean = geometric_mean(ratios)
        marks = [
            axes.scatter(ratios[~backward], heights[~backward], s=22, c=INPUT, alpha=0.8),
            axes.scatter(
                ratios[backward], heights[backward], s=22, c=GRADIENT, marker="D", alpha=0.8
            ),
            axes.scatter(mean, line, s=420, c="black", marker="|"),
        ]
        axes.text(1.01, line, f"{mean:.1f}x", transform=axes.get_yaxis_transform(), va="center")
    if groups:
        labels = ["forward", "forward plus backward", "geometric mean"]
        figure.legend(marks, labels, loc="outside lower center", ncols=3, frameon=False)

    axes.set_xscale("log", base=2)
    left, right = min(axes.get_xlim()[0], 0.5), max(axes.get_xlim()[1], 2)
    axes.axvspan(left, 1, color="0.92", zorder=0)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(groups)), list(groups))
    axes.set(xlim=(left, right), ylim=(len(groups) - 0.5, -0.6))
    axes.set_xlabel("Fastest peer's time over opslab's (shaded: opslab is slower)")
    on_cpu = "{processor}, {instruction_set}, threads: {threads}"
    axes.set_title(results.setting.get("GPU") or on_cpu.format(**results.setting))
    axes.grid(axis="x", color="0.85")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    return figure
