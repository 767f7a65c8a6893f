"""Checkers for the lesson on complex exp and expm1."""

import numpy as np

from opslab import reference
from opslab.course._checking import Attempt, compare, exercise


@exercise
def sin_backward(answer: Attempt) -> str:
    """Check the pullback ``answer(g, z)`` of the complex sine."""
    g, z = np.array([1 + 2j, -0.5j]), np.array([0.3 + 1j, -1 + 0.5j])
    compare(
        answer,
        lambda g, z: g * np.conj(np.cos(z)),
        {"The rule is `g` times the conjugate of the derivative.": [(g, z), (3 * z, g)]},
        {
            "The conjugate is missing: a gradient turns the other way.": lambda g, z: g * np.cos(z),
            "Conjugate only the derivative, not `g`.": lambda g, z: np.conj(g * np.cos(z)),
            "You conjugated `g`. It is the derivative that needs it.": (
                lambda g, z: np.conj(g) * np.cos(z)
            ),
            "That is the conjugate derivative alone. Multiply by `g`.": (
                lambda g, z: np.conj(np.cos(z))
            ),
            "Only exp is its own derivative. That of sin is cos.": (
                lambda g, z: g * np.conj(np.sin(z))
            ),
            "The sign is flipped: the derivative of sin is plus cos.": (
                lambda g, z: -g * np.conj(np.cos(z))
            ),
        },
    )
    return "The same rule serves every function that has a complex derivative."


@exercise
def sinh(answer: Attempt) -> str:
    """Check ``answer(z)``, the hyperbolic sine, at ordinary and at tiny `z`."""
    compare(
        answer,
        np.sinh,
        {
            "`exp(z)` is `expm1(z) + 1`, and `exp(-z)` is `expm1(-z) + 1`.": [
                (np.array([1 + 2j, -0.5 + 0.1j]),)
            ],
            "Good, but near 0 you lose digits. With `expm1`, no step need form a number near 1.": [
                (np.array([1e-20 + 3e-20j, 1e-9 - 1e-12j]),),
                (np.array([-1e-5 + 2e-5j, 3e-4j]),),
            ],
        },
        {
            "That is twice too large.": lambda z: 2 * np.sinh(z),
            "You added the two terms. sinh subtracts them.": lambda z: np.cosh(z) - 1,
        },
        rtol=1e-13,
        atol=0,
    )
    return "Cancel on paper what would otherwise cancel in floating point."


@exercise
def real_part(answer: Attempt) -> str:
    """Check ``answer(x, y)``, which is ``exp(x) * cos(y)`` wherever that is finite."""
    cases = {
        "The real part is `exp(x) * cos(y)`.": [(1.0, 0.5), (-2.0, 0.0)],
        "The cosine can be negative.": [(1.0, 2.0)],
        "A step overflows before the cosine can shrink it. Apply the cosine between two factors.": [
            (710.0, 1.5),
            (710.0, 1.64),
        ],
        "With a smaller cosine, `x` can be larger still. Split `exp(x)` in halves.": [
            (716.0, -1.57)
        ],
        "Your rescaling underflows for very negative `x`. Halves work both ways.": [(-700.0, 1.0)],
    }
    compare(
        answer,
        lambda x, y: reference.exp(complex(x, y)).real,
        {hint: [tuple(np.array(xy)) for xy in group] for hint, group in cases.items()},
        rtol=1e-12,
        atol=0,
    )
    return "The order of three multiplications decides between a number and infinity."
