"""Pooling regions: which windows to pool, as a value that can be drawn, shown and reused."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opslab._checks import integers
from opslab._dtypes import INT64, INTEGERS, checked
from opslab.backends import cpu
from opslab.backends.operands import broadcasts_to
from opslab.backends.protocol import Shape

MAX_LENGTH = 2**53  # of an axis
MAX_WINDOWS = 2**28  # summed over the axes and planes: a table of 4 GiB


class Regions:
    """The half-open windows ``[start, stop)`` along each pooled axis.

    An output element pools the box made of one window from each axis. Windows may overlap, leave
    gaps and come in any order. `pooling_regions` draws the usual ones.

    Parameters
    ----------
    input_size : int or sequence of int
        The length of each pooled axis.
    starts, stops : sequence of integer arrays
        One per pooled axis, of shape ``(m,)``, or ``(*planes, m)`` for regions per plane.
        They need ``0 <= start < stop <= length``, and are copied.

    Attributes
    ----------
    input_size, output_size, planes : tuple of int
    starts, stops : tuple of read-only int64 arrays, of shape ``(*planes, m)``

    Examples
    --------
    >>> import numpy as np, opslab
    >>> halves = opslab.Regions((2, 4), starts=([0], [0, 2]), stops=([2], [2, 4]))
    >>> halves
    Regions (2, 4) -> (1, 2)
      axis 0: [0, 2)
      axis 1: [0, 2) [2, 4)
    >>> opslab.fractional_max_pool2d(np.arange(8).reshape(2, 4), regions=halves)
    array([[5, 7]])
    """

    __slots__ = ("_input_size", "_output_size", "_planes", "_table")

    def __init__(self, input_size: Any, starts: Sequence[Any], stops: Sequence[Any]) -> None:
        lengths = input_lengths(input_size)
        sides = _edges(starts, "starts", len(lengths)), _edges(stops, "stops", len(lengths))
        planes = _common_planes(*sides)
        counts = tuple(edges.shape[-1] for edges in sides[0])
        table = new_table(planes, counts)
        for axis, (start, stop) in enumerate(zip(*sides, strict=True)):
            _check_windows(axis, start, stop, lengths[axis])
        for side, edges in enumerate(sides):
            whole = [np.broadcast_to(e, (*planes, e.shape[-1])).astype(np.int64) for e in edges]
            table[:, side] = np.concatenate(whole, axis=-1).reshape(-1, sum(counts))
        self._adopt(lengths, counts, planes, table)

    def _adopt(self, lengths: Shape, counts: Shape, planes: Shape, table: np.ndarray) -> Regions:
        """Take a table of windows that is known to be right."""
        if type(table) is np.ndarray:
            table.setflags(write=False)  # the kernels trust it
        self._input_size, self._output_size, self._planes = lengths, counts, planes
        self._table = table
        return self

    @property
    def input_size(self) -> Shape:
        """The length of each pooled axis."""
        return self._input_size

    @property
    def output_size(self) -> Shape:
        """The number of windows along each pooled axis."""
        return self._output_size

    @property
    def planes(self) -> Shape:
        """The shape of the planes that have windows of their own; ``()`` if all share them."""
        return self._planes

    @property
    def starts(self) -> tuple[np.ndarray, ...]:
        """The first element of each window, per axis."""
        return self._side(0)

    @property
    def stops(self) -> tuple[np.ndarray, ...]:
        """One past the last element of each window, per axis."""
        return self._side(1)

    def _side(self, side: int) -> tuple[np.ndarray, ...]:
        edges = self._table[:, side].reshape(*self.planes, sum(self.output_size))
        edges.setflags(write=False)  # again: torch.compile makes the arrays it traces writeable
        return tuple(np.split(edges, np.cumsum(self.output_size)[:-1], axis=-1))

    def table_for(self, planes: Shape) -> np.ndarray:
        """Return the windows as the kernels read them, for an array with these batch axes."""
        if not self._planes or self._planes == planes:
            return self._table
        if not broadcasts_to(self._planes, planes):
            raise ValueError(
                f"regions has planes {self._planes}, but the axes of x that are not pooled have "
                f"shape {planes}"
            )
        table = new_table(planes, self._output_size)
        table.reshape(*planes, *table.shape[1:])[...] = self._table.reshape(
            *self._planes, *table.shape[1:]
        )
        return table

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Regions):
            return NotImplemented
        return self._sizes() == other._sizes() and np.array_equal(self._table, other._table)

    def __hash__(self) -> int:
        return hash(self._sizes())

    def _sizes(self) -> tuple[Shape, Shape, Shape]:
        return self.input_size, self.output_size, self.planes

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Regions, (self.input_size, self.starts, self.stops)

    def __repr__(self) -> str:
        title, axes = self._first_plane()
        lines = [title]
        for axis, (starts, stops) in enumerate(axes):
            windows = [f"[{a}, {b})" for a, b in zip(starts[:8], stops[:8], strict=True)]
            if len(starts) > 8:
                windows[-2:] = "...", f"[{starts[-1]}, {stops[-1]})"
            lines.append(f"  axis {axis}: {' '.join(windows)}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        from opslab.ops._regions_html import regions_html

        return regions_html(*self._first_plane(), self.input_size)

    def _first_plane(self) -> tuple[str, list[tuple[np.ndarray, np.ndarray]]]:
        title = f"Regions {self.input_size} -> {self.output_size}"
        if 0 in self.planes:
            return f"{title} for no planes", []
        if self.planes:
            title += f" for each of {self.planes} planes, the first shown"
        first = (0,) * len(self.planes)
        return title, [(a[first], b[first]) for a, b in zip(self.starts, self.stops, strict=True)]


def input_lengths(input_size: Any) -> Shape:
    """Check the lengths of the pooled axes."""
    lengths = integers(input_size, "input_size", least=1)
    if not lengths or max(lengths) > MAX_LENGTH:
        raise ValueError(f"input_size must be one or more lengths up to 2**53, not {lengths}")
    return lengths


def new_table(planes: Shape, counts: Shape, empty: Any = np.empty) -> np.ndarray:
    """Allocate a table of windows."""
    rows, windows = math.prod(planes), sum(counts)
    if max(rows, 1) * windows > MAX_WINDOWS:
        raise ValueError(
            f"output_size {counts} for planes {planes} is more than 2**28 windows; "
            "pool in parts, or let the planes share their regions"
        )
    return empty((rows, 2, windows), INT64)


def _edges(arrays: Any, name: str, rank: int) -> list[np.ndarray]:
    if not hasattr(arrays, "__len__"):
        raise TypeError(f"{name} must be a sequence of integer arrays, not {arrays!r}")
    if len(arrays) != rank:
        raise ValueError(f"{name} must hold {rank} arrays, one per pooled axis, not {len(arrays)}")
    edges = [cpu.asarray(array, name) for array in arrays]
    for array in edges:
        if not array.ndim or not array.shape[-1]:
            raise ValueError(f"{name} has an array of shape {array.shape}; need (m,) with m >= 1")
        checked(array.dtype, name, INTEGERS)
    return edges


def _common_planes(starts: list[np.ndarray], stops: list[np.ndarray]) -> Shape:
    shapes = [array.shape for array in starts + stops]
    planes = {shape[:-1] for shape in shapes} - {()}
    if len(planes) > 1 or [a.shape[-1] for a in starts] != [b.shape[-1] for b in stops]:
        raise ValueError(
            f"starts has shapes {shapes[: len(starts)]} and stops {shapes[len(starts) :]}; "
            "each axis needs as many starts as stops, and all need the same planes"
        )
    return planes.pop() if planes else ()


def _check_windows(axis: int, starts: np.ndarray, stops: np.ndarray, length: int) -> None:
    starts, stops = np.broadcast_arrays(starts, stops)
    bad = (starts < 0) | (stops <= starts) | (stops > length)
    if bad.any():
        at = np.unravel_index(bad.argmax(), bad.shape)
        raise ValueError(
            f"window {at[-1]} of axis {axis} is [{starts[at]}, {stops[at]}), which is empty or "
            f"out of bounds; need 0 <= starts < stops <= {length}"
        )
