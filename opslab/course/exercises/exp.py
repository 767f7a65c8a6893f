"""Checkers for the lesson on complex exp and expm1."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opslab import reference
from opslab.course._checking import exercise, expect


@exercise
def sin_backward(answer: Callable[..., Any]) -> str:
    g, z = np.array([1 + 2j, -0.5j, 3]), np.array([0.3 + 1j, -1 + 0.5j, 2 - 0.7j])
    mistakes = {
        "The conjugate is missing: a gradient turns the other way.": g * np.cos(z),
        "Conjugate only the derivative, not `g`.": np.conj(g * np.cos(z)),
        "You conjugated `g`. It is the derivative that needs it.": np.conj(g) * np.cos(z),
        "That is the conjugate derivative alone. Multiply by `g`.": np.conj(np.cos(z)),
    }
    expect(
        answer(g, z), g * np.conj(np.cos(z)), mistakes, otherwise="The derivative of sin is cos."
    )
    return "The same rule serves every function that has a complex derivative."


@exercise
def sinh(answer: Callable[..., Any]) -> str:
    z = np.array([1 + 2j, -0.5 + 0.1j])
    expect(
        answer(z),
        np.sinh(z),
        {"That is twice too large.": 2 * np.sinh(z)},
        otherwise="Write each `exp` as `expm1 + 1`, and cancel the ones on paper.",
    )
    tiny = np.array([1e-20 + 3e-20j, 1e-9 - 1e-12j])
    expect(
        answer(tiny),
        np.sinh(tiny),
        otherwise="Good, but near 0 you subtract two numbers close to 1. Use `expm1`.",
        rtol=1e-13,
    )
    return "Cancel on paper what would otherwise cancel in floating point."


@exercise
def real_part(answer: Callable[..., Any]) -> str:
    cases = [
        (1.0, 2.0, "The real part is `exp(x) * cos(y)`."),
        (710.0, 1.5, "`exp(710)` overflows before the cosine can shrink it. Split it in two."),
        (712.0, -1.57, "Split `exp(x)` in two, and apply the cosine between the factors."),
        (-700.0, 1.0, "Your rescaling underflows for very negative `x`. Halves work both ways."),
    ]
    for x, y, hint in cases:
        with np.errstate(all="ignore"):
            got = answer(np.float64(x), np.float64(y))
        right = reference.exp(complex(x, y)).real
        expect(got, right, otherwise=f"Wrong at `x={x}, y={y}`. {hint}", rtol=1e-12)
    return "The order of three multiplications decides between a number and infinity."
