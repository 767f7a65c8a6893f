"""RReLU: a leaky ReLU whose slope is drawn anew for each element."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._common import Array, deliver, floating, working_dtype
from .philox import uniform


def random_slopes(u: Array, lower: float, upper: float, sample: str = "slope") -> Array:
    """Turn uniform numbers into slopes: U(lower, upper), or 1 / U(1/upper, 1/lower).

    >>> random_slopes(np.array([0.0, 0.5]), 0.25, 0.75)
    array([0.25, 0.5 ])
    """
    low, high = u.dtype.type(lower), u.dtype.type(upper)
    t = np.minimum(low + (high - low) * u, high)  # rounding must not cross a bound
    return t if sample == "slope" else np.maximum(high * (low / t), low)


def rrelu(
    x: ArrayLike,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = True,
    *,
    sample: str = "slope",
    rng: Any = None,
    offset: int = 0,
    noise: ArrayLike | None = None,
    return_noise: bool = False,
    out: Array | None = None,
) -> Any:
    """``y = x * noise``, where `noise` is a slope at negative `x` and 1 elsewhere.

    >>> rrelu([-4.0, 0.0, 4.0], 0.25, 0.75, training=False)
    array([-2.,  0.,  4.])
    """
    x = floating(x)
    if noise is not None:
        slope = noise
    elif training:
        key = int(np.random.default_rng(rng).random() * 2**53)
        u = uniform(key, x.size, offset, working_dtype(x.dtype)).reshape(x.shape)
        slope = random_slopes(u, lower, upper, sample)
    elif sample == "slope":
        slope = (lower + upper) / 2
    else:
        slope = 2 / (1 / lower + 1 / upper)
    noise = np.where(x < 0, slope, 1).astype(x.dtype)
    y = deliver(x * noise, out)
    return (y, noise) if return_noise else y


def rrelu_backward(grad: Array, noise: Array) -> Array:
    """Once the noise is drawn, RReLU is a multiplication, and the noise is its derivative.

    >>> rrelu_backward(np.array([2.0, 2.0]), noise=np.array([0.25, 1.0]))
    array([0.5, 2. ])
    """
    return grad * noise
