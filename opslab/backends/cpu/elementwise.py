"""The calls of the RReLU and exp kernels: flatten the arrays, choose a thread count, and go."""

from __future__ import annotations

import numpy as np

from opslab._dtypes import COMPLEX64, COMPLEX128, FLOAT32, FLOAT64
from opslab.backends.cpu.compiled import PLAIN, flat, load
from opslab.backends.cpu.threads import threads_for
from opslab.backends.protocol import Slopes

_rrelu, _exp = load("rrelu/plain"), load("exp/plain")

_PARTS: dict[np.dtype, np.dtype] = {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}


def rrelu(
    out: np.ndarray,
    x: np.ndarray,
    grad: np.ndarray | None,
    given: np.ndarray | None,
    slopes: Slopes,
    noise: np.ndarray | None,
    negative: np.ndarray | None = None,
) -> None:
    data, signs = (None, flat(x)) if x.itemsize == 1 else (flat(x), None)
    arrays = flat(out), data, signs, flat(grad), flat(given), flat(noise), flat(negative)
    _rrelu.rrelu(*arrays, slopes, PLAIN, _is_buffered(out, x, grad), threads_for(x.size))


def exp(out: np.ndarray, x: np.ndarray, minus_one: bool, kept: np.ndarray | None = None) -> None:
    _times_exp(out, x, None, kept, minus_one)


def exp_backward(out: np.ndarray, x: np.ndarray, grad: np.ndarray) -> None:
    _times_exp(out, x, grad, None, False)


def _times_exp(
    out: np.ndarray,
    x: np.ndarray,
    grad: np.ndarray | None,
    kept: np.ndarray | None,
    minus_one: bool,
) -> None:
    part = _PARTS.get(x.dtype)
    if part is None:
        arrays = flat(out), flat(x), flat(grad), flat(kept)
        _exp.exp_real(*arrays, minus_one, _is_buffered(out, x, grad), threads_for(x.size))
    else:
        pairs = [None if z is None else z.ravel().view(part) for z in (out, x, grad, kept)]
        _exp.exp_complex(*pairs, minus_one, PLAIN, threads_for(4 * x.size))


def _is_buffered(out: np.ndarray, x: np.ndarray, grad: np.ndarray | None) -> bool:
    """Choose the fast path for 16-bit floats and for work in place: see ``buffered.pxd``."""
    return not PLAIN and (out.itemsize == 2 or out is x or out is grad)
