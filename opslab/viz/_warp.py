"""A stack of pooling layers, traced back to the picture."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

import opslab
from opslab._checks import integers, real
from opslab.viz import _closeup, _picture, _windows
from opslab.viz import _style as st
from opslab.viz._arrays import Choice, locate
from opslab.viz._draws import is_record
from opslab.viz._picture import Colours, Picture
from opslab.viz._pooling import GRAHAM_RATIO

_FEW_UNITS = 8  # a side: one ratio is repeated until so few are left
_MOST_LINES = 30

Stack = Sequence[opslab.Regions]


def pooling_warp(
    picture: Picture | Sequence[opslab.Draw],
    layers: Any = None,
    *,
    input_size: Choice = None,
    unit: Choice = None,
    plane: Choice = None,
    axes: Choice = None,
    cmap: Colours = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Trace a stack of pooling layers back to the picture, and show how it distorts it.

    On the left, a mesh marks the part of the picture that each final unit stands for. On the
    right, the picture is stretched until those parts are equal, as they are to the last layer.
    One unit is framed in both: on the left, with every pixel that can reach it by pooling.

    Convolutions are not traced: they widen a unit's view further. Where one changes the size
    between two layers, its output is taken to cover its input evenly.

    Parameters
    ----------
    picture : path, PIL.Image.Image, array_like or record
        As for `pooling_regions`. A record alone is traced back to its first input.
    layers : record, float or sequence, optional
        One forward pass from `opslab.record`; or each layer's ``output_ratio`` or `Regions`; or
        one ratio, which is repeated until at most 8 units a side are left. By default, 1/√2.
    input_size : (rows, columns), optional
        The size to which the picture is scaled before the first ratio. By default, its own.
    unit : (row, column), optional
        The final unit to frame. By default, the middle one.
    plane, axes, cmap, ax
        As for `pooling_regions`. Of regions per plane, those of `plane` are traced.
    **options
        How ratios become windows, as for `opslab.pooling_regions`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> pooling_warp(np.eye(36), [0.7, 0.7, 0.7], rng=0).get_title("left")
    '36 by 36 → 11 by 11 in 3 layers'
    """
    if layers is None and is_record(picture):
        layers = picture
        picture, axes = _first_input(layers, axes)
    pixels = _picture.load(picture, plane, axes)  # type: ignore[arg-type]
    size = pixels.shape[:2]
    if is_record(layers):
        if options or input_size is not None:
            raise ValueError("a record fixes the windows, so give nothing else that shapes them")
        stack = [_recorded(draw, plane) for draw in layers if draw.regions is not None]
    else:
        start = size if input_size is None else np.broadcast_to(input_size, 2).tolist()
        stack = _from_ratios(start, GRAHAM_RATIO if layers is None else layers, options)
    _check(stack)
    counts = stack[-1].output_size
    at = tuple(n // 2 for n in counts) if unit is None else integers(unit, "unit")
    if len(at) != 2 or not all(0 <= i < n for i, n in zip(at, counts, strict=True)):
        raise ValueError(f"unit must be a (row, column) within {counts}; got {unit}")

    ax = st.panel(ax, (st.WIDTH, float(np.clip(0.9 + 3.9 * size[0] / size[1], 2.2, 5))))
    small = _picture.thinned(pixels, _closeup.THUMBNAIL_PIXELS)
    _picture.show(ax, small, cmap=cmap, size=size)
    step = -(-max(counts) // _MOST_LINES)
    rows, columns = (size[k] * source(stack, k, np.arange(0, counts[k], step)[1:]) for k in (0, 1))
    mesh = [[(0, y), (size[1], y)] for y in rows] + [[(x, 0), (x, size[0])] for x in columns]
    _windows.rule(
        ax, mesh, st.scale(ax, 2.1 * size[1], size[0]) * max(size) * step / max(counts) / 2
    )
    _closeup.mark(ax, tuple(slice(*size[k] * field(stack, k, at[k])) for k in (0, 1)))

    share = st.widen(ax, 1.1 * size[1])
    warped = ax.inset_axes((1 - share, 0, share, 1), xlabel="final unit")
    _picture.show(warped, _warped(small, stack), _picture.levels(small), cmap=cmap, size=counts)
    _closeup.mark(warped, tuple(slice(i, i + 1) for i in at))
    st.style(warped).set(aspect="auto", xticks=[-(-counts[1] // 2), counts[1]], yticks=[])
    warped.spines["left"].set_visible(False)
    title = "{} by {} → {} by {}".format(*stack[0].input_size, *counts)
    title += f" in {len(stack)} layer{'s' * (len(stack) > 1)}"
    st.label(ax, title + f" (a line every {step} units)" * (step > 1), "column", "row")
    return ax


def source(stack: Stack, axis: int, position: NDArray[Any]) -> NDArray[np.float64]:
    """Trace positions in the last output back to the first input, as shares of its length.

    Two neighbouring windows meet in the middle of their overlap, or of their gap.
    """
    share = position / stack[-1].output_size[axis]
    for regions in reversed(stack):
        starts, stops = regions.starts[axis], regions.stops[axis]
        edges = np.r_[starts[0], (starts[1:] + stops[:-1]) / 2, stops[-1]]
        share = np.interp(share, np.linspace(0, 1, len(edges)), edges) / regions.input_size[axis]
    return share


def field(stack: Stack, axis: int, unit: int) -> NDArray[np.float64]:
    """Find where the inputs that can reach a final unit begin and end, as `source` would say."""
    low, high, length = unit, unit + 1, stack[-1].output_size[axis]
    for regions in reversed(stack):
        count = regions.output_size[axis]
        windows = slice(low * count // length, -(-high * count // length))
        low, high = regions.starts[axis][windows].min(), regions.stops[axis][windows].max()
        length = regions.input_size[axis]
    return np.array([low, high]) / length


def _warped(pixels: NDArray[Any], stack: Stack) -> NDArray[Any]:
    even = (np.arange(_closeup.THUMBNAIL_PIXELS) + 0.5) / _closeup.THUMBNAIL_PIXELS
    for axis, count in enumerate(stack[-1].output_size):
        places = source(stack, axis, even * count) * pixels.shape[axis]
        pixels = pixels.take(places.astype(int), axis)
    return pixels


def _first_input(record: Sequence[opslab.Draw], axes: Choice) -> tuple[NDArray[Any], Choice]:
    if not record or record[0].input is None:
        raise ValueError(
            "the record holds no input; give the picture: pooling_warp(picture, draws)"
        )
    pooled = (draw.axes for draw in record if draw.axes and len(draw.axes) == 2)
    return record[0].input, next(pooled, None) if axes is None else axes


def _recorded(draw: Any, plane: Choice) -> opslab.Regions:
    own = plane if draw.regions.planes else None
    return _windows.of_plane(draw.regions, locate(draw.shape, own, draw.axes, len(draw.axes)))


def _from_ratios(size: Sequence[int], layers: Any, options: dict[str, Any]) -> list[opslab.Regions]:
    if options.get("rng") is not None:  # a seed would give every layer the same draw
        options = options | {"rng": np.random.default_rng(options["rng"])}
    stack: list[opslab.Regions] = []

    def add(layer: Any) -> None:
        lengths = stack[-1].output_size if stack else size
        if not isinstance(layer, opslab.Regions):
            ratios = [real(ratio, "each ratio") for ratio in np.broadcast_to(layer, 2)]
            if not all(0 < ratio <= 1 for ratio in ratios):
                raise ValueError(f"each ratio must lie in (0, 1], not {layer}")
            counts = [max(1, int(n * ratio)) for n, ratio in zip(lengths, ratios, strict=True)]
            layer = opslab.pooling_regions(lengths, counts, **options)
        stack.append(layer)

    if np.iterable(layers):
        for layer in layers:
            add(layer)
    else:
        add(layers)
        while np.isscalar(layers) and layers != 1 and max(stack[-1].output_size) > _FEW_UNITS:
            add(layers)
    return stack


def _check(stack: Stack) -> None:
    if not stack:
        raise ValueError("layers holds no pooling layer")
    for regions in stack:
        if len(regions.input_size) != 2 or regions.planes:
            raise ValueError(f"a warp needs one plane's windows on two axes; got {regions}")
        if any((np.diff(edges) < 0).any() for edges in (*regions.starts, *regions.stops)):
            raise ValueError(f"a warp needs windows that come in order; got {regions}")
    for number, (before, after) in enumerate(pairwise(stack), start=1):
        shrunk = before.output_size != before.input_size
        if shrunk and np.greater_equal(after.input_size, before.input_size).all():
            raise ValueError(
                f"pooling layer {number} takes {after.input_size}, so it does not follow one that"
                f" gave {before.output_size}; slice the record to one forward pass"
            )
