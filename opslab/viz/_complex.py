"""Pictures of a function of a complex number: its values, and its rounding error."""

from collections.abc import Callable
from math import isqrt
from typing import Any, Literal

import matplotlib.pyplot as plt
import ml_dtypes
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, Normalize, to_rgb
from numpy.typing import ArrayLike, NDArray

from opslab.viz import _style as st
from opslab.viz._arrays import Choice, host, locate
from opslab.viz._picture import Colours

Function = Callable[[Any], ArrayLike]
Part = Literal["modulus", "real", "imag"]

# Cyclic, and from blue to red by way of lightness. Paled, so that its dark end can take shading.
PHASES = ListedColormap(0.22 + 0.78 * colormaps["twilight_shifted"](np.linspace(0, 1, 256)))
_MOST_PIXELS = 600
_LEAST_ULP = 0.1  # a logarithmic scale has no place for an error of 0


def domain_coloring(
    function: Function | ArrayLike,
    real: st.Point = (-3, 3),
    imag: st.Point = (-7, 7),
    *,
    pixels: int = 300,
    title: str = "",
    key: bool = True,
    plane: Choice = None,
    cmap: Colours = None,
    ax: Axes | None = None,
) -> Axes:
    """Paint each point z of the plane by the value w = f(z).

    The colour is w's angle. Each band of shading is one doubling of ``|w|``, and gets lighter as
    ``|w|`` grows. Where w is infinite or NaN the point is yellow.

    Parameters
    ----------
    function : callable or array_like
        f, which takes a complex array. Or its values on an even grid, with the first row at the
        lowest imaginary part; a large grid is thinned, and the title says so.
    real, imag : (float, float)
        The range of each part of z.
    pixels : int
        How many points to evaluate along each axis.
    title : str, optional
    key : bool
        Whether to add the colour bar.
    plane : int or sequence of int, optional
        Which grid of a batch: its number, counting in C order, or its index.
    cmap : str or Colormap, optional
        The colours of the angles. A cyclic map suits them.
    ax : Axes, optional

    Examples
    --------
    >>> ax = domain_coloring(lambda z: (z - 1) / (z + 1), imag=(-3, 3))
    """
    if not all(np.isfinite(high - low) and low < high for low, high in (real, imag)):
        raise ValueError(f"real and imag must be finite (low, high) pairs, got {real} and {imag}")
    if not 2 <= pixels <= 4000:
        raise ValueError(f"pixels must be from 2 to 4000, got {pixels}")
    phases = plt.get_cmap(cmap or PHASES)
    with np.errstate(all="ignore"):
        if callable(function):
            z = np.linspace(*real, pixels) + 1j * np.linspace(*imag, pixels)[:, None]
            w = np.broadcast_to(host(function(z), "f(z)"), z.shape)
        else:
            w = host(function, "function")
            if w.ndim < 2 or w.size == 0:
                raise ValueError(f"values must form a 2-D grid, got shape {w.shape}")
            place = locate(w.shape, plane, (-2, -1))
            w, title = place.take(w), f"{title} {place.name()}".strip()
            down, across = (-(-n // _MOST_PIXELS) for n in w.shape)
            if max(down, across) > 1:
                title = f"{title} (one row in {down}, one column in {across})".lstrip()
            w = w[::down, ::across]
        w = w.astype(complex)
        band = np.nan_to_num(np.log2(abs(w)) % 1)
        colors = phases(np.angle(w) / (2 * np.pi) + 0.5)[..., :3] * (0.78 + 0.22 * band[..., None])
    colors[~np.isfinite(w)] = to_rgb(st.HIGHLIGHT)

    ax = st.panel(ax, (4.6, 3.8))
    picture = (255 * colors).astype(np.uint8)
    ax.imshow(picture, origin="lower", extent=(*real, *imag), aspect="auto", interpolation="none")
    st.label(ax, title, "real part of z", "imaginary part of z")
    if key:
        bar = st.colorbar(ax, ScalarMappable(Normalize(-np.pi, np.pi), phases), "angle of f(z)")
        bar.set_ticks([-np.pi, 0, np.pi], labels=["\N{MINUS SIGN}π", "0", "π"])
    return ax


def ulps(got: ArrayLike, exact: ArrayLike, part: Part = "modulus") -> NDArray[np.float64]:
    """Measure ``|got - exact|`` in gaps between neighbouring floats of `got`'s dtype.

    >>> ulps(np.float32(1) + np.float32(2**-22), 1.0)
    array(2.)
    """
    got, exact = host(got, "got"), host(exact, "exact")
    if part not in ("modulus", "real", "imag"):
        raise ValueError(f"part must be 'modulus', 'real' or 'imag', got {part!r}")
    if got.dtype.kind in "biu":
        raise TypeError(f"only floats have a last place to count in, got {got.dtype}")
    if part != "modulus":
        got, exact = getattr(got, part), getattr(exact, part)
    info = ml_dtypes.finfo(got.dtype.type)
    with np.errstate(all="ignore"):
        rounded = exact.astype(got.dtype)
        agree = ~np.isfinite(rounded) & ((got == rounded) | (np.isnan(got) & np.isnan(rounded)))
        size = np.maximum(abs(_widened(exact)), float(info.smallest_normal))
        gap = np.ldexp(np.ones_like(size), np.frexp(size)[1] - 1 - info.nmant)
        error = (abs(_widened(got) - _widened(exact)) / gap).astype(np.float64)
    return np.where(agree, 0, np.where(np.isnan(error), np.inf, error))


def ulp_error(
    function: Function | ArrayLike,
    exact: Function | ArrayLike,
    x: ArrayLike,
    *,
    part: Part = "modulus",
    most: float | None = None,
    title: str = "",
    cmap: Colours = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a function's error in ULPs: along a line for real `x`, as a map for complex `x`.

    One ULP (unit in the last place) is the gap between neighbouring floats at the exact value,
    so perfect rounding scores at most 0.5. Where points share a pixel, the worst is drawn.
    Errors under 0.1 are drawn at 0.1, and parts of a map that hold no point are grey. An
    axis is logarithmic if its points are positive and span a factor of 1000.

    Parameters
    ----------
    function : callable or array_like
        The function to judge, which gets a tensor or device array as it is, or its values at
        `x`. Their dtype sets the size of a ULP.
    exact : callable or array_like
        The yardstick. A callable gets `x` as a NumPy array of a wider dtype: double precision for
        single or less, and ``np.longdouble`` (which some platforms make no wider) for double.
    x : array_like
        The points, of any shape. Those that are not finite are left out, and the title says so.
    part : {"modulus", "real", "imag"}
        Whether to measure the whole complex error, or one part against its own size.
    most : float, optional
        The top of the scale. Larger errors, infinite ones too, are drawn at the top.
    title : str, optional
    cmap : str or Colormap, optional
        The colours of a map.
    ax : Axes, optional

    Examples
    --------
    >>> x = np.geomspace(1e-6, 1, 500, dtype=np.float32)
    >>> ax = ulp_error(lambda x: np.exp(x) - 1, np.expm1, x)
    """
    own, x = x, host(x)
    with np.errstate(all="ignore"):
        got = function(own if hasattr(own, "dtype") else x) if callable(function) else function
        right = exact(_widened(x)) if callable(exact) else exact
    got, right = host(got, "function"), host(right, "exact")
    if not np.shape(got) == np.shape(right) == x.shape:
        raise ValueError(
            f"function and exact must give one value per point of x, {x.shape}; "
            f"got {np.shape(got)} and {np.shape(right)}"
        )
    finite = np.isfinite(x)
    if not finite.any():
        raise ValueError("x has no finite point to draw")
    points, error = x[finite], ulps(got, right, part)[finite]
    summary = f"worst {error.max():.2g} ULP"
    if not finite.all():
        summary += f", {np.count_nonzero(~finite):,} non-finite points left out"
    most = most or max(10, error.max(where=np.isfinite(error), initial=0))
    error = error.clip(_LEAST_ULP, most)

    ax = st.panel(ax, (5.2, 3.6))
    title = f"{title}: {summary}" if title else summary
    if np.iscomplexobj(x):
        on_a_grid = len(np.unique(points.real)) * len(np.unique(points.imag)) <= points.size
        bins = min(_MOST_PIXELS // 2, points.size if on_a_grid else 10 + isqrt(points.size) // 3)
        column, across = _binned(points.real, bins, ax.set_xscale)
        row, down = _binned(points.imag, bins, ax.set_yscale)
        worst = np.full((len(down) - 1, len(across) - 1), np.nan)
        np.fmax.at(worst, (row, column), error)
        colors = plt.get_cmap(cmap or st.ramp(st.WRONG)).with_extremes(bad=st.tint(st.MUTED))
        mesh = ax.pcolormesh(across, down, worst, norm=LogNorm(0.5, most), cmap=colors)
        mesh.set_rasterized(True)  # as vectors, 90,000 cells would swell a PDF
        st.colorbar(ax, mesh, "error (ULP)")
        st.label(ax, title, "real part of z", "imaginary part of z")
    else:
        column, edges = _binned(points, _MOST_PIXELS, ax.set_xscale)
        worst, place = np.full((2, len(edges) - 1), np.nan)
        np.fmax.at(worst, column, error)
        is_worst = error == worst[column]
        place[column[is_worst]] = points[is_worst]
        ax.plot(place, worst, ".", color=st.WRONG, markersize=3)
        ax.axhline(0.5, color=st.ink(), lw=1, ls="--", label="limit of perfect rounding")
        ax.set(yscale="log", ylim=(_LEAST_ULP / 2, 2 * most))
        st.legend(ax, frameon=True, edgecolor="none")
        st.label(ax, title, "x", "error (ULP)")
    return ax


def _widened(x: NDArray) -> NDArray:
    wide = np.longdouble if x.real.dtype.itemsize >= 8 else np.float64
    return x.astype(np.result_type(wide, 1j) if np.iscomplexobj(x) else wide)


def _binned(x: NDArray, bins: int, set_scale: Callable[[str], None]) -> tuple[NDArray, NDArray]:
    """Choose an axis's scale, and return each point's bin and the bins' edges."""
    x = x.astype(np.float64)
    logarithmic = 0 < x.min() < x.max() / 1000
    set_scale("log" if logarithmic else "linear")
    t = np.log(x) if logarithmic else x
    bins = min(bins, len(np.unique(t)))  # so that an even grid has one point in each bin
    step = np.ptp(t) / (bins - 1) if bins > 1 else max(1.0, abs(t[0]))
    edges = t.min() + step * (np.arange(bins + 1) - 0.5)
    return np.rint((t - t.min()) / step).astype(int), np.exp(edges) if logarithmic else edges
