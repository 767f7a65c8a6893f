"""Figures for the lesson on complex exp and expm1."""

from collections.abc import Callable, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

import opslab
from opslab.viz import _style as st
from opslab.viz._complex import Function, Part, domain_coloring, ulp_error


def portraits(functions: Mapping[str, Function], real: st.Point, imag: st.Point) -> Figure:
    """Draw several functions' domain colourings, with one key."""
    figure, axes = st.panels(1, len(functions), (st.WIDTH, 3.5), squeeze=False)
    for ax, (title, function) in zip(axes.flat, functions.items(), strict=True):
        domain_coloring(function, real, imag, title=title, key=ax is axes[0, -1], ax=ax)
    return figure


def errors(
    functions: Mapping[str, Function],
    exact: Function,
    x: ArrayLike,
    most: float,
    part: Part = "modulus",
) -> Figure:
    """Draw several functions' errors on one scale."""
    figure, axes = st.panels(1, len(functions), (st.WIDTH, 3.4), squeeze=False)
    for ax, (title, function) in zip(axes.flat, functions.items(), strict=True):
        ulp_error(function, exact, x, part=part, most=most, title=title, ax=ax)
    return figure


def plane(ax: Axes, title: str, name: str) -> None:
    """Set up `ax` as the complex plane of the variable `name`."""
    ax.axhline(0, color=st.tint(st.MUTED, 0.5), lw=0.8, zorder=0)
    ax.axvline(0, color=st.tint(st.MUTED, 0.5), lw=0.8, zorder=0)
    ax.set_aspect("equal")
    st.label(ax, title, f"real part of {name}", f"imaginary part of {name}")


def vector(ax: Axes, start: complex, step: complex, color: str, name: str, gap: float = 9) -> None:
    """Draw `step` as an arrow from `start`, with its name beyond the tip."""
    end = start + step
    st.arrow(
        ax, (start.real, start.imag), (end.real, end.imag), color, shrinkA=0, shrinkB=0, linewidth=2
    )
    away = np.exp(1j * np.angle(step))
    side = "center" if abs(away.real) < 0.5 else "left" if away.real > 0 else "right"
    ax.annotate(
        name,
        (end.real, end.imag),
        (gap / 2 * away.real, gap * away.imag),
        textcoords="offset points",
        ha=side,
        va="center",
        color=st.shade(color),
        fontsize=st.TEXT_SIZE,
        bbox={"fc": "white", "ec": "none", "pad": 0.5},
    )


def grid_map(z: complex) -> Figure:
    """Follow a grid of lines, and one point, through exp."""
    figure, (left, right) = st.panels(1, 2, (8.0, 3.9), width_ratios=[1, 1.5])
    t = np.linspace(-1, 1, 200)
    lines = [(x + 2.5j * t, st.INPUT, "-") for x in np.linspace(-1, 1, 5)]
    lines += [(t + 1j * y, st.MUTED, "--") for y in np.linspace(-2.5, 2.5, 11)]
    maps: dict[str, Callable] = {"z": np.asarray, "w": opslab.exp}
    for ax, (name, f) in zip((left, right), maps.items(), strict=True):
        for line, color, dashes in lines:
            ax.plot(f(line).real, f(line).imag, dashes, color=color, lw=0.9)
        point = complex(f(np.array(z)))
        ax.plot(point.real, point.imag, "o", color=st.HIGHLIGHT, mec=st.INK, markersize=9, zorder=5)
        plane(ax, f"{name} = {point:.2f}".replace("j", "i"), name)
    left.set(xlim=(-1.7, 1.7), ylim=(-2.9, 2.9))
    right.set(xlim=(-2.9, 2.9), ylim=(-2.9, 2.9))
    return figure


