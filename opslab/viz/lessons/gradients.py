"""Figures for the lesson on gradients and how to check them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from opslab.autodiff._plot import jacobian_panels as jacobians
from opslab.viz import _style as st

__all__ = [
    "both_ways",
    "chords",
    "jacobians",
    "kink",
    "row_times_jacobian",
    "stairs",
    "step_size",
    "two_descents",
]

Curve = Callable[[Any], Any]


def two_descents(*, ax: Axes | None = None) -> Axes:
    """Train the lesson's operator with its true gradient, and with half of the terms lost."""
    target = np.random.default_rng(0).uniform(1, 4, 19)
    ax = st.panel(ax, (6.5, 3.2))
    for name, color, kept in (("run A", st.INPUT, 0), ("run B", st.SECOND, 1)):
        x, losses = np.full(20, 0.8), []
        for _ in range(80):
            g = x[:-1] * x[1:] - target
            losses.append((g @ g + 0.3 * x @ x) / 2)
            left_terms = np.append(g * x[1:], 0)
            left_terms[1:] *= kept
            x = x - 0.02 * (left_terms + np.insert(g * x[:-1], 0, 0) + 0.3 * x)
        ax.plot(losses, "-" if kept else "--", color=color, lw=2, label=name)
    ax.set_ylim(0)
    st.label(ax, "One of these runs has a broken backward pass", "training step", "loss")
    st.legend(ax)
    return ax


def both_ways(x: ArrayLike, g: ArrayLike) -> Figure:
    """Draw ``y[i] = x[i] * x[i + 1]`` forward, and its gradient flowing back."""
    x, g = np.asarray(x), np.asarray(g)
    grad_x = np.append(g * x[1:], 0) + np.insert(g * x[:-1], 0, 0)
    figure, (forward, backward) = st.panels(1, 2, (st.WIDTH, 2.9))
    sides = (
        (forward, "Forward", ("x", x, st.INPUT), ("y", x[:-1] * x[1:], st.OUTPUT)),
        (backward, "Backward", ("grad_x", grad_x, st.GRADIENT), ("g", g, st.GRADIENT)),
    )
    for ax, title, (upper_name, upper, upper_color), (lower_name, lower, lower_color) in sides:
        st.diagram(ax)
        top = st.grid(ax, upper, color=upper_color, cell=(2, 0.8), fontsize=12)
        bottom = st.grid(ax, lower, (1, 2.6), color=lower_color, cell=(2, 0.8), fontsize=12)
        st.note(ax, (-0.15, 0.4), upper_name, st.shade(upper_color), ha="right")
        st.note(ax, (0.85, 3.0), lower_name, st.shade(lower_color), ha="right")
        ax.update_datalim([(-1.3, 0)])
        ax.autoscale_view()
        for i in range(len(g)):
            for source, other in ((i, i + 1), (i + 1, i)):
                shift = 0.12 * (other - source)
                ends = top(0, source + shift, "bottom"), bottom(0, i - shift, "top")
                if ax is forward:
                    st.arrow(ax, ends[0], ends[1], st.INPUT)
                    continue
                st.arrow(ax, ends[1], ends[0], st.GRADIENT)
                box = {"fc": "white", "ec": "none", "pad": 1}
                across, up = np.mean(ends, axis=0)
                factor = f"\N{MULTIPLICATION SIGN}{x[other]:g}"
                st.note(ax, (across, up), factor, bbox=box, zorder=5)
        st.label(ax, title)
    return figure


