import numpy as np

from opslab import grad, jvp, vjp
from opslab.course.exercises import chains as check
from tests.course.hints import assert_judges


def test_chain_backward():
    def in_place(g, x, indices):
        np.exp(x, out=x)
        x *= np.bincount(indices, g, len(x))
        return x

    def overwriting(g, x, indices):
        grad_x = np.zeros_like(x)
        grad_x[indices] += g * np.exp(x[indices])
        return grad_x

    assert_judges(
        check.chain_backward,
        [in_place, lambda g, x, i: grad(lambda x: g @ np.exp(x[i]))(x)],
        (overwriting, "read twice"),
        (lambda g, x, i: g * np.exp(x[i]), "One more step"),
        (lambda g, x, i: np.bincount(i, g * np.exp(x[i])), "never read"),
    )


def test_neighbours_forward():
    def in_place(x, v):
        for i in range(len(x) - 1):
            v[i] = v[i] * x[i + 1] + x[i] * v[i + 1]
        return v[:-1]

    assert_judges(
        check.neighbours_forward,
        [in_place, lambda x, v: jvp(lambda x: x[:-1] * x[1:], (x,), (v,))[1]],
        (lambda x, v: v[:-1] * x[1:], "Only the left"),
        (lambda x, v: v[:-1] * v[1:], "product of the tangents"),
        (lambda x, v: (x * v)[:-1] + (x * v)[1:], "not by its own"),
    )


def test_diff_transposed():
    assert_judges(
        check.diff_transposed,
        [lambda g: np.convolve(g, [-1, 1]), lambda g: -np.diff(g, prepend=0, append=0)],
        (lambda g: np.diff(g, prepend=0, append=0), "sign"),
        (lambda g: -np.diff(g), "first and the last"),
        (lambda g: np.append(0, g.cumsum()), "inverse"),
    )


def test_hessian_times():
    assert_judges(
        check.hessian_times,
        [
            lambda f, x, v: grad(lambda x: grad(f)(x) @ v)(x),
            lambda f, x, v: vjp(grad(f), x)[1](v)[0],
        ],
        (lambda f, x, v: jvp(f, (x,), (v,))[1], "not `f` itself"),
        (lambda f, x, v: jvp(grad(f), (x,), (v,)), "a pair"),
        (lambda f, x, v: jvp(grad(f), (x,), (v,))[0], "gradient itself"),
        (lambda f, x, v: (grad(f)(x + 1e-3 * v) - grad(f)(x)) / 1e-3, "no finite step"),
    )