def turning(z: complex, g: complex) -> Figure:
    """Show a step turned forward by exp's derivative, and a gradient turned back."""
    slope = complex(opslab.exp(z))
    figure, (left, right) = st.panels(1, 2, (8.4, 3.8))
    for ax, start, end, names, color in [
        (left, 1 + 0j, slope, ("step dz", "dw = f'(z) dz"), st.INPUT),
        (right, g, g * slope.conjugate(), ("g", "g conj(f'(z))"), st.GRADIENT),
    ]:
        vector(ax, 0j, start, st.MUTED, names[0])
        vector(ax, 0j, end, color, names[1])
        a, b = (0.6 * each / abs(each) for each in (start, end))
        turn = np.angle(b / a)
        st.arrow(ax, (a.real, a.imag), (b.real, b.imag), bend=np.tan(turn / 4) * 1.1, linewidth=1)
        middle = 1.55 * a * np.exp(0.5j * turn)
        st.note(ax, (middle.real, middle.imag), f"{np.degrees(turn):+.0f}°")
        ax.set(xlim=(-1.2, 2.6), ylim=(-0.6, 2.1))
    plane(left, f"Forward: turn, and stretch by {abs(slope):.2f}", "the step")
    plane(right, f"Backward: turn back, stretch by {abs(slope):.2f}", "the gradient")
    return figure


def descent(
    loss: Callable[[ArrayLike], ArrayLike], paths: Mapping[str, ArrayLike], goal: complex
) -> Figure:
    """Draw a right and a wrong path of gradient descent on the loss's contours."""
    figure, (left, right) = st.panels(1, 2, (st.WIDTH, 3.4), width_ratios=[1.6, 1])
    points = np.concatenate([np.ravel(path) for path in paths.values()] + [[goal]])
    x = np.linspace(points.real.min() - 0.4, points.real.max() + 0.9, 200)
    y = np.linspace(points.imag.min() - 0.4, points.imag.max() + 0.4, 200)
    heights = np.sqrt(np.asarray(loss(x + 1j * y[:, None])))
    left.contour(x, y, heights, 14, colors=st.tint(st.MUTED, 0.6), linewidths=0.7)
    for (name, path), color, marker in zip(
        paths.items(), (st.OUTPUT, st.WRONG), "ox", strict=False
    ):
        z = np.asarray(path)
        left.plot(z.real, z.imag, marker=marker, color=color, markersize=4, lw=1)
        right.semilogy(loss(z), marker=marker, color=color, markersize=4, lw=1, label=name)
    for point, name, marker in [(points[0], "start", "s"), (goal, "minimum", "*")]:
        left.plot(point.real, point.imag, marker, color=st.INK, markersize=8)
        backing = {"fc": "white", "ec": "none", "pad": 1}
        st.note(left, (point.real + 0.12, point.imag), name, ha="left", bbox=backing)
    left.set_aspect("equal")
    st.label(left, "Two descents, over the contours of L", "real part of z", "imaginary part of z")
    st.label(right, "The loss on the way", "step", "L")
    st.legend(right, loc="lower left")
    return figure


def cancellation(x: float, ax: Axes | None = None) -> Axes:
    """Line up the decimal digits of float32 ``exp(x) - 1`` and ``expm1(x)``, for a small x > 0."""
    x32 = np.float32(x)
    exact = np.expm1(float(x32))
    rounded = np.float32(1 + exact)
    rows = {
        "exp(x), exactly": (1 + exact, 1 + exact),
        "exp(x) in float32": (rounded, 1 + exact),
        "exp(x) \N{MINUS SIGN} 1 in float32": (rounded - 1, exact),
        "expm1(x) in float32": (opslab.expm1(x32), exact),
    }
    ax = st.diagram(st.panel(ax, (st.WIDTH, 2.3)))
    for k, (name, (got, right)) in enumerate(rows.items()):
        digits = f"{float(got):.14f}"
        weight = 10.0 ** -np.array([0, 0, *range(1, 15)])
        holding = (weight <= right) | (weight == 1) & (right >= 1)
        sound = weight > abs(float(got) - right)
        fills = np.where(
            ~sound, st.tint(st.WRONG, 0.4), np.where(holding, st.tint(st.OUTPUT), "white")
        )
        st.grid(ax, list(digits), (0, 1.3 * k), color=st.MUTED, fills=fills)
        st.note(ax, (-0.3, 1.3 * k + 0.5), name, ha="right")
        if k:
            count = np.count_nonzero(sound & holding) - (right >= 1)
            st.note(ax, (16.3, 1.3 * k + 0.5), f"{count} good digits", ha="left")
    ax.set_xlim(-5.6, 20)
    return ax


