"""The calls of the RReLU and exp kernels: flatten the arrays, choose a thread count, and go."""

from __future__ import annotations

from typing import Any

import numpy as np

from opslab._dtypes import FLOAT32, FLOAT64
from opslab.backends.cpu.compiled import PLAIN, flat, load
from opslab.backends.cpu.threads import threads_for
from opslab.backends.protocol import Slopes

_rrelu, _exp = load("rrelu/plain"), load("exp/plain")


def rrelu(
    out: np.ndarray,
    x: np.ndarray,
    grad: np.ndarray | None,
    given: np.ndarray | None,
    slopes: Slopes,
    noise: np.ndarray | None,
    negative: np.ndarray | None = None,
) -> None:
    _rrelu.rrelu(
        flat(out),
        None if x.itemsize == 1 else flat(x),
        x.ravel() if x.itemsize == 1 else None,
        flat(grad),
        flat(given),
        flat(noise),
        None if negative is None else negative.ravel(),
        slopes,
        PLAIN,
        threads_for(x.size),
    )


def exp(
    out: np.ndarray,
    x: np.ndarray,
    minus_one: bool,
    kept: np.ndarray | None = None,
    grad: np.ndarray | None = None,
) -> None:
    if x.dtype.kind == "c":
        kernel, plain, work = _exp.exp_complex, _pairs, 4 * x.size
    else:
        kernel, plain, work = _exp.exp_real, flat, x.size
    grad = None if grad is None else plain(grad)
    kept = None if kept is None else plain(kept)
    kernel(plain(out), plain(x), grad, kept, minus_one, PLAIN, threads_for(work))


def exp_backward(out: np.ndarray, x: np.ndarray, grad: np.ndarray) -> None:
    exp(out, x, False, None, grad)


def _pairs(x: Any) -> Any:
    return x.ravel().view(FLOAT32 if x.itemsize == 8 else FLOAT64)
