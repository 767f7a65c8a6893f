"""The arguments that shape fractional pooling's windows, and the draw that they describe."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import numpy as np

from opslab._checks import axis_number, choice, flag, integer, integers, per_axis, real
from opslab._dtypes import FLOATS, INTEGERS, checked
from opslab._rng import RngLike, generator
from opslab.backends import CPU
from opslab.backends.operands import broadcasts_to
from opslab.backends.protocol import Backend, Shape
from opslab.ops.regions import MAX_WINDOWS, Regions, input_lengths, new_table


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
        :math:`m`, with :math:`1 \le m \le n`. None leaves an axis alone.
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
    lengths, planes = input_lengths(input_size), integers(planes, "planes", least=0)
    if max(planes, default=0) > MAX_WINDOWS:
        raise ValueError(f"planes must have lengths up to 2**28, not {planes}")
    scheme = Scheme(output_size, kernel_size, random_u, output_ratio, sequence, overlapping)
    u = None if random_u is None else checked_u(random_u, len(lengths))
    return scheme.geometry(lengths, planes if planes or u is None else u.shape[:-1]).draw(u, rng)


class Scheme(NamedTuple):
    """The arguments of pooling, as given. Functions, layers and bridges all forward this."""

    output_size: Any = None
    kernel_size: Any = None
    random_u: Any = None
    output_ratio: Any = None
    sequence: str = "pseudorandom"
    overlapping: bool = False
    per_plane: bool = False
    regions: Regions | None = None
    axes: Any = None

    def check(self, rank: int) -> None:
        """Check all that can be checked without an input."""
        if self.regions is None:
            self._per_axis(rank)
        else:
            self._check_own_regions()
        if self.random_u is not None:
            checked_u(self.random_u, rank)
        if self.axes is not None and len(set(integers(self.axes, "axes"))) != rank:
            raise ValueError(f"axes must name {rank} different axes, not {self.axes!r}")

    def fitted(self, shape: Shape, rank: int, u_shape: Shape) -> tuple[Shape, Geometry | None]:
        """Return the axes to pool in an input, and what to draw, unless there are ``regions``."""
        axes = pooled_axes(shape, rank, self.axes)
        lengths = tuple([shape[axis] for axis in axes])
        if self.regions is None:
            per_plane = flag(self.per_plane, "per_plane") or len(u_shape) > 1
            planes = [length for axis, length in enumerate(shape) if axis not in axes]
            return axes, self.geometry(lengths, tuple(planes) if per_plane else ())
        self._check_own_regions()
        if self.regions.input_size != lengths:
            raise ValueError(
                f"regions has input_size {self.regions.input_size}, but the pooled axes of x have "
                f"{lengths}"
            )
        return axes, None

    def geometry(self, lengths: Shape, planes: Shape) -> Geometry:
        """Count the windows along axes of these lengths, and check that they fit."""
        sizes, kernels = self._per_axis(len(lengths))
        by_ratio = self.output_ratio is not None
        counts = [
            n if size is None else int(n * size) if by_ratio else size
            for n, size in zip(lengths, sizes, strict=True)
        ]
        for n, m, k in zip(lengths, counts, kernels, strict=True):
            if not 1 <= m <= n:
                asked = f"output_ratio={sizes}" if by_ratio else "output_size"
                raise ValueError(
                    f"{asked} asks for {m} outputs from a pooled axis of length {n} (input size "
                    f"{lengths}); need 1 <= outputs <= length"
                )
            if m + k - 1 > n:
                raise ValueError(
                    f"{m} windows of kernel_size {k} do not fit an axis of length {n}; "
                    "need output_size + kernel_size - 1 <= length"
                )
        variant = self.sequence, bool(self.overlapping)
        return Geometry(lengths, tuple(counts), tuple(kernels), *variant, planes)

    def _per_axis(self, rank: int) -> tuple[list[Any], list[int]]:
        """Return each axis's output size or ratio, and its kernel size or 0."""
        if (self.output_size is None) == (self.output_ratio is None):
            raise ValueError("give exactly one of output_size, output_ratio and regions")
        if self.output_ratio is None:
            given = per_axis(self.output_size, "output_size", rank)
            sizes: list[Any] = [m if m is None else integer(m, "output_size", 1) for m in given]
        else:
            given = per_axis(self.output_ratio, "output_ratio", rank)
            sizes = [ratio if ratio is None else real(ratio, "output_ratio") for ratio in given]
            if not all(ratio is None or 0 < ratio <= 1 for ratio in sizes):
                raise ValueError(f"output_ratio must lie in (0, 1], not {self.output_ratio!r}")

        shuffled = choice(self.sequence, "sequence", ("pseudorandom", "random")) == "random"
        overlapping, kernels = flag(self.overlapping, "overlapping"), [0] * rank
        if self.kernel_size is not None:
            given = per_axis(self.kernel_size, "kernel_size", rank)
            kernels = [integer(k, "kernel_size", 1) for k in given]
            if shuffled or overlapping:
                other = "sequence='random'" if shuffled else "overlapping=True"
                raise ValueError(f"{other} does not combine with kernel_size; drop one of them")
        if self.random_u is not None and shuffled:
            raise ValueError("sequence='random' has no use for random_u; fix its draw with rng")
        # Windows of one element leave an axis alone.
        return sizes, [1 if size is None else k for size, k in zip(sizes, kernels, strict=True)]

    def _check_own_regions(self) -> None:
        """Check that ``regions`` comes without the arguments that it replaces."""
        if not isinstance(self.regions, Regions):
            raise TypeError(f"regions must be an opslab.Regions, not {type(self.regions).__name__}")
        sizes = self.output_size, self.kernel_size, self.random_u, self.output_ratio
        given = [value is not None for value in sizes]
        given += [self.sequence != "pseudorandom", self.overlapping, self.per_plane]
        if clashes := [Scheme._fields[place] for place, clash in enumerate(given) if clash]:
            raise ValueError(f"regions already fixes the windows; leave out {', '.join(clashes)}")


