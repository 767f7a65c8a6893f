"""Figures for the lesson on views."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import DTypeLike, NDArray

import opslab
from opslab.viz import _style as st
from opslab.viz._strides import slots_of


def pictures(titled: Mapping[str, NDArray]) -> Figure:
    """Show 8-bit pictures side by side, on one scale."""
    widths = [each.shape[1] for each in titled.values()]
    height = st.WIDTH * max(map(len, titled.values())) / sum(widths)
    figure, axes = st.panels(
        1, len(titled), (st.WIDTH, height + 0.3), squeeze=False, width_ratios=widths
    )
    for ax, (title, picture) in zip(axes.flat, titled.items(), strict=True):
        ax.imshow(picture, cmap="gray", vmin=0, vmax=255)
        ax.set_anchor("N")
        ax.set_axis_off()
        st.label(ax, title)
    return figure


def walks(arrays: Mapping[str, NDArray]) -> Figure:
    """Read each small array in C order, and draw the hops that this makes through memory."""
    figure, axes = st.panels(len(arrays), 1, (st.WIDTH, 1.75 * len(arrays)), squeeze=False)
    longest = max(int(slots_of(x).max()) + 1 for x in arrays.values())
    for ax, (name, x) in zip(axes.flat, arrays.items(), strict=True):
        slots = slots_of(x).ravel().tolist()
        held = dict(zip(slots, map(st.number, x.flat), strict=True))
        text = [held.get(slot, "") for slot in range(longest)]
        fills = [st.tint(st.INPUT) if each else "white" for each in text]
        point = st.grid(st.diagram(ax), text, color=st.MUTED, fills=fills, cell=(1, 0.6))
        hops = np.diff(slots)
        for a, b in pairwise(slots):
            usual = b - a == hops[0]
            side, color = ("top", st.INPUT) if usual else ("bottom", st.WRONG)
            bend = np.sign(b - a) * (-1 if usual else 1) * min(0.6, 1.1 / max(1, abs(b - a)))
            st.arrow(
                ax,
                point(0, a, side),
                point(0, b, side),
                color,
                bend=bend,
                shrinkA=0,
                shrinkB=0,
                linewidth=1.1,
            )
        even = len(set(hops)) == 1
        verdict = "one stride fits" if even else "no single stride fits"
        st.note(
            ax, (longest + 0.3, 0.3), verdict, st.shade(st.OUTPUT) if even else st.WRONG, ha="left"
        )
        st.label(
            ax,
            f"{name}: hops of "
            + " ".join(f"{hop:+}" for hop in hops).replace("-", "\N{MINUS SIGN}"),
        )
        ax.set(xlim=(-0.1, longest + 3.4), ylim=(1.35, -0.75))
    return figure


def minus_one(size: int, *widths: int) -> Figure:
    """Pour `size` elements into rows of each width, and see whether the last row fills."""
    figure, axes = st.panels(1, len(widths), (st.WIDTH, 2.6), squeeze=False)
    for ax, width in zip(axes.flat, widths, strict=True):
        rows, left = divmod(size, width)
        place = np.arange(-(-size // width) * width).reshape(-1, width)
        fills = np.select(
            [place < rows * width, place < size],
            [st.tint(st.INPUT), st.tint(st.WRONG, 0.4)],
            "white",
        )
        st.grid(
            st.diagram(ax),
            np.where(place < size, place.astype(str), ""),
            color=st.MUTED,
            fills=fills,
        )
        verdict = (
            f"{left} left over: an error"
            if left
            else f"\N{MINUS SIGN}1 is {size} / {width} = {rows}"
        )
        st.label(ax, f"shape (\N{MINUS SIGN}1, {width})\n{verdict}")
        ax.set(xlim=(-0.1, max(widths) + 0.1), ylim=(-(-size // min(widths)) + 0.1, -0.1))
    return figure


def reinterpreted(x: NDArray, *dtypes: DTypeLike, ax: Axes | None = None) -> Axes:
    """Line up the same bytes, read as each dtype."""
    ax = st.diagram(st.panel(ax, (st.WIDTH, 0.6 * (len(dtypes) + 2) + 0.2)))
    flat = opslab.view(x, -1)
    raw = [f"{byte:02x}" for byte in opslab.view(flat, "uint8")]
    st.grid(ax, raw, color=st.MUTED, cell=(1, 0.45))
    st.note(ax, (-0.15, 0.22), "bytes, in hex", st.shade(st.MUTED), ha="right")
    for k, dtype in enumerate([x.dtype, *dtypes], start=1):
        seen, color = opslab.view(flat, dtype), st.INPUT if k == 1 else st.OUTPUT
        st.grid(
            ax,
            [str(each).replace("-", "\N{MINUS SIGN}") for each in seen],
            (0, 0.6 * k),
            color=color,
            cell=(seen.itemsize, 0.45),
        )
        st.note(ax, (-0.15, 0.6 * k + 0.22), seen.dtype.name, st.shade(color), ha="right")
    ax.set_xlim(-1.5, x.nbytes + 0.05)
    return ax


def both_ways(x: NDArray, shape: tuple[int, ...], grad: NDArray) -> Figure:
    """Draw a view of a small matrix, and a gradient going back through it."""
    y, pullback = opslab.vjp(opslab.view, x, shape)
    figure, axes = st.panels(2, 1, (7.0, 3.9))
    rows = [
        ({"x": x, "y": y}, (st.INPUT, st.OUTPUT), f"view as {y.shape}"),
        (
            {"grad_x": pullback(grad)[0], "g": grad},
            (st.GRADIENT, st.GRADIENT),
            f"reshape to {x.shape}",
        ),
    ]
    gap = 3.6
    for ax, (arrays, colors, action) in zip(axes, rows, strict=True):
        for (name, table), color, left in zip(
            arrays.items(), colors, (0, x.shape[-1] + gap), strict=True
        ):
            lit = np.arange(x.size).reshape(table.shape) == x.size // 2 + 1
            fills = np.where(lit, st.HIGHLIGHT, st.tint(color))
            st.grid(st.diagram(ax), table, (left, 0), color=color, fills=fills, title=name)
        ends = [(x.shape[-1] + 0.2, 1.2), (x.shape[-1] + gap - 0.2, 1.2)]
        start, end = ends if ax is axes[0] else ends[::-1]
        st.arrow(ax, start, end, colors[1])
        st.note(ax, (x.shape[-1] + gap / 2, 0.75), action, fontsize=st.SMALL_SIZE)
    return figure
