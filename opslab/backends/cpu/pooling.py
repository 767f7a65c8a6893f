"""The calls of the pooling kernels: a fast path where one fits, and else the plain kernel."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from opslab._dtypes import FLOAT32, FLOAT64, INT32
from opslab.backends.cpu.arrays import copy
from opslab.backends.cpu.compiled import PLAIN, flat, load
from opslab.backends.cpu.memory import empty
from opslab.backends.cpu.threads import threads_for
from opslab.backends.protocol import Shape, Windows

_plain, _regions = load("pooling/plain"), load("pooling/regions")
_vectorised = load("pooling/vectorised")
_signals = load("pooling/long_signals")
_bands = load("pooling/max_backward_in_bands")

# These are pooled as int32: to the kernels, a 16-bit integer is the bits of a float.
_WIDENED = frozenset(map(np.dtype, ("int8", "int16", "uint16")))
_LONG = 2048  # elements
_NOT_IN_LANES = frozenset(map(np.dtype, ("uint32", "int64", "uint64")))


def pseudorandom_windows(
    table: np.ndarray,
    u: np.ndarray,
    lengths: Shape,
    counts: Shape,
    kernels: Sequence[int],
    overlapping: bool,
) -> None:
    """Fill a table of windows, given one u for each plane and axis. A kernel of 0 means none."""
    threads = threads_for(table.size)
    _regions.pseudorandom_windows(table, u, lengths, counts, kernels, overlapping, threads)


def max_pool(out: np.ndarray, mask: np.ndarray | None, x: np.ndarray, windows: Windows) -> None:
    if not out.size:
        return
    threads = threads_for(x.size)
    if x.dtype in _WIDENED:
        wide = empty(out.shape, INT32)
        max_pool(wide, mask, _as(x, INT32), windows)
        copy(out, wide)
    elif _is_long_signal(x, windows) and x.size < 4 * out.size:  # wider windows suit vectors
        _signals.max_pool(*_shaped((windows.planes, -1), out, mask, x), windows, threads)
    elif _fits_lanes(x, windows):
        _vectorised.max_pool(flat(out), flat(mask), flat(x), windows, threads)
    else:
        arrays = *_shaped(_outputs(windows), out, mask), *_shaped(_pixels(windows), x)
        _plain.max_pool(*arrays, windows, threads)


def avg_pool(out: np.ndarray, x: np.ndarray, windows: Windows) -> None:
    if not out.size:
        return
    threads = threads_for(x.size)
    if x.dtype in _WIDENED:
        x = _as(x, INT32)
    if _is_long_signal(x, windows):
        _signals.avg_pool(*_shaped((windows.planes, -1), out, x), windows, threads)
    elif _fits_lanes(x, windows):
        _vectorised.avg_pool(flat(x), out.ravel().view(np.int8), windows, threads)
    else:
        means = out if out.dtype == FLOAT64 else empty(out.shape, FLOAT64)
        arrays = *_shaped(_outputs(windows), means), *_shaped(_pixels(windows), x)
        _plain.avg_pool(*arrays, windows, threads)
        _finish(out, means)


def max_pool_backward(
    out: np.ndarray, grad: np.ndarray, mask: np.ndarray, windows: Windows
) -> None:
    if not out.size:
        return
    threads, tidy = threads_for(out.size), _regions.are_tidy(windows)
    sums, grad = _for_summing(out, grad, tidy)
    if tidy and not PLAIN:
        _bands.max_pool_backward(sums.ravel(), grad.ravel(), mask.ravel(), windows, threads)
    else:
        sums.fill(0)
        _plain.max_pool_backward(*_shaped(_pixels(windows), sums, grad, mask), threads)
    _finish(out, sums)


def avg_pool_backward(out: np.ndarray, grad: np.ndarray, windows: Windows) -> None:
    if not out.size:
        return
    threads, tidy = threads_for(out.size), _regions.are_tidy(windows)
    sums, grad = _for_summing(out, grad, tidy)
    if tidy and _is_long_signal(sums, windows):
        _signals.avg_pool_backward(*_shaped((windows.planes, -1), sums, grad), windows, threads)
    elif tidy and _fits_lanes(sums, windows):
        _vectorised.avg_pool_backward(sums.ravel(), grad.ravel(), windows, threads)
    else:
        sums.fill(0)
        arrays = *_shaped(_pixels(windows), sums), *_shaped(_outputs(windows), grad)
        _plain.avg_pool_backward(*arrays, windows, threads)
    _finish(out, sums)


def _is_long_signal(x: np.ndarray, windows: Windows) -> bool:
    """Tell whether this is 1-D data in which each row of the table serves only a few signals."""
    return (
        len(windows.input_size) == 1
        and windows.channels == 1
        and windows.planes < 4 * len(windows.table)
        and x.size >= _LONG
        and x.dtype in (FLOAT32, FLOAT64)
        and not PLAIN
    )


def _fits_lanes(x: np.ndarray, windows: Windows) -> bool:
    countable = x.size < 2**31 or math.prod(windows.input_size) < 2**31
    return countable and x.dtype not in _NOT_IN_LANES and not PLAIN


def _for_summing(out: np.ndarray, grad: np.ndarray, tidy: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return where to sum, and the gradient in that dtype.

    Tidy windows give an element at most 256 terms, which float32 sums to within 2^-16.
    """
    dtype = FLOAT32 if tidy and out.itemsize <= 4 else FLOAT64
    return (out, grad) if out.dtype == dtype else (empty(out.shape, dtype), _as(grad, dtype))


def _finish(out: np.ndarray, sums: np.ndarray) -> None:
    if sums is not out and sums.dtype == FLOAT64:
        _plain.round_once(flat(out), sums.ravel())
    elif sums is not out:
        copy(out, sums)


def _as(x: np.ndarray, dtype: np.dtype) -> np.ndarray:
    converted = empty(x.shape, dtype)
    if dtype == FLOAT64:  # NumPy would obey a caller who flushes subnormals
        _plain.to_doubles(converted.ravel(), flat(x))
    else:
        copy(converted, x)
    return converted


def _pixels(windows: Windows) -> Shape:
    return windows.planes, -1, windows.channels


def _outputs(windows: Windows) -> Shape:
    return windows.planes, *(1, 1, *windows.output_size)[-3:], windows.channels


def _shaped(shape: Shape, *arrays: np.ndarray | None) -> list[np.ndarray | None]:
    return [None if x is None else x.reshape(shape) for x in map(flat, arrays)]
