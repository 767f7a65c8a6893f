"""Pooling regions: which windows to pool, as a value that can be drawn, shown and reused."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opslab._checks import choice, flag, integer, integers, per_axis, real
from opslab._dtypes import FLOATS, INTEGERS, checked
from opslab._rng import RngLike, generator
from opslab.backends import cpu
from opslab.backends.protocol import Shape
from opslab.ops._operands import broadcasts_to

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
        lengths = _input_lengths(input_size)
        sides = _edges(starts, "starts", len(lengths)), _edges(stops, "stops", len(lengths))
        planes = _common_planes(*sides)
        counts = tuple(edges.shape[-1] for edges in sides[0])
        table = _new_table(planes, counts)
        for axis, (start, stop) in enumerate(zip(*sides, strict=True)):
            _check_windows(axis, start, stop, lengths[axis])
        for side, edges in enumerate(sides):
            whole = [np.broadcast_to(e, (*planes, e.shape[-1])).astype(np.int64) for e in edges]
            table[:, side] = np.concatenate(whole, axis=-1).reshape(-1, sum(counts))
        self._keep(lengths, counts, planes, table)

    def _keep(self, lengths: Shape, counts: Shape, planes: Shape, table: np.ndarray) -> Regions:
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
        table = _new_table(planes, self._output_size)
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


def pooling_regions(
    input_size: Any,
    output_size: Any = None,
    kernel_size: Any = None,
    random_u: Any = None,
    *,
    output_ratio: Any = None,
    sequence: str = "pseudorandom",
    overlapping: bool = False,
    planes: Any = (),
    rng: RngLike = None,
) -> Regions:
    r"""Draw the windows of fractional pooling.

    Along an axis of :math:`n` inputs and :math:`m` outputs, the pseudorandom edges are

    .. math:: e_i = \lfloor (i + v) \alpha \rfloor - \lfloor v \alpha \rfloor

    in float32, as in Paddle. With no kernel, :math:`\alpha = n / m`, window :math:`i` is
    :math:`[e_i, e_{i+1})`, and :math:`v = u \min((q + 2) / \alpha - 1, (n + 1 - q) / \alpha -
    (m - 1))` with :math:`q = \lfloor n / m \rfloor`. With a kernel :math:`k`,
    :math:`\alpha = (n - k) / (m - 1)`, :math:`v = u`, and the window is :math:`[e_i, e_i + k)`.
    Where rounding would break it, an edge is moved so that the sequence stays legal: it spans the
    whole axis, in steps of :math:`\lfloor \alpha \rfloor` or :math:`\lceil \alpha \rceil`.

    Parameters
    ----------
    input_size : int or sequence of int
        The length :math:`n` of each pooled axis.
    output_size : int or sequence of (int or None)
        :math:`m`, with :math:`1 \le m \le n`. None keeps an axis's length.
    kernel_size : int or sequence of int, optional
        :math:`k`, with :math:`m + k - 1 \le n`. Without it the windows are disjoint.
    random_u : float or array_like, optional
        :math:`u` in (0, 1): one for all axes, one per axis, or of shape ``(*planes, axes)``.
        Without it, one per axis and plane is drawn from ``rng``.
    output_ratio : float or sequence of float
        In place of ``output_size``: ``m = int(n * ratio)``, with the ratio in (0, 1].
    sequence : {"pseudorandom", "random"}
        ``"random"`` shuffles the long steps among the short ones (Graham, arXiv:1412.6071). It
        takes neither ``kernel_size`` nor ``random_u``.
    overlapping : bool
        Extend each window by one element, up to the end of the axis. Not with ``kernel_size``.
    planes : tuple of int
        Draw separate windows for each plane of a batch of this shape.
    rng : None, seed or Generator
        None is the global generator: see `seed`.

    Returns
    -------
    Regions
        With at most ``2**28`` windows, summed over the axes and planes.

    Examples
    --------
    >>> import opslab
    >>> opslab.pooling_regions((5, 7), (3, 4), random_u=0.3)
    Regions (5, 7) -> (3, 4)
      axis 0: [0, 2) [2, 3) [3, 5)
      axis 1: [0, 2) [2, 3) [3, 5) [5, 7)
    """
    lengths, planes = _input_lengths(input_size), integers(planes, "planes", least=0)
    if max(planes, default=0) > MAX_WINDOWS:
        raise ValueError(f"planes must have lengths up to 2**28, not {planes}")
    scheme = Scheme(
        len(lengths), output_size, kernel_size, random_u, output_ratio, sequence, overlapping
    )
    return scheme.draw(lengths, scheme.output_size(lengths), planes, rng)


class Scheme:
    """The arguments that shape the windows, checked as far as is possible without an input."""

    __slots__ = ("kernels", "overlapping", "ratios", "shuffled", "sizes", "u")

    def __init__(
        self,
        rank: int,
        output_size: Any,
        kernel_size: Any,
        random_u: Any,
        output_ratio: Any,
        sequence: str,
        overlapping: bool,
    ) -> None:
        if (output_size is None) == (output_ratio is None):
            raise ValueError("give exactly one of output_size, output_ratio and regions")
        self.sizes: list[int | None] = []
        self.ratios: list[float] = []
        if output_ratio is None:
            sizes = per_axis(output_size, "output_size", rank)
            self.sizes = [m if m is None else integer(m, "output_size", 1) for m in sizes]
        else:
            ratios = per_axis(output_ratio, "output_ratio", rank)
            self.ratios = [real(ratio, "output_ratio") for ratio in ratios]
            if not all(0 < ratio <= 1 for ratio in self.ratios):
                raise ValueError(f"output_ratio must lie in (0, 1], not {output_ratio!r}")

        self.shuffled = choice(sequence, "sequence", ("pseudorandom", "random")) == "random"
        self.overlapping = flag(overlapping, "overlapping")
        self.kernels = [0] * rank  # 0: no kernel
        if kernel_size is not None:
            kernels = per_axis(kernel_size, "kernel_size", rank)
            self.kernels = [integer(k, "kernel_size", 1) for k in kernels]
            if self.shuffled or self.overlapping:
                other = "sequence='random'" if self.shuffled else "overlapping=True"
                raise ValueError(f"{other} does not combine with kernel_size; drop one of them")
        if random_u is not None and self.shuffled:
            raise ValueError("sequence='random' has no use for random_u; fix its draw with rng")
        self.u = None if random_u is None else _checked_u(random_u, rank)

    def output_size(self, lengths: Shape) -> Shape:
        """Return the number of windows along axes of these lengths, if they fit."""
        if self.ratios:
            counts = [int(n * ratio) for n, ratio in zip(lengths, self.ratios, strict=True)]
        else:
            counts = [m or n for n, m in zip(lengths, self.sizes, strict=True)]
        for n, m, k in zip(lengths, counts, self.kernels, strict=True):
            if not 1 <= m <= n:
                asked = f"output_ratio={self.ratios}" if self.ratios else "output_size"
                raise ValueError(
                    f"{asked} asks for {m} outputs from a pooled axis of length {n} (input size "
                    f"{lengths}); need 1 <= outputs <= length"
                )
            if m + k - 1 > n:
                raise ValueError(
                    f"{m} windows of kernel_size {k} do not fit an axis of length {n}; "
                    "need output_size + kernel_size - 1 <= length"
                )
        return tuple(counts)

    def draw(self, lengths: Shape, counts: Shape, planes: Shape, rng: RngLike) -> Regions:
        """Draw so many windows along axes of these lengths, separately for each of ``planes``."""
        u = self.u
        if u is not None and u.ndim > 1:
            planes = planes or u.shape[:-1]
            if not broadcasts_to(u.shape[:-1], planes):
                raise ValueError(f"random_u has shape {u.shape}; need {(*planes, len(lengths))}")
        table = _new_table(planes, counts)
        if self.shuffled:
            _shuffle_steps(table, lengths, counts, self.overlapping, generator(rng))
        else:
            if u is None:
                u = generator(rng).random(len(table) * len(lengths))
            elif planes:
                u = np.broadcast_to(u, (*planes, len(lengths))).ravel()
            cpu.pseudorandom_windows(table, u, lengths, counts, self.kernels, self.overlapping)
        return Regions.__new__(Regions)._keep(lengths, counts, planes, table)


def _shuffle_steps(
    table: np.ndarray, lengths: Shape, counts: Shape, overlapping: bool, rng: np.random.Generator
) -> None:
    for n, m, end in zip(lengths, counts, itertools.accumulate(counts), strict=True):
        steps = np.full((len(table), m), n // m)
        steps[:, : n % m] += 1
        stops = rng.permuted(steps, axis=1, out=steps).cumsum(axis=1)
        table[:, 0, end - m : end] = stops - steps
        table[:, 1, end - m : end] = np.minimum(stops + 1, n) if overlapping else stops


def _checked_u(random_u: Any, rank: int) -> np.ndarray:
    if type(random_u) is float and 0 < random_u < 1:
        return np.array([random_u] * rank)
    u = cpu.asarray(random_u, "random_u")
    checked(u.dtype, "random_u", FLOATS | INTEGERS)
    if u.ndim and u.shape[-1] != rank:
        raise ValueError(
            f"random_u has shape {u.shape}; it must be one float, or have {rank} along its last "
            "axis, one per pooled axis"
        )
    u = u.astype(np.float64, order="C") if u.ndim else np.full(rank, float(u))
    if u.size and not (u.min() > 0 and u.max() < 1):
        outside = u[~((u > 0) & (u < 1))][0]
        raise ValueError(f"random_u must lie in (0, 1), or be None to draw it, not {outside}")
    return u


def _input_lengths(input_size: Any) -> Shape:
    lengths = integers(input_size, "input_size", least=1)
    if not lengths or max(lengths) > MAX_LENGTH:
        raise ValueError(f"input_size must be one or more lengths up to 2**53, not {lengths}")
    return lengths


def _new_table(planes: Shape, counts: Shape) -> np.ndarray:
    rows, windows = math.prod(planes), sum(counts)
    if max(rows, 1) * windows > MAX_WINDOWS:
        raise ValueError(
            f"output_size {counts} for planes {planes} is more than 2**28 windows; "
            "pool in parts, or let the planes share their regions"
        )
    return np.empty((rows, 2, windows), np.int64)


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
