"""An array as a grid, linked to the strip of memory that it reads."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from opslab.viz import _style as st
from opslab.viz._arrays import device_strides, host

MOST_SLOTS, MOST_ROWS = 24, 6
_ROW_COLORS = (st.INPUT, st.OUTPUT, st.RANDOM, st.MUTED, st.GRADIENT)
_LEVEL = 0.75  # in slots, from one stride's arrow to the next
_MARGIN = 2.4  # in slots, for the rows' names
_EMS_TO_A_SLOT = 1.35  # the least that keeps two digits legible


class _Layout(NamedTuple):
    """What a figure needs to know of an array whose memory may be on a GPU."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int


def strides(
    x: ArrayLike, mark: Sequence[int] | None = None, *, title: str = "", ax: Axes | None = None
) -> Axes:
    """Draw an array's memory as a strip of numbered slots, and under it the array as a grid.

    Each row of the grid has the colour of its slots, and one arrow per axis shows that axis's
    stride. Slots are counted in items, from the lowest address that `x` uses (in bytes, if a
    stride is no whole number of items). Of a large array, the leading corner is drawn.
    Values too long for a box are replaced by letters.

    Parameters
    ----------
    x : array_like
        An array or tensor in any layout.
    mark : sequence of int, optional
        The index of an element to light up in both places, with the sum that finds its slot.
    title : str, optional
    ax : Axes, optional

    Examples
    --------
    >>> ax = strides(np.arange(12).reshape(3, 4).T, mark=(2, 1))
    """
    values = host(x)
    if values.nbytes == 0:
        raise ValueError(
            f"x has shape {values.shape} and dtype {values.dtype}: it uses no memory to draw"
        )
    layout = _Layout(values.shape, device_strides(x) or values.strides, values.itemsize)
    unit = _unit(layout)
    steps = [stride // unit for stride in layout.strides]
    room = np.inf if ax is None else st.room(ax)[0] / (_EMS_TO_A_SLOT * st.points()) - _MARGIN
    most = int(np.clip(room, 12, MOST_SLOTS))
    corner = values[_corner(layout, most)] if values.ndim else values
    slots = slots_of(layout, corner.shape)
    labels = np.array([str(each).removesuffix(".0") for each in corner.flat]).reshape(corner.shape)
    lettered = not all(re.fullmatch(r"[-.\w]{1,3}", label) for label in labels.flat)
    if lettered:
        labels = np.array(list(ascii_lowercase))[np.searchsorted(np.unique(slots), slots), ...]
    row = np.arange(corner.size).reshape(corner.shape) // (corner.shape or (1,))[-1]
    fills = np.array([st.tint(color, 0.3) for color in _ROW_COLORS])[row % len(_ROW_COLORS)]

    facts = [
        f"shape {values.shape}",
        f"strides {tuple(steps)} in {'items' if unit == values.itemsize else 'bytes'}",
    ]
    if mark is not None:
        mark = tuple(np.atleast_1d(mark).tolist())
        if len(mark) != values.ndim or not all(
            0 <= i < n for i, n in zip(mark, corner.shape, strict=True)
        ):
            raise ValueError(f"mark must index the part that is drawn, {corner.shape}; got {mark}")
        fills[mark] = st.HIGHLIGHT
        terms = [f"{i}·{s if s >= 0 else f'({s})'}" for i, s in zip(mark, steps, strict=True)]
        facts += [
            f"{list(mark)} is in slot {' + '.join([str(slots.flat[0]), *terms])} = {slots[mark]}"
        ]
    if lettered:
        facts += ["letters stand for the values"]
    if corner.shape != values.shape:
        facts += [f"showing only the leading {corner.shape}"]

    strip = _strip(slots, most)
    grid_top = 1.6 + 0.2 * max(4, len(str(strip[-1])))  # below the slots' numbers
    blocks = np.stack([labels, fills, slots.astype(str)]).reshape(
        3, -1, *(1, 1, *corner.shape)[-2:]
    )
    _, count, rows, columns = blocks.shape
    grid_right = count * (columns + 0.5)
    beside = grid_right + 9.5 < min(room * 0.75, 23.5)  # otherwise the facts go under the grid
    right = max(len(strip), grid_right + 9.5 * beside, min(room * 0.75, 17))
    bottom = grid_top + (max(rows, 0.7 * len(facts)) if beside else rows + 0.9 * len(facts) + 0.3)
    top = -0.5 - _LEVEL * sum(n > 1 for n in corner.shape)
    inches = min(0.44, st.WIDTH / (right + _MARGIN))

    ax = st.diagram(st.panel(ax, (inches * (right + _MARGIN), inches * (bottom - top) + 0.55)))
    slot = st.scale(ax, right + _MARGIN, bottom - top)
    size = min(st.points(), slot * min(0.6, 1.2 / max(map(len, labels.flat))))
    place = _draw_strip(ax, strip, slots, labels, fills, size)
    _draw_strides(ax, place, slots, steps, min(0.8 * st.points(), 0.6 * slot))
    for k in range(count):
        text, colors, numbers = blocks[:, k]
        at = (k * (columns + 0.5), grid_top)
        point = st.grid(ax, text, at, color=st.MUTED, fills=colors, fontsize=size)
        if mark is not None and st.HIGHLIGHT in colors:
            i, j = np.argwhere(colors == st.HIGHLIGHT)[0]
            st.outline(ax, point(i - 0.5, j - 0.5), (1, 1), st.INK, 1.5)
            st.outline(ax, (place[int(numbers[i, j])] - 0.5, 0), (1, 1), st.INK, 1.5)
    for name, y in [("memory", 0.5), ("slot", 1.38), ("array", grid_top + 0.5)]:
        st.note(ax, (-0.25, y), name, st.shade(st.MUTED), ha="right", fontsize=size)
    at = (grid_right + 0.2, grid_top) if beside else (0, grid_top + rows + 0.4)
    st.note(ax, at, "\n".join(facts), ha="left", va="top", linespacing=1.5, fontsize=size)
    st.label(ax, title)
    ax.set(xlim=(-2.3, right + 0.1), ylim=(bottom + 0.1, top))
    return ax


def slots_of(x: NDArray | _Layout, corner: tuple[int, ...] | None = None) -> NDArray[np.int64]:
    """Find the slot of each element of `x`, or of those in a leading `corner`.

    >>> slots_of(np.zeros((2, 3))[::-1, ::2])
    array([[3, 5],
           [0, 2]])
    """
    steps = [stride // _unit(x) for stride in x.strides]
    origin = -sum(step * (n - 1) for step, n in zip(steps, x.shape, strict=True) if step < 0)
    return np.asarray(origin + np.tensordot(steps, np.indices(corner or x.shape), 1), np.int64)


def _unit(x: NDArray | _Layout) -> int:
    return x.itemsize if all(stride % x.itemsize == 0 for stride in x.strides) else 1


def _corner(x: _Layout, most: int) -> tuple[slice, ...]:
    """Shorten the longest axes until what is left, with its gaps, fits on the strip."""
    kept = [min(n, MOST_ROWS) for n in x.shape[:-1]] + [min(n, most) for n in x.shape[-1:]]
    while math.prod(kept) > most or len(_strip(slots_of(x, tuple(kept)), most)) > most:
        kept[kept.index(max(kept))] -= 1
    return tuple(map(slice, kept))


def _strip(slots: NDArray, most: int) -> list[int | None]:
    """List the slots to draw. None stands for a long run that the picture skips."""
    used = np.unique(slots).tolist()
    if used[-1] - used[0] < most:
        return list(range(used[0], used[-1] + 1))
    strip: list[int | None] = used[:1]
    for before, slot in pairwise(used):
        strip += [slot] if slot == before + 1 else [None, slot]
    return strip


def _draw_strip(
    ax: Axes,
    strip: list[int | None],
    slots: NDArray,
    labels: NDArray,
    fills: NDArray,
    size: float,
) -> dict[int | None, float]:
    """Draw the memory, and return the horizontal position of each slot."""
    held: dict[int | None, tuple[str, str]] = {None: ("…", "white")}
    for slot, label, fill in zip(slots.flat, labels.flat, fills.flat, strict=True):
        if slot not in held or fill == st.HIGHLIGHT:  # broadcast elements share a slot
            held[slot] = label, fill
    text, colors = zip(*(held.get(slot, ("", "white")) for slot in strip), strict=True)
    point = st.grid(ax, text, color=st.MUTED, fills=colors, fontsize=size)
    place = {slot: point(0, k)[0] for k, slot in enumerate(strip)}
    turn = {"rotation": 60 if len(str(strip[-1])) > 3 else 0, "va": "top"}
    for slot in strip:
        if slot is not None:
            st.note(
                ax, (place[slot], 1.25), str(slot), st.shade(st.MUTED), fontsize=0.85 * size, **turn
            )
    return place


def _draw_strides(
    ax: Axes, place: dict[int | None, float], slots: NDArray, steps: list[int], size: float
) -> None:
    """Draw one arrow per axis, from the first element to its neighbour along that axis."""
    first, middle = slots.flat[0], (min(place.values()) + max(place.values())) / 2
    axes = [axis for axis in reversed(range(slots.ndim)) if slots.shape[axis] > 1]
    for level, axis in enumerate(axes):
        start, end, y = place[first], place[first + steps[axis]], -0.4 - _LEVEL * level
        ax.plot([start, start, np.nan, end, end], [0, y, np.nan, 0, y], ":", color=st.MUTED, lw=0.8)
        ax.plot(start, y, "o", color=st.ink(), markersize=0.4 * size)
        if end != start:
            st.arrow(ax, (start, y), (end, y), shrinkA=0, shrinkB=0)
        on_left = min(start, end) > max(middle, 4)
        at = (min(start, end) - 0.2 if on_left else max(start, end) + 0.2, y)
        label = f"axis {axis}: {steps[axis]:+}".replace("-", "\N{MINUS SIGN}")
        backing = {"fc": ax.get_facecolor(), "ec": "none", "pad": 0}
        st.note(ax, at, label, ha="right" if on_left else "left", fontsize=size, bbox=backing)
