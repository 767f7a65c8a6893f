"""The CPU back end's kernel calls: flatten the arrays, choose a thread count, and go to Cython."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from opslab._dtypes import COMPLEX64, COMPLEX128, FLOAT32, FLOAT64
from opslab.backends.cpu import _regions  # type: ignore[attr-defined]
from opslab.backends.cpu.arrays import copy
from opslab.backends.cpu.compiled import flat, items, load
from opslab.backends.cpu.threads import threads_for
from opslab.backends.lanes import Dim, Lanes, lanes_of
from opslab.backends.protocol import Shape, Slopes, Windows

_rrelu, _exp, _scatter = load("rrelu"), load("exp"), load("scatter")
_max_pool, _avg_pool, _gradients = load("max_pool"), load("avg_pool"), load("pool_gradients")

_NEUTRAL = {"amin": np.inf, "amax": -np.inf}
_PARTS: dict[np.dtype, np.dtype] = {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}


@functools.cache
def _kind(dtype: np.dtype) -> int:
    """Tell pooling what a dtype's bits mean: a `Kind` of ``lanes.pxd``."""
    return 3 if dtype.name == "bfloat16" else {"i": 0, "u": 1, "b": 1, "f": 2}[dtype.kind]


def rrelu(
    out: np.ndarray,
    x: np.ndarray,
    grad: np.ndarray | None,
    given: np.ndarray | None,
    slopes: Slopes,
    noise: np.ndarray | None,
) -> None:
    threads = threads_for(x.size)
    _rrelu.rrelu(flat(out), flat(x), flat(grad), flat(given), flat(noise), slopes, threads)


def exp(out: np.ndarray, x: np.ndarray, minus_one: bool, grad: np.ndarray | None = None) -> None:
    part = _PARTS.get(x.dtype)
    if part is None:
        _exp.exp_real(flat(out), flat(x), flat(grad), minus_one, threads_for(x.size))
    else:
        grad = None if grad is None else grad.ravel().view(part)
        pairs = out.ravel().view(part), x.ravel().view(part)
        _exp.exp_complex(*pairs, grad, minus_one, threads_for(4 * x.size))


def exp_backward(out: np.ndarray, x: np.ndarray, grad: np.ndarray) -> None:
    exp(out, x, False, grad)


def pseudorandom_windows(
    table: np.ndarray,
    u: np.ndarray,
    lengths: Shape,
    counts: Shape,
    kernels: Sequence[int],
    overlapping: bool,
) -> None:
    """Fill a table of windows. Regions are drawn on the host for both back ends."""
    threads = threads_for(table.size)
    _regions.pseudorandom_windows(table, u, lengths, counts, kernels, overlapping, threads)


def max_pool(out: np.ndarray, mask: np.ndarray | None, x: np.ndarray, windows: Windows) -> None:
    if out.size:
        kind = _kind(x.dtype)
        _max_pool.max_pool(items(out), flat(mask), items(x), windows, kind, threads_for(x.size))


def max_pool_backward(
    out: np.ndarray, grad: np.ndarray, mask: np.ndarray, windows: Windows
) -> None:
    if out.size:
        threads = threads_for(out.size)
        _gradients.max_pool_backward(flat(out), flat(grad), flat(mask), windows, threads)


def avg_pool(out: np.ndarray, x: np.ndarray, windows: Windows) -> None:
    if out.size:
        result = out.ravel().view(np.int8)
        _avg_pool.avg_pool(items(x), result, windows, _kind(x.dtype), threads_for(x.size))


def avg_pool_backward(out: np.ndarray, grad: np.ndarray, windows: Windows) -> None:
    if out.size:
        _gradients.avg_pool_backward(flat(out), flat(grad), windows, threads_for(out.size))


def put(
    out: np.ndarray,
    arr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    lanes: Lanes,
    reduce: str,
    include_self: bool,
    deterministic: bool,
) -> bool:
    if not (lanes.positions and lanes.cells):
        copy(out, arr)
        return not lanes.positions
    threads = threads_for(out.size + lanes.positions)
    if threads > 1 and include_self and reduce in _NEUTRAL and _is_crowded(out, lanes, threads):
        return _put_extremes(out, arr, indices, values, lanes.positions, reduce, threads)
    if out.size >= 1 << 20 and not lanes.inner and arr is not out:
        copy(out, arr)  # along the last axis, two plain passes stream faster than a mixed one
        arr = out
    return _scatter.put(
        flat(out), flat(arr), indices.ravel(), flat(values), lanes, reduce, include_self, threads
    )


def _is_crowded(out: np.ndarray, lanes: Lanes, threads: int) -> bool:
    """Tell whether this is one lane of floats, with far more values than each thread has cells."""
    alone = out.size == lanes.cells and lanes.along.value_stride == 1
    return alone and out.dtype.kind == "f" and lanes.positions >= 8 * threads * lanes.cells


def _put_extremes(
    out: np.ndarray,
    arr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    positions: int,
    reduce: str,
    threads: int,
) -> bool:
    """Extremes are not rounded, so threads can each fill a copy of the lane, to be merged."""
    cells, step = out.size, positions // threads
    copies = np.full(threads * cells, _NEUTRAL[reduce], out.dtype)
    stretch = Dim(positions - (threads - 1) * step, 1, 1, 1)  # a small overlap does no harm
    apart = Lanes((Dim(threads, cells, step, step),), stretch, (), cells, threads * stretch.length)
    if not _scatter.put(copies, copies, flat(indices), flat(values), apart, reduce, True, threads):
        return False
    together = lanes_of((threads, cells), 0, (1, cells), (threads, 1), (threads, cells))
    first = np.zeros(threads, np.int64)
    return _scatter.put(flat(out), flat(arr), first, copies, together, reduce, True, 1)


def put_backward(
    grad_arr: np.ndarray,
    grad_values: np.ndarray,
    grad: np.ndarray,
    arr: np.ndarray | None,
    indices: np.ndarray,
    values: np.ndarray | None,
    lanes: Lanes,
    reduce: str,
    include_self: bool,
    deterministic: bool,
) -> bool:
    if not (lanes.positions and lanes.cells):
        copy(grad_arr, grad)
        return not lanes.positions
    # With one line of indices, threads share a gather better by position than by cell.
    apart = reduce == "mean" and include_self and indices.size == lanes.along.length
    arrays = map(flat, (grad_arr, None if apart else grad_values, grad, arr, indices, values))
    threads = threads_for(grad.size + lanes.positions)
    valid = _scatter.put_backward(*arrays, lanes, reduce, include_self, threads)
    return valid and (not apart or take(grad_values, grad_arr, indices, lanes))


def take(out: np.ndarray, arr: np.ndarray, indices: np.ndarray, lanes: Lanes) -> bool:
    if not (lanes.positions and lanes.cells):
        return not lanes.positions
    return _scatter.take(flat(out), flat(arr), indices.ravel(), lanes, threads_for(out.size))
