"""The slopes that RReLU drew for an array."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.image import AxesImage
from numpy.typing import ArrayLike, NDArray

import opslab
from opslab.viz import _style as st
from opslab.viz._arrays import Choice, host, locate
from opslab.viz._picture import Colours

_MOST_CELLS_A_SIDE = 128
SLOPES = LinearSegmentedColormap.from_list(
    "slopes", [st.tint(st.RANDOM, 0.4), st.RANDOM, st.shade(st.RANDOM, 0.35)]
)


def rrelu_noise(
    x: ArrayLike,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = True,
    *,
    plane: Choice = None,
    axes: Choice = None,
    cmap: Colours = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Map the slope that RReLU gives each negative element. The others, which pass, are white.

    Parameters
    ----------
    x : array_like
        Of any rank. The map shows one plane, up to 128 elements a side, and its title says what
        was left out.
    lower, upper, training, **options
        As for `opslab.rrelu`. The same ``rng`` gives the same slopes as there.
    plane : int or sequence of int, optional
        Which plane: its number, counting in C order, or its index. By default, the first.
    axes : (int, int), optional
        The axes of its rows and columns. By default, the last two.
    cmap : str or Colormap, optional
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(2, 20, 30))
    >>> rrelu_noise(x, rng=0).get_title("left")
    'RReLU slopes of x[0, :, :]'
    """
    given = options.pop("noise", None)
    if given is not None:
        options["noise"] = host(given, "noise")
    values = np.atleast_1d(host(x))
    place = locate(values.shape, plane, axes, min(values.ndim, 2))
    _, noise = opslab.rrelu(values, lower, upper, training, return_noise=True, **options)
    box = tuple(slice(0, min(values.shape[axis], _MOST_CELLS_A_SIDE)) for axis in place.axes)
    slopes = np.atleast_2d(used_slopes(place.take(values)[box], place.take(noise)[box]))

    ax = st.panel(ax, (6.0, 4.0 if len(slopes) > 1 else 1.8))
    image = show_slopes(ax, slopes, Normalize(lower, upper) if given is None else Normalize(), cmap)
    st.colorbar(ax, image, "slope (white: x ≥ 0)")
    st.whole_ticks(ax)
    name = place.name(box)
    st.label(ax, f"RReLU slopes of {name}" if name else "RReLU slopes", "column", "row")
    return ax


def used_slopes(x: NDArray[Any], noise: NDArray[Any]) -> NDArray[np.float64]:
    """Give each negative element's slope, and NaN for the elements that pass unchanged."""
    return np.where(x < 0, noise.astype(float), np.nan)


def show_slopes(ax: Axes, slopes: NDArray[Any], norm: Normalize, cmap: Colours) -> AxesImage:
    ax.grid(False)
    return ax.imshow(
        slopes,
        plt.get_cmap(cmap or SLOPES).with_extremes(bad="white"),
        norm,
        aspect=aspect(slopes.shape),
        origin="upper",
        interpolation="none",
    )


def aspect(shape: tuple[int, ...]) -> Any:
    """Keep cells square, unless that would leave a sliver."""
    return "equal" if max(shape) < 4 * min(shape) else "auto"