def row_times_jacobian(g: ArrayLike, jacobian: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw the product ``g @ jacobian``, with one column picked out."""
    g, jacobian = np.asarray(g), np.asarray(jacobian)
    (m, n), picked = jacobian.shape, jacobian.shape[1] // 2
    ax = st.diagram(st.panel(ax, (7.5, 2.3)))
    middle, lit = (m - 1) / 2, np.arange(n) == picked
    st.grid(ax, g, (0, middle), color=st.GRADIENT, title="g")
    st.note(ax, (m + 0.4, m / 2), "@", fontsize=14)
    fills = np.where(lit, st.HIGHLIGHT, "white")
    point = st.grid(ax, jacobian, (m + 1.5, 0), color=st.INK, fills=fills, title="J")
    for row in range(m):
        st.note(ax, point(row, -0.85), f"$y_{{{row}}}$", st.shade(st.OUTPUT))
    for column in range(n):
        st.note(ax, point(m - 0.2, column), f"$x_{{{column}}}$", st.INPUT)
    st.note(ax, (m + n + 2, m / 2), "=", fontsize=14)
    fills = np.where(lit, st.HIGHLIGHT, st.tint(st.GRADIENT))
    st.grid(ax, g @ jacobian, (m + n + 2.5, middle), color=st.GRADIENT, fills=fills, title="grad_x")
    ax.update_datalim([(0, m + 0.5)])
    ax.autoscale_view()
    return ax


def _chord(ax: Axes, f: Curve, left: float, right: float, span: NDArray[Any]) -> float:
    """Draw the line through two points of `f`, and return its slope."""
    slope = (f(right) - f(left)) / (right - left)
    ax.plot(span, f(left) + slope * (span - left), color=st.GRADIENT, lw=2, label="chord")
    ax.plot([left, right], [f(left), f(right)], "o", color=st.GRADIENT, mec=st.INK, zorder=4)
    return slope


def chords(f: Curve, derivative: Curve, x: float, step: float) -> Figure:
    """Compare the one-sided and the central chord of `f` at `x` with its tangent."""
    figure, axes = st.panels(1, 2, sharey=True)
    span = x + np.linspace(-1.4, 1.4, 200) * step
    for ax, name, left in zip(axes, ("One-sided", "Central"), (x, x - step), strict=True):
        ax.plot(span, f(span), color=st.INPUT, lw=2, label="f")
        tangent = f"tangent, slope {derivative(x):.2f}"
        ax.plot(span, f(x) + derivative(x) * (span - x), "--", color=st.INK, lw=1, label=tangent)
        slope = _chord(ax, f, left, x + step, span)
        ax.set_xticks([x - step, x, x + step], ["$x - h$", "$x$", "$x + h$"])
        st.label(ax, f"{name}: the chord's slope is {slope:.2f}", "input", "output")
    st.legend(axes[0])
    return figure


def step_size(f: Curve, derivative: Curve, x: float, *, ax: Axes | None = None) -> Axes:
    """Plot the error of finite differences against their step, in two precisions."""
    ax = st.panel(ax, (8.0, 3.8))
    curves = (
        ("central, float32", np.float32, 1, st.SECOND, "-"),
        ("one-sided, float64", np.float64, 0, st.MUTED, "--"),
        ("central, float64", np.float64, 1, st.INPUT, "-"),
    )
    for name, dtype, back, color, line in curves:
        steps: NDArray[Any] = np.logspace(-14, 0, 85, dtype=dtype)
        at = np.full_like(steps, x)
        estimate = (f(at + steps) - f(at - back * steps)) / ((1 + back) * steps)
        error = np.abs(estimate.astype(float) / derivative(x) - 1)
        ax.loglog(steps, error.clip(1e-13), line, color=color, lw=1.8, label=name)
    st.note(ax, (1e-11, 1e-10), "too small:\nrounding takes over", st.shade(st.WRONG))
    st.note(ax, (2e-2, 1e-10), "too large:\nthe curve bends", st.shade(st.WRONG))
    st.label(ax, "The best step is not the smallest", "step $h$", "relative error of the slope")
    st.legend(ax, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def kink(f: Curve, derivative: Curve, x: float, step: float) -> Figure:
    """Show a chord that straddles the kink of `f` at zero, and the band where that happens."""
    figure, (curve, slopes) = st.panels(1, 2)
    span = np.linspace(-2.5, 2.5, 401) * step
    curve.plot(span, f(span), color=st.INPUT, lw=2, label="f")
    slope = _chord(curve, f, x - step, x + step, np.array([x - step, x + step]))
    curve.plot(x, f(x), "o", color=st.INK, label=f"x, where the slope is {derivative(x):g}")
    st.label(curve, f"The chord's slope is {slope:.2f}", "input", "output")
    st.legend(curve)

    slopes.axvspan(-step, step, color=st.tint(st.WRONG, 0.15))
    slopes.set_xticks([-step, 0, step], ["$-h$", "0", "$h$"])
    measured = (f(span + step) - f(span - step)) / (2 * step)
    slopes.plot(span, measured, color=st.GRADIENT, lw=3, label="measured")
    slopes.plot(span, derivative(span), "--", color=st.INK, lw=1.2, label="true")
    st.label(slopes, "Here the measurement is what is wrong", "input", "slope")
    st.legend(slopes, loc="upper left")
    return figure


def stairs(f: Curve, derivative: Curve, x: float, step: float, *, ax: Axes | None = None) -> Axes:
    """Magnify `f` between ``x - step`` and ``x + step``, until its rounding shows."""
    ax = st.panel(ax, (6.5, 3.0))
    moves = np.linspace(-step, step, 1001)
    ax.plot(moves, f(x + moves) - f(x), color=st.INPUT, lw=2, label="f, as computed")
    ax.plot(moves, derivative(x) * moves, "--", color=st.INK, lw=1, label="true tangent")
    slope = _chord(ax, lambda move: f(x + move) - f(x), -step, step, moves)
    ax.set_xticks([-step, 0, step], ["$x - h$", "$x$", "$x + h$"])
    ax.yaxis.set_major_formatter("{x:g}")
    title = f"The chord's slope is {abs(slope / derivative(x) - 1):.0%} off"
    st.label(ax, title, "input", "change in the output")
    st.legend(ax)
    return ax
