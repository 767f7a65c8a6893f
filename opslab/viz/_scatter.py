"""The arrows of a scatter, forward and backward."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

import opslab
from opslab.viz import _style as st
from opslab.viz._arrays import host

MOST_BOXES = 10
_VALUES, _RESULT, _ARR = 0.0, 2.3, 4.0  # where the three rows of boxes begin
_HEIGHT = 0.8
_WIDEST = 15  # in units of the narrowest box
_MARGIN = 2.3  # for the rows' names
_EMS_TO_A_BOX = 2.2  # the least that keeps its number legible


def scatter(
    arr: ArrayLike,
    indices: ArrayLike,
    values: ArrayLike,
    axis: int = -1,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
    *,
    grad: ArrayLike | None = None,
    lane: Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw where `put_along_axis` sends each value, or where it sends the gradient back.

    A scatter works on each *lane*, a line of cells along `axis`, by itself. One lane is drawn.
    Of a long one you see up to ten values and ten cells, and a caption that says so.

    Parameters
    ----------
    arr, indices, values, axis, reduce, include_self, broadcast
        As for `opslab.put_along_axis`.
    grad : array_like, optional
        The gradient of the result, broadcast to its shape. With it, the backward pass is drawn.
    lane : sequence of int, optional
        The lane's coordinates on the other axes. By default, the first lane.
    ax : Axes, optional

    Examples
    --------
    >>> ax = scatter([1.0, 2.0], [0, 0, 1], [3.0, 4.0, 5.0], reduce="mul")
    >>> ax = scatter([1.0, 2.0], [0, 0, 1], [3.0, 4.0, 5.0], reduce="mul", grad=1)
    """
    arr, indices = host(arr, "arr"), host(indices, "indices")
    if hasattr(values, "dtype"):  # Python's own numbers are left for the operator to convert
        values = host(values, "values")
    whole = opslab.put_along_axis(arr, indices, values, axis, reduce, include_self, broadcast)
    if whole.size == 0:
        raise ValueError(f"arr has shape {whole.shape}: there is no cell to draw")
    where = _lane(whole.shape, axis, lane)
    old, result = arr[where], whole[where]
    index, sent = _senders(whole, indices, np.asarray(values), where, broadcast)
    rows = {"values": sent, "result": result, "arr": old}
    if grad is not None:
        if whole.dtype.kind in "biu":
            raise TypeError(f"{whole.dtype} data has no gradient; give arr a float dtype")
        g = np.broadcast_to(host(grad, "grad"), whole.shape)[where].astype(whole.dtype)
        _, pullback = opslab.vjp(opslab.put_along_axis, old, index, sent, 0, reduce, include_self)
        grad_arr, _, grad_values = pullback(g)[:3]
        rows = {"grad_values": grad_values, "g": g, "grad_arr": grad_arr}

    target = np.where(index < 0, index.astype(np.int64) + len(old), index).astype(np.int64)
    room = np.inf if ax is None else st.room(ax)[0] / (_EMS_TO_A_BOX * st.points()) - _MARGIN
    for most in range(MOST_BOXES, 2, -1):  # the longer the numbers, the fewer the boxes
        hit = np.unique(target[:most])
        spare = np.setdiff1d(np.arange(min(len(old), most)), hit)
        cells = np.union1d(hit, spare[: most - len(hit)])
        shown = {
            name: row[part]
            for (name, row), part in zip(rows.items(), (slice(most), cells, cells), strict=True)
        }
        labels = [st.number(each) for row in (*shown.values(), index[:most], cells) for each in row]
        width = max(1.0, 0.24 * max(map(len, labels)))
        columns = max(len(cells), min(len(index), most))
        if columns * width <= min(_WIDEST, max(room, 4)):
            break
    stays = include_self | ~np.isin(cells, target)

    ax = st.diagram(st.panel(ax, (min(st.WIDTH, 2 + 0.55 * columns * width), 3.3)))
    _draw(ax, shown, index[:most], target[:most], cells, stays, width, grad is not None)
    title = reduce + ("" if include_self else ", include_self=False")
    title += "" if grad is None else ", backward"
    if whole.ndim > 1:
        title += f", lane [{', '.join(':' if i == slice(None) else str(i) for i in where)}]"
    if max(len(index), len(old)) > most:
        title += (
            f"\nshowing {min(len(index), most)} of {len(index):,} values and "
            f"{len(cells)} of {len(old):,} cells; the numbers count them all"
        )
    st.label(ax, title)
    return ax