def approach(functions: Mapping[str, Function], exact: Function, y: float) -> Axes:
    """Plot the relative error of expm1's real part in complex64, as x nears ``-log(cos y)``."""
    y = float(np.float32(y))
    zero = -np.log(np.cos(y))
    z = np.unique((zero + np.geomspace(1e-8, 1, 600) + 1j * y).astype(np.complex64))
    right = np.real(exact(z.astype(np.complex128)))
    ax = st.panel(None, (7.0, 3.4))
    styles = [(st.tint(st.WRONG, 0.6), "x", 5), (st.OUTPUT, "o", 2.5)]
    for (name, function), (color, marker, size) in zip(functions.items(), styles, strict=False):
        error = abs(np.real(function(z)) / right - 1)
        ax.loglog(abs(z.real.astype(float) - zero), error, marker, c=color, ms=size, label=name)
    ax.invert_xaxis()
    ax.set_ylim(1e-9, 10)
    st.label(ax, f"Towards the curve, at y = {y:.2g}", "distance in x", "relative error, real part")
    st.legend(ax, loc="upper left")
    return ax


def overflow(y: float, ax: Axes | None = None) -> Axes:
    """Plot the real part of ``exp(x + iy)`` in float32, where ``exp(x)`` alone overflows."""
    x = np.linspace(85, 94, 400, dtype=np.float32)
    with np.errstate(over="ignore"):
        naive = np.exp(x) * np.cos(np.float32(y))
    careful = opslab.exp((x + 1j * y).astype(np.complex64)).real
    ax = st.panel(ax, (7.0, 3.2))
    ax.semilogy(x, np.exp(x.astype(float)), ":", color=st.INK, label="exp(x), exactly")
    ax.semilogy(
        x,
        naive.astype(float),
        color=st.tint(st.WRONG, 0.6),
        lw=7,
        label="exp(x) * cos(y), until it is inf",
    )
    ax.semilogy(x, careful.astype(float), color=st.OUTPUT, label="opslab, until it is inf")
    largest = float(np.finfo(np.float32).max)
    ax.axhline(largest, color=st.MUTED, lw=1)
    st.note(
        ax, (85, 1.3 * largest), "the largest float32", st.shade(st.MUTED), ha="left", va="bottom"
    )
    st.label(ax, f"The real part of exp(x + {y}i) in complex64", "x", "value")
    st.legend(ax, loc="lower right")
    return ax


def vanishing(x: ArrayLike, right: ArrayLike, shortcut: ArrayLike, ax: Axes | None = None) -> Axes:
    """Compare expm1's gradient from the input with ``out + 1``."""
    x, shortcut, right = np.asarray(x), np.asarray(shortcut), np.asarray(right)
    ax = st.panel(ax, (7.0, 3.2))
    ax.semilogy(
        x,
        np.where(shortcut > 0, shortcut, np.nan),
        color=st.tint(st.WRONG, 0.6),
        lw=3,
        label="out + 1",
    )
    ax.semilogy(x, right, color=st.OUTPUT, label="exp(x)")
    if (dead := x[shortcut == 0]).size:
        ax.axvspan(dead.min(), dead.max(), color=st.tint(st.WRONG, 0.12), zorder=0)
        st.note(ax, (dead.mean(), right.max() / 2), "here out + 1 is exactly 0", st.WRONG)
    st.label(ax, f"The gradient of expm1 in {shortcut.dtype}", "x", "gradient")
    st.legend(ax, loc="lower right")
    return ax
