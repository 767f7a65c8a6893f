"""The calls of the scatter kernels: flatten the arrays, choose a thread count, and go."""

from __future__ import annotations

import numpy as np

from opslab.backends.cpu.arrays import copy
from opslab.backends.cpu.compiled import flat, load
from opslab.backends.cpu.threads import threads_for
from opslab.backends.lanes import Dim, Lanes, lanes_of

_scatter = load("scatter/scatter")

_NEUTRAL = {"amin": np.inf, "amax": -np.inf}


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
