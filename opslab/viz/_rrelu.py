"""The slopes that RReLU drew for an array."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import ArrayLike

import opslab
from opslab.viz import _style as st

_MOST_CELLS_A_SIDE = 128
_SLOPES = LinearSegmentedColormap.from_list(
    "slopes", [st.tint(st.RANDOM, 0.4), st.RANDOM, st.shade(st.RANDOM, 0.35)]
).with_extremes(bad="white")


def rrelu_noise(
    x: ArrayLike,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = True,
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Map the slope that RReLU gives each negative element. The others, which pass, are white.

    Parameters
    ----------
    x : array_like
        Of any rank. The map shows the first plane of the last two axes, up to 128 elements a
        side, and its title says what was left out.
    lower, upper, training, **options
        As for `opslab.rrelu`. The same ``rng`` gives the same slopes as there.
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
    _, noise = opslab.rrelu(x, lower, upper, training, return_noise=True, **options)
    x, noise = np.atleast_1d(x, noise)
    if x.size == 0:
        raise ValueError(f"x has shape {x.shape}, so there is nothing to draw")
    spans = [slice(None if n <= _MOST_CELLS_A_SIDE else _MOST_CELLS_A_SIDE) for n in x.shape[-2:]]
    shown = (*[0] * (x.ndim - 2), *spans)
    slopes = np.atleast_2d(np.where(x[shown] < 0, noise[shown].astype(float), np.nan))
    title = "RReLU slopes"
    if slopes.size < x.size:
        index = ["0"] * (x.ndim - 2) + [f":{span.stop or ''}" for span in spans]
        title += f" of x[{', '.join(index)}]"

    ax = st.panel(ax, (6.0, 4.0 if len(slopes) > 1 else 1.8))
    bounds: dict[str, Any] = {"vmin": lower, "vmax": upper} if options.get("noise") is None else {}
    aspect: Any = "equal" if max(slopes.shape) < 4 * min(slopes.shape) else "auto"
    image = ax.imshow(slopes, cmap=_SLOPES, interpolation="nearest", aspect=aspect, **bounds)
    st.colorbar(ax, image, "slope (white: x ≥ 0)")
    st.whole_ticks(ax)
    st.label(ax, title, "column", "row")
    return ax
