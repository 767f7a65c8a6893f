"""Fractional pooling: draw the regions, then take each one's maximum or average."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opslab._checks import axis_number, flag, integers, remembered
from opslab._dtypes import INEXACT, INT32, INT64, REALS, checked, fractional, native
from opslab._rng import RngLike
from opslab.autodiff.rules import Pullback, differentiable_in, recording
from opslab.backends import select
from opslab.backends.protocol import Array, Backend, Shape, Windows
from opslab.ops._operands import contiguous, gradient, inverse
from opslab.ops.regions import Regions, Scheme

_MOST_KEPT = 1024  # windows, of regions that random_u fixes, and that later calls can use again

_PARAMETERS = """x : array_like
        Real data. Its last {rank} axes are pooled, and any others are batch axes.
    output_size : int or {rank} of (int or None)
        The number of windows along each pooled axis. None keeps an axis's length.
    kernel_size : int or {rank} of int, optional
        Give every window this size. Without it the windows are disjoint and cover the input.
    random_u : float or array_like, optional
        Fixes the windows: one number in (0, 1), one per pooled axis, or an array of shape
        ``(*batch axes, {rank})`` for regions per plane. Without it they are drawn from ``rng``.
    {return_mask}output_ratio : float or {rank} of float
        In place of ``output_size``: ``int(length * ratio)`` windows, with the ratio in (0, 1].
    sequence : {{"pseudorandom", "random"}}
    overlapping : bool
        Graham's variants. See `pooling_regions`, which has the formulas.
    per_plane : bool
        Draw the windows anew for each plane.
    rng : None, seed or Generator
        None is the global generator: see `seed`.
    regions : Regions, optional
        Windows of your own, in place of every argument that shapes them.
    axes : {rank} of int, optional
        The axes to pool, such as {axes} for channels last. The arguments that have one value
        per axis, and the plane that a mask counts in, follow their order."""

_MAX_DOC = r"""Take the maximum over {rank}-D windows that shrink the input by any ratio.

    .. math:: y_j = \max_{{i \in R_j}} x_i

    Ties go to the first element in C order, and NaN wins. Each window's gradient goes to its
    winner.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    y : array
        It has ``x``'s dtype, integers included.
    mask : int64 array
        Only with ``return_mask``: each winner's C-order offset within its plane.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> x = np.arange(5).reshape({ones}, 5)
    >>> opslab.fractional_max_pool{rank}d(x, ({ones}, 3), random_u=0.3).ravel()
    array([1, 2, 4])
    """

_AVG_DOC = r"""Take the average over {rank}-D windows that shrink the input by any ratio.

    .. math:: y_j = \frac{{1}}{{|R_j|}} \sum_{{i \in R_j}} x_i

    Each window's gradient is shared equally among its elements.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    array
        Floats keep their dtype; integers become float64.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> x = np.arange(5).reshape({ones}, 5)
    >>> opslab.fractional_avg_pool{rank}d(x, ({ones}, 3), random_u=0.3).ravel()
    array([0.5, 2. , 3.5])
    """


def _published(rule: Callable[..., Any], kind: str, rank: int) -> Callable[..., Any]:
    """Give one of the four operators its name and its documentation."""
    doc, mask = (_MAX_DOC, "return_mask : bool\n    ") if kind == "max" else (_AVG_DOC, "")
    parameters = _PARAMETERS.format(rank=rank, return_mask=mask, axes=tuple(range(1, rank + 1)))
    rule.__name__ = rule.__qualname__ = f"fractional_{kind}_pool{rank}d"
    rule.__doc__ = doc.format(rank=rank, parameters=parameters, ones=", ".join("1" * (rank - 1)))
    return differentiable_in("x")(rule)


def _fractional_max_pool(rank: int) -> Callable[..., Any]:
    def rule(
        x: Any,
        output_size: Any = None,
        kernel_size: Any = None,
        random_u: Any = None,
        return_mask: bool = False,
        *,
        output_ratio: Any = None,
        sequence: str = "pseudorandom",
        overlapping: bool = False,
        per_plane: bool = False,
        rng: RngLike = None,
        regions: Regions | None = None,
        axes: Any = None,
    ) -> tuple[Any, Pullback]:
        return_mask = flag(return_mask, "return_mask")
        backend = select(x)
        x = backend.asarray(x, "x")
        axes = pooled_axes(x.shape, rank, axes)
        shaping = output_size, kernel_size, random_u, output_ratio, sequence, overlapping
        regions = regions_for(x.shape, axes, shaping, per_plane, rng, regions)
        y, mask = max_pool(x, regions, axes, return_mask, recording.get())

        def pullback(grad_out: Any) -> tuple[Any]:
            return (max_pool_backward(grad_out, mask, regions, axes, x.dtype),)

        return ((y, mask) if return_mask else y), pullback

    return _published(rule, "max", rank)


def _fractional_avg_pool(rank: int) -> Callable[..., Any]:
    def rule(
        x: Any,
        output_size: Any = None,
        kernel_size: Any = None,
        random_u: Any = None,
        *,
        output_ratio: Any = None,
        sequence: str = "pseudorandom",
        overlapping: bool = False,
        per_plane: bool = False,
        rng: RngLike = None,
        regions: Regions | None = None,
        axes: Any = None,
    ) -> tuple[Any, Pullback]:
        backend = select(x)
        x = backend.asarray(x, "x")
        axes = pooled_axes(x.shape, rank, axes)
        shaping = output_size, kernel_size, random_u, output_ratio, sequence, overlapping
        regions = regions_for(x.shape, axes, shaping, per_plane, rng, regions)

        def pullback(grad_out: Any) -> tuple[Any]:
            grad = gradient(backend, grad_out, resized(x.shape, axes, regions.output_size))
            return (avg_pool_backward(grad, regions, axes, x.dtype),)

        return avg_pool(x, regions, axes), pullback

    return _published(rule, "avg", rank)


fractional_max_pool2d = _fractional_max_pool(2)
fractional_max_pool3d = _fractional_max_pool(3)
fractional_avg_pool2d = _fractional_avg_pool(2)
fractional_avg_pool3d = _fractional_avg_pool(3)


def pooled_axes(shape: Shape, rank: int, axes: Any) -> Shape:
    """Return the ``rank`` axes to pool, counted from the front."""
    ndim = len(shape)
    if ndim < rank:
        raise ValueError(f"x has shape {shape}; {rank}-D pooling needs at least {rank} axes")
    if axes is None:
        if (rank, ndim) == (2, 3) and shape[2] in (3, 4) and min(shape[:2]) > 16:
            raise ValueError(
                f"x has shape {shape}, like a colour image, and its colours would be pooled. "
                "Pass axes=(0, 1) to pool its height and width, or axes=(1, 2) if you mean that"
            )
        return tuple(range(ndim - rank, ndim))
    numbers = tuple([axis_number(axis, "axes", ndim) for axis in integers(axes, "axes")])
    if len(numbers) != rank or len(set(numbers)) != rank:
        raise ValueError(f"axes must name {rank} different axes, not {axes!r}")
    return numbers


def regions_for(
    shape: Shape,
    axes: Shape,
    shaping: tuple[Any, ...],
    per_plane: bool,
    rng: RngLike,
    regions: Regions | None,
) -> Regions:
    """Check the caller's ``regions`` against an input's shape, or else draw some.

    ``shaping`` holds the arguments of `Scheme` that follow its rank.
    """
    if regions is None:
        # The cache tells 2 from 2.0, but not within a tuple.
        inner_types = [type(item) for value in shaping if type(value) is tuple for item in value]
        return _drawer(shape, axes, per_plane, *shaping, *inner_types)(rng)
    check_own_regions(regions, shaping, flag(per_plane, "per_plane"))
    lengths = tuple([shape[axis] for axis in axes])
    if regions.input_size != lengths:
        raise ValueError(
            f"regions has input_size {regions.input_size}, but the pooled axes of x have {lengths}"
        )
    return regions


@remembered
def _drawer(
    shape: Shape, axes: Shape, per_plane: bool, *shaping: Any
) -> Callable[[RngLike], Regions]:
    """Check the arguments, and return a function that draws the regions."""
    scheme, lengths = Scheme(len(axes), *shaping[:6]), tuple([shape[axis] for axis in axes])
    planes: Shape = ()
    if flag(per_plane, "per_plane") or (scheme.u is not None and scheme.u.ndim > 1):
        planes = tuple([length for axis, length in enumerate(shape) if axis not in axes])
    counts = scheme.output_size(lengths)
    if scheme.u is None or planes or sum(counts) > _MOST_KEPT:
        return functools.partial(scheme.draw, lengths, counts, planes)
    fixed = scheme.draw(lengths, counts, planes, None)
    return lambda rng: fixed


def check_own_regions(regions: Regions, shaping: tuple[Any, ...], per_plane: bool) -> None:
    """Check that ``regions`` comes without the arguments that it replaces."""
    if not isinstance(regions, Regions):
        raise TypeError(f"regions must be an opslab.Regions, not {type(regions).__name__}")
    *sizes, sequence, overlapping = shaping
    names = "output_size", "kernel_size", "random_u", "output_ratio"
    given = {name: value is not None for name, value in zip(names, sizes, strict=True)}
    given.update(sequence=sequence != "pseudorandom", overlapping=overlapping, per_plane=per_plane)
    if clashes := [name for name in given if given[name]]:
        raise ValueError(f"regions already fixes the windows; leave out {', '.join(clashes)}")


def resized(shape: Shape, axes: Shape, lengths: Shape) -> Shape:
    """Return ``shape`` with new lengths for ``axes``."""
    new = list(shape)
    for axis, length in zip(axes, lengths, strict=True):
        new[axis] = length
    return tuple(new)


def max_pool(
    x: Any, regions: Regions, axes: Shape, with_mask: bool, for_backward: bool = False
) -> tuple[Any, Any]:
    """Pool with regions that fit ``x``. Return the maxima, and the mask or None.

    A mask that only the backward pass will see may be int32.
    """
    backend = select(x)
    x = backend.asarray(x, "x")
    dtype = checked(x.dtype, "x", REALS)
    layout = _Layout(backend, x, regions, axes)
    y = layout.empty(regions.output_size, dtype)
    mask = None
    if with_mask or for_backward:
        short = backend.short_masks and not with_mask and math.prod(regions.input_size) < 2**31
        mask = backend.empty(y.shape, INT32 if short else INT64)
    backend.max_pool(y, mask, layout.enter(x, dtype), layout.windows)
    return layout.leave(y), None if mask is None else layout.leave(mask)


def max_pool_backward(
    grad_out: Any, mask: Any, regions: Regions, axes: Shape, dtype: np.dtype
) -> Any:
    """Send each window's gradient to its winner. ``dtype`` is the input's."""
    backend = select(mask)
    mask = backend.asarray(mask, "mask")
    grad, dtype = gradient(backend, grad_out, mask.shape), native(dtype)
    if dtype not in INEXACT:
        return None
    layout = _Layout(backend, mask, regions, axes)
    grad_x = layout.empty(regions.input_size, dtype)
    operands = layout.enter(grad, dtype), layout.enter(mask, mask.dtype)
    backend.max_pool_backward(grad_x, *operands, layout.windows)
    return layout.leave(grad_x)


def avg_pool(x: Any, regions: Regions, axes: Shape) -> Any:
    """Average over regions that fit ``x``."""
    backend = select(x)
    x = backend.asarray(x, "x")
    layout = _Layout(backend, x, regions, axes)
    y = layout.empty(regions.output_size, fractional(x.dtype, "x", REALS))
    backend.avg_pool(y, layout.enter(x, native(x.dtype)), layout.windows)
    return layout.leave(y)


def avg_pool_backward(grad_out: Any, regions: Regions, axes: Shape, dtype: np.dtype) -> Any:
    """Share each window's gradient among its elements. ``dtype`` is the input's."""
    backend = select(grad_out)
    grad, dtype = backend.asarray(grad_out, "grad_out"), native(dtype)
    if dtype not in INEXACT:
        return None
    layout = _Layout(backend, grad, regions, axes)
    grad_x = layout.empty(regions.input_size, dtype)
    backend.avg_pool_backward(grad_x, layout.enter(grad, dtype), layout.windows)
    return layout.leave(grad_x)


class _Layout:
    """How arrays are turned into the kernels' ``(*before, *pooled axes, *after)`` and back."""

    __slots__ = ("after", "backend", "before", "order", "windows")

    def __init__(self, backend: Backend, x: Array, regions: Regions, axes: Shape) -> None:
        self.backend = backend
        self.order, self.before, self.after, planes, channels = _arranged(
            x.shape, backend.memory_order(x), axes, regions.planes
        )
        table = regions.table_for(self.before)
        self.windows = Windows(table, planes, regions.input_size, regions.output_size, channels)

    def enter(self, x: Array, dtype: np.dtype) -> Array:
        return contiguous(self.backend, x.transpose(self.order) if self.order else x, dtype)

    def empty(self, lengths: Shape, dtype: np.dtype) -> Array:
        return self.backend.empty(self.before + lengths + self.after, dtype)

    def leave(self, x: Array) -> Any:
        return self.backend.export(x.transpose(inverse(self.order)) if self.order else x)


@functools.lru_cache(maxsize=256)
def _arranged(
    shape: Shape, in_memory: Shape | None, axes: Shape, planes: Shape
) -> tuple[Shape | None, Shape, Shape, int, int]:
    """Bring the pooled axes together, and leave behind them the axes that are innermost in memory.

    Return the transposition, and the lengths before and after the pooled axes with their products.
    """
    plain = tuple(range(len(shape)))
    order = in_memory or plain
    if planes:  # each has a row of the table, in C order
        order = (*(axis for axis in plain if axis not in axes), *axes)
    last = max(map(order.index, axes))
    before = tuple(axis for axis in order[:last] if axis not in axes)
    order, first = (*before, *axes, *order[last + 1 :]), len(before)
    shape = tuple([shape[axis] for axis in order])
    before, after = shape[:first], shape[first + len(axes) :]
    return None if order == plain else order, before, after, math.prod(before), math.prod(after)
