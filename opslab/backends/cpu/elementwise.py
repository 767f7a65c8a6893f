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
    _rrelu.rrelu(*arrays, slopes, PLAIN, threads_for(x.size))


def exp(
    out: np.ndarray,
    x: np.ndarray,
    minus_one: bool,
    kept: np.ndarray | None = None,
    grad: np.ndarray | None = None,
) -> None:
    part = _PARTS.get(x.dtype)
    if part is None:
        threads = threads_for(x.size)
        _exp.exp_real(flat(out), flat(x), flat(grad), flat(kept), minus_one, PLAIN, threads)
    else:
        out, z = out.ravel().view(part), x.ravel().view(part)
        grad = None if grad is None else grad.ravel().view(part)
        kept = None if kept is None else kept.ravel().view(part)
        _exp.exp_complex(out, z, grad, kept, minus_one, PLAIN, threads_for(4 * x.size))


def exp_backward(out: np.ndarray, x: np.ndarray, grad: np.ndarray) -> None:
    exp(out, x, False, None, grad)
