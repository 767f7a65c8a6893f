"""Figures for the lesson on writing an operator."""

from collections.abc import Callable, Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from opslab.viz import _style as st

Curve = Callable[[NDArray], NDArray]


def squareplus() -> Figure:
    """Plot squareplus and its slope for several ``b``, beside ReLU."""
    figure, (left, right) = st.panels(1, 2, (st.WIDTH, 3.2))
    x = np.linspace(-6, 6, 601)
    left.plot(x, np.maximum(x, 0), color=st.INK, linewidth=1, label="ReLU")
    right.plot([-6, 0, np.nan, 0, 6], [0, 0, np.nan, 1, 1], color=st.INK, linewidth=1)
    for b, dashes in (1, ":"), (4, "--"), (16, "-"):
        root = np.sqrt(x**2 + b)
        left.plot(x, (x + root) / 2, dashes, color=st.OUTPUT, label=f"b = {b}")
        right.plot(x, (1 + x / root) / 2, dashes, color=st.GRADIENT, label=f"b = {b}")
    st.label(left, "Squareplus rounds off ReLU's corner", "x", "y")
    st.label(right, "Its slope has no jump", "x", "dy / dx")
    st.legend(left)
    st.legend(right)
    return figure


def left_tail(forms: Mapping[str, Curve], exact: Curve, ax: Axes | None = None) -> Axes:
    """Plot each form's relative error at negative float32 inputs, against `exact` in float64."""
    ax = st.panel(ax, (7.0, 3.2))
    x = -np.geomspace(0.1, 1e5, 400, dtype=np.float32)
    right = exact(x.astype(np.float64))
    for (name, form), color in zip(
        forms.items(), cycle((st.WRONG, st.OUTPUT, st.INPUT, st.RANDOM))
    ):
        with np.errstate(all="ignore"):
            got = form(x)
            error = np.where(got == right, 0, np.abs(got - right) / np.abs(right))
        # NaN and infinity are drawn as errors too, and a logarithmic axis has no 0.
        error = np.nan_to_num(error, nan=1, posinf=1).clip(1e-9)
        ax.loglog(-x, error, ".", color=color, markersize=3, label=name)
    ax.axhline(2.0**-23, color=st.INK, linewidth=1, label="float32's last bit")
    st.label(ax, "The left tail, in float32", "\N{MINUS SIGN}x", "relative error of y")
    st.legend(ax, loc="upper left")
    return ax