class Geometry(NamedTuple):
    """A `Scheme` for one input: all that the windows depend on, but chance."""

    lengths: Shape
    counts: Shape
    kernels: Shape  # 0: none
    sequence: str
    overlapping: bool
    planes: Shape

    def draw(self, u: np.ndarray | None, rng: RngLike, backend: Backend = CPU) -> Regions:
        """Draw the windows. A GPU makes those per plane by itself, and keeps them."""
        lengths, counts, kernels, sequence, overlapping, planes = self
        if sequence == "random":
            table = new_table(planes, counts)
            _shuffle_steps(table, self, generator(rng))
            return Regions.__new__(Regions)._adopt(lengths, counts, planes, table)
        backend = backend if planes else CPU
        table = new_table(planes, counts, np.empty if backend is CPU else backend.empty)
        if u is None:
            u = generator(rng).random(table.shape[0] * len(lengths))
        elif not broadcasts_to(u.shape[:-1], planes):
            raise ValueError(f"random_u has shape {u.shape}; need {(*planes, len(lengths))}")
        elif planes:
            u = np.broadcast_to(u, (*planes, len(lengths))).ravel()
        backend.pseudorandom_windows(table, u, lengths, counts, kernels, overlapping)
        return Regions.__new__(Regions)._adopt(lengths, counts, planes, table)


def pooled_axes(shape: Shape, rank: int, axes: Any) -> Shape:
    """Return the ``rank`` axes to pool, counted from the front."""
    ndim = len(shape)
    if ndim < rank:
        raise ValueError(f"x has shape {shape}; {rank}-D pooling needs at least {rank} axes")
    if axes is not None:
        numbers = tuple([axis_number(axis, "axes", ndim) for axis in integers(axes, "axes")])
        if len(numbers) != rank or len(set(numbers)) != rank:
            raise ValueError(f"axes must name {rank} different axes, not {axes!r}")
        return numbers
    last = tuple(range(ndim - rank, ndim))
    if 1 < rank < ndim and shape[-1] in (3, 4) and min(shape[-3:-1]) > 16:
        sides = "height and width" if rank == 2 else "depth, height and width"
        raise ValueError(
            f"x has shape {shape}, like a colour image, and its colours would be pooled. Pass "
            f"axes={tuple(axis - 1 for axis in last)} to pool its {sides}, or axes={last} if you "
            "mean that"
        )
    return last


def _shuffle_steps(table: np.ndarray, geometry: Geometry, rng: np.random.Generator) -> None:
    lengths, counts, kernels, _, overlapping, _ = geometry
    for n, m, k, end in zip(lengths, counts, kernels, itertools.accumulate(counts), strict=True):
        steps = np.full((len(table), m), n // m)
        steps[:, : n % m] += 1
        stops = rng.permuted(steps, axis=1, out=steps).cumsum(axis=1)
        table[:, 0, end - m : end] = stops - steps
        table[:, 1, end - m : end] = np.minimum(stops + 1, n) if overlapping and not k else stops


def checked_u(random_u: Any, rank: int) -> np.ndarray:
    """Return ``random_u`` as doubles, with one for each pooled axis along its last axis."""
    if type(random_u) is float and 0 < random_u < 1:
        return np.array([random_u] * rank)
    u = CPU.asarray(random_u, "random_u")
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
