"""The calls of the RReLU and exp kernels: flatten the arrays, choose a thread count, and go."""

from __future__ import annotations

import numpy as np

from opslab._dtypes import COMPLEX64, COMPLEX128, FLOAT32, FLOAT64
from opslab.backends.cpu.compiled import flat, load
from opslab.backends.cpu.threads import threads_for
from opslab.backends.protocol import Slopes

_rrelu, _exp = load("rrelu/rrelu"), load("exp/exp")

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
    if x.dtype == bool:
        x = -x.astype(out.dtype)
    if negative is not None:
        with np.errstate(invalid="ignore"):
            np.less(x, 0, out=negative)
    threads = threads_for(x.size)
    _rrelu.rrelu(flat(out), flat(x), flat(grad), flat(given), flat(noise), slopes, threads)


def exp(out: np.ndarray, x: np.ndarray, minus_one: bool, kept: np.ndarray | None = None) -> None:
    if kept is not None:
        kept[...] = x
    _times_exp(out, x, minus_one, None)


def _times_exp(out: np.ndarray, x: np.ndarray, minus_one: bool, grad: np.ndarray | None) -> None:
    part = _PARTS.get(x.dtype)
    if part is None:
        _exp.exp_real(flat(out), flat(x), flat(grad), minus_one, threads_for(x.size))
    else:
        grad = None if grad is None else grad.ravel().view(part)
        pairs = out.ravel().view(part), x.ravel().view(part)
        _exp.exp_complex(*pairs, grad, minus_one, threads_for(4 * x.size))


def exp_backward(out: np.ndarray, x: np.ndarray, grad: np.ndarray) -> None:
    _times_exp(out, x, False, grad)
