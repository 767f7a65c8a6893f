"""Fractional pooling: the maximum or the mean of each window in a table of regions."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._common import Array, floating, native
from .regions import Regions, pooling_regions


def pooled_shape(x: Array, regions: Regions) -> tuple[int, ...]:
    """The batch axes of `x`, then the number of windows along each pooled axis."""
    return (*x.shape[: -len(regions.starts)], *(starts.shape[-1] for starts in regions.starts))


def windows(x: Array, regions: Regions) -> Iterator[tuple[tuple[int, ...], tuple[Any, ...]]]:
    """Each output cell, with the index that cuts its window out of `x`."""
    batch = x.shape[: -len(regions.starts)]
    starts = [np.broadcast_to(s, (*batch, s.shape[-1])) for s in regions.starts]
    stops = [np.broadcast_to(s, (*batch, s.shape[-1])) for s in regions.stops]
    for cell in np.ndindex(pooled_shape(x, regions)):
        plane, place = cell[: len(batch)], cell[len(batch) :]
        spans = (slice(starts[d][*plane, i], stops[d][*plane, i]) for d, i in enumerate(place))
        yield cell, (*plane, *spans)


def max_pool(x: Array, regions: Regions) -> tuple[Array, Array]:
    """The maximum of each window over the last axes, and its offset within the plane.

    >>> max_pool(np.array([3, 1, 4, 1, 5]), pooling_regions((5,), 3, random_u=0.75))
    (array([3, 4, 5]), array([0, 2, 4]))
    """
    offsets = np.arange(x.size).reshape(x.shape) % np.prod(regions.input_size)
    y = np.empty(pooled_shape(x, regions), x.dtype)
    mask = np.empty(y.shape, np.int64)
    for cell, window in windows(x, regions):
        winner = np.argmax(x[window])  # the first NaN, or else the first maximum
        y[cell], mask[cell] = x[window].flat[winner], offsets[window].flat[winner]
    return y, mask


def max_pool_backward(grad: Array, x: Array, regions: Regions) -> Array:
    """Each window's gradient goes to its winner. An element may win several windows.

    >>> x = np.array([1.0, 9.0, 2.0])
    >>> max_pool_backward(np.ones(2), x, pooling_regions((3,), 2, kernel_size=2))
    array([0., 2., 0.])
    """
    dx = np.zeros(x.shape)
    for cell, window in windows(x, regions):
        dx[window].flat[np.argmax(x[window])] += float(grad[cell])
    return dx.astype(x.dtype)


def avg_pool(x: Array, regions: Regions) -> Array:
    """The mean of each window over the last axes.

    >>> avg_pool(np.arange(5), pooling_regions((5,), 3, random_u=0.75))
    array([0. , 1.5, 3.5])
    """
    y = np.empty(pooled_shape(x, regions))
    for cell, window in windows(x, regions):
        y[cell] = x[window].astype(np.float64).mean()
    return y.astype(floating(x).dtype)


def avg_pool_backward(grad: Array, x: Array, regions: Regions) -> Array:
    """Each window's gradient is spread evenly over it.

    >>> avg_pool_backward(np.ones(2), np.zeros(3), pooling_regions((3,), 2, kernel_size=2))
    array([0.5, 1. , 0.5])
    """
    dx = np.zeros(x.shape)
    for cell, window in windows(x, regions):
        dx[window] += float(grad[cell]) / x[window].size
    return dx.astype(x.dtype)


def _pool(
    pool: Callable[[Array, Regions], Any],
    rank: int,
    x: ArrayLike,
    *sizes: Any,
    per_plane: bool = False,
    regions: Regions | None = None,
    axes: Sequence[int] | None = None,
    **scheme: Any,
) -> Any:
    """Move the pooled axes last, draw regions unless they are given, pool, and move them back."""
    last = tuple(range(-rank, 0))
    axes = last if axes is None else axes
    x = np.moveaxis(native(x), axes, last)
    if regions is None:
        planes = x.shape[:-rank] if per_plane else ()
        regions = pooling_regions(x.shape[-rank:], *sizes, planes=planes, **scheme)
    if pool is max_pool:
        return tuple(np.moveaxis(result, last, axes) for result in pool(x, regions))
    return np.moveaxis(pool(x, regions), last, axes)


def _fractional_max_pool(rank: int) -> Callable[..., Any]:
    def pool(
        x: ArrayLike,
        output_size: Any = None,
        kernel_size: Any = None,
        random_u: Any = None,
        return_mask: bool = False,
        **options: Any,
    ) -> Any:
        """`max_pool`, with the arguments of its namesake in `opslab`."""
        y, mask = _pool(max_pool, rank, x, output_size, kernel_size, random_u, **options)
        return (y, mask) if return_mask else y

    pool.__name__ = pool.__qualname__ = f"fractional_max_pool{rank}d"
    return pool


def _fractional_avg_pool(rank: int) -> Callable[..., Array]:
    def pool(
        x: ArrayLike,
        output_size: Any = None,
        kernel_size: Any = None,
        random_u: Any = None,
        **options: Any,
    ) -> Array:
        """`avg_pool`, with the arguments of its namesake in `opslab`."""
        return _pool(avg_pool, rank, x, output_size, kernel_size, random_u, **options)

    pool.__name__ = pool.__qualname__ = f"fractional_avg_pool{rank}d"
    return pool


fractional_max_pool1d, fractional_avg_pool1d = _fractional_max_pool(1), _fractional_avg_pool(1)
fractional_max_pool2d, fractional_avg_pool2d = _fractional_max_pool(2), _fractional_avg_pool(2)
fractional_max_pool3d, fractional_avg_pool3d = _fractional_max_pool(3), _fractional_avg_pool(3)


def max_unpool(y: ArrayLike, mask: ArrayLike, input_size: Any, *, axes: Any = None) -> Array:
    """Write each maximum at its offset in a plane of zeros. The last write stays.

    >>> max_unpool([9, 9], [1, 1], 3)
    array([0, 9, 0])
    """
    size = tuple(np.atleast_1d(input_size))
    last = tuple(range(-len(size), 0))
    axes = last if axes is None else axes
    y, mask = np.moveaxis(native(y), axes, last), np.moveaxis(native(mask), axes, last)
    x = np.zeros(y.shape[: -len(size)] + size, y.dtype)
    for cell in np.ndindex(y.shape):
        x[cell[: -len(size)]].flat[mask[cell]] = y[cell]
    return np.moveaxis(x, last, axes)


def max_unpool_backward(grad: ArrayLike, y: ArrayLike, mask: ArrayLike, input_size: Any) -> Array:
    """Return ``y``'s gradient: each value that stayed gets the gradient at its offset.

    >>> max_unpool_backward([1.0, 2.0, 3.0], [9.0, 9.0], [1, 1], 3)
    array([0., 2.])
    """
    y, grad = native(y), native(grad)
    writers = max_unpool(np.arange(1, y.size + 1).reshape(y.shape), mask, input_size)
    grad_y = np.zeros(y.shape, y.dtype)
    grad_y.flat[writers[writers > 0] - 1] = grad[writers > 0]
    return grad_y