def _lane(shape: tuple[int, ...], axis: int, lane: Sequence[int] | None) -> tuple[Any, ...]:
    """Make the index that picks a lane from an array of this shape."""
    others = np.delete(shape, axis).tolist()
    lane = [0] * len(others) if lane is None else np.atleast_1d(lane).tolist()
    if len(lane) != len(others) or not all(-n <= i < n for i, n in zip(lane, others, strict=True)):
        raise ValueError(f"lane must be a position in the other axes, {others}; got {lane}")
    where: list[Any] = [i % n for i, n in zip(lane, others, strict=True)]
    where.insert(axis % len(shape), slice(None))
    return tuple(where)


def _senders(
    whole: NDArray, indices: NDArray, values: NDArray, where: tuple[Any, ...], broadcast: bool
) -> tuple[NDArray, NDArray]:
    """Pick out the indices and values that belong to one lane."""
    axis = where.index(slice(None))
    if broadcast:
        shape = (*whole.shape[:axis], indices.shape[axis], *whole.shape[axis + 1 :])
        indices = np.broadcast_to(indices, shape)
    elif any(d != axis and i >= indices.shape[d] for d, i in enumerate(where)):
        return np.zeros(0, np.int64), np.zeros(0, whole.dtype)
    elif values.ndim:
        values = values[tuple(map(slice, indices.shape))]
    return indices[where], np.broadcast_to(values, indices.shape)[where].astype(whole.dtype)


def _draw(
    ax: Axes,
    rows: dict[str, NDArray],
    index: NDArray,
    target: NDArray,
    cells: NDArray,
    stays: NDArray,
    width: float,
    backward: bool,
) -> None:
    top, _, bottom = rows.values()
    columns = max(len(index), len(cells))
    colors = [st.GRADIENT] * 3 if backward else [st.SECOND, st.OUTPUT, st.INPUT]

    limits = {"xlim": (-_MARGIN, columns * width + 0.1), "ylim": (5.5, -0.75)}
    size = min(st.points(), 0.38 * st.scale(ax, *map(np.ptp, limits.values())))
    note = partial(st.note, ax, fontsize=size)

    points: list[Callable[..., st.Point]] = []
    for (name, row), y, color in zip(rows.items(), (_VALUES, _RESULT, _ARR), colors, strict=True):
        at = (width * (columns - len(row)) / 2, y)
        points.append(st.grid(ax, row, at, color=color, cell=(width, _HEIGHT), fontsize=size))
        note((-0.2, y + _HEIGHT / 2), name, st.shade(color), ha="right")
    value_at, result_at, arr_at = points
    for name, numbers, box, y in [
        ("indices", index, value_at, -0.35),
        ("cell", cells, arr_at, 5.2),
    ]:
        note((-0.2, y), name, st.shade(st.MUTED), ha="right")
        for k, each in enumerate(numbers):
            note((box(0, k)[0], y), st.number(each), st.shade(st.MUTED))

    def link(member: st.Point, cell: st.Point, color: str, live: bool) -> None:
        if not live:
            ax.plot(*zip(member, cell, strict=True), ":", color=st.MUTED, lw=1)
        else:
            st.arrow(ax, *((cell, member) if backward else (member, cell)), color)

    for k, column in enumerate(np.searchsorted(cells, target)):
        rivals = np.flatnonzero(target == target[k])
        x, y = result_at(0, column, "top")
        x += 0.7 * width * ((np.searchsorted(rivals, k) + 0.5) / len(rivals) - 0.5)
        link(value_at(0, k, "bottom"), (x, y), colors[0], not backward or top[k] != 0)
    for k in np.flatnonzero(stays).tolist():
        live = not backward or bottom[k] != 0
        link(arr_at(0, k, "top"), result_at(0, k, "bottom"), colors[2], live)
    ax.set(**limits)
