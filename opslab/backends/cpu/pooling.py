"""The calls of the pooling kernels: flatten the arrays, choose a thread count, and go."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from opslab.backends.cpu.compiled import flat, items, load
from opslab.backends.cpu.threads import threads_for
from opslab.backends.protocol import Shape, Windows

_max_pool, _avg_pool = load("pooling/max_pool"), load("pooling/avg_pool")
_gradients, _regions = load("pooling/pool_gradients"), load("pooling/regions")


@functools.cache
def _kind(dtype: np.dtype) -> int:
    """Tell pooling what a dtype's bits mean: a `Kind` of ``lanes.pxd``."""
    return 3 if dtype.name == "bfloat16" else {"i": 0, "u": 1, "b": 1, "f": 2}[dtype.kind]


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
