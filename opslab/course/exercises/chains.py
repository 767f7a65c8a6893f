"""Checkers for the lesson on chains and second derivatives."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import opslab
from opslab.course._checking import Attempt, compare, exercise


@exercise
def chain_backward(answer: Attempt) -> str:
    """Check ``answer(g, x, indices)``, the pullback of ``exp(x[indices])``."""

    def right(g: NDArray, x: NDArray, indices: NDArray) -> NDArray:
        return np.bincount(indices, g * np.exp(x[indices]), len(x))

    def overwriting(g: NDArray, x: NDArray, indices: NDArray) -> NDArray:
        grad_x = np.zeros(len(x))
        grad_x[indices] = g * np.exp(x[indices])
        return grad_x

    repeated = np.array([1.0, 10, -2, 5]), np.array([0.5, -1, 2]), np.array([2, 0, 2, 1])
    unread = np.array([3.0, 0.5]), np.array([1, -0.5, 0, 2]), np.array([1, 1])
    compare(
        answer,
        right,
        {
            "Go back through the exponential first, and then through the take.": [repeated],
            "An element that was never read still needs its gradient, 0.": [unread],
        },
        {
            "That is the gradient of `x[indices]`. One more step leads back to `x`.": (
                lambda g, x, indices: g * np.exp(x[indices])
            ),
            "That is the way back through the take alone. The exponential has a slope too.": (
                lambda g, x, indices: np.bincount(indices, g, len(x))
            ),
            "An element that is read twice gets both gradients. With a repeated index, `=` and"
            " `+=` keep only one.": overwriting,
        },
    )
    return "The last operator's pullback comes first."


@exercise
def neighbours_forward(answer: Attempt) -> str:
    """Check ``answer(x, v)``, the tangent of ``x[:-1] * x[1:]``."""
    pairs = np.array([[2.0, 3, 5], [1, 10, 100]]), np.array([[1, -2, 0, 4], [0.5, 3, -1, 2]])
    compare(
        answer,
        lambda x, v: v[:-1] * x[1:] + x[:-1] * v[1:],
        {"Each factor moves by its own `v`, times the other factor.": [*map(tuple, pairs)]},
        {
            "Only the left factor moved. The right one moves too.": lambda x, v: v[:-1] * x[1:],
            "Only the right factor moved. The left one moves too.": lambda x, v: x[:-1] * v[1:],
            "The tangent of a product is not the product of the tangents.": (
                lambda x, v: v[:-1] * v[1:]
            ),
            "Each `v` must be multiplied by the other factor, not by its own.": (
                lambda x, v: v[:-1] * x[:-1] + x[1:] * v[1:]
            ),
            "That is a finite step. Leave out the term in which `v` meets `v`.": (
                lambda x, v: (x + v)[:-1] * (x + v)[1:] - x[:-1] * x[1:]
            ),
        },
    )
    return "Forward mode gathers what backward mode scatters, so it needed no `+=`."


@exercise
def diff_transposed(answer: Attempt) -> str:
    """Check ``answer(g)``, the transpose of ``np.diff``."""

    def right(g: NDArray) -> NDArray:
        return g @ np.diff(np.eye(len(g) + 1), axis=0)

    gradients = [1.0, 10, 100], [0.5, -2, 0, 7, 3], [4.0]
    compare(
        answer,
        right,
        {
            "`x[j]` is added in `y[j - 1]` and subtracted in `y[j]`.": [
                (np.array(g),) for g in gradients
            ]
        },
        {
            "The sign is flipped: `x[0]` is subtracted in `y[0]`.": lambda g: -right(g),
            "That is `np.diff` again. Its transpose makes one more number, not one fewer.": np.diff,
            "The middle is right. The first and the last input take part too.": (
                lambda g: right(g)[1:-1]
            ),
            "A running sum undoes `np.diff`. That is its inverse, and not its transpose.": (
                lambda g: np.cumsum([0, *g])
            ),
        },
    )
    return "`np.diff` is linear, so that is its pullback as well."


@exercise
def hessian_times(answer: Attempt) -> str:
    """Check ``answer(f, x, v)``, the Hessian of `f` at `x`, times `v`."""

    def neighbour_products(x: NDArray) -> float:
        return np.sum(x[:-1] * x[1:] ** 2)

    def exp_of_sum(x: NDArray) -> float:
        return np.exp(np.sum(x))

    def hessian(f: Callable[..., float], x: NDArray) -> NDArray:
        if f is exp_of_sum:
            return np.full((len(x), len(x)), f(x))
        return 2 * (np.diag([0, *x[:-1]]) + np.diag(x[1:], 1) + np.diag(x[1:], -1))

    x, v = np.array([0.5, -1, 2]), np.array([1.0, 10, -3])
    compare(
        answer,
        lambda f, x, v: hessian(f, x) @ v,
        {
            "Ask how `opslab.grad(f)` moves when `x` moves along `v`, with no finite step.": [
                (neighbour_products, x, v),
                (exp_of_sum, x[1:], v[1:]),
            ]
        },
        {
            "That is the slope of `f` along `v`. Differentiate its gradient, not `f` itself.": (
                lambda f, x, v: opslab.jvp(f, (x,), (v,))[1]
            ),
            "That is the gradient itself. `jvp` returns the value first, and then its tangent.": (
                lambda f, x, v: opslab.grad(f)(x)
            ),
            "`jvp` returns a pair. Take the tangent, which is the second.": (
                lambda f, x, v: [opslab.grad(f)(x), hessian(f, x) @ v]
            ),
            "That is the single number v·Hv. The question asks for the vector Hv.": (
                lambda f, x, v: v @ hessian(f, x) @ v
            ),
        },
        rtol=1e-12,
    )
    return "It costs a few passes of `f`, however large the Hessian that you never built."
