"""Cases for exp and expm1."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy import inf, nan

from ... import reference
from ..case import COMPLEXES, FLOATS, Call, Case, ulp

# (x, y) and the parts of exp(x + iy), from C99 Annex G. expm1 has the same, less 1.
SPECIAL = [
    ((0.0, 0.0), (1.0, 0.0)),
    ((inf, 0.0), (inf, 0.0)),
    ((inf, 1.0), (inf, inf)),
    ((inf, 2.0), (-inf, inf)),
    ((inf, 4.0), (-inf, -inf)),
    ((-inf, 0.0), (0.0, 0.0)),
    ((-inf, 2.0), (-0.0, 0.0)),
    ((-inf, 4.0), (-0.0, -0.0)),
    ((nan, 0.0), (nan, 0.0)),
    ((nan, 1.0), (nan, nan)),
    ((nan, nan), (nan, nan)),
    ((0.0, inf), (nan, nan)),
    ((1.0, inf), (nan, nan)),
    ((1.0, nan), (nan, nan)),
    ((1e4, 0.0), (inf, 0.0)),
]
# The same where the standard leaves the signs open.
SPECIAL_UNSIGNED = [
    ((-inf, inf), (0.0, 0.0)),
    ((-inf, nan), (0.0, 0.0)),
    ((inf, inf), (inf, nan)),
    ((inf, nan), (inf, nan)),
]
SPECIAL_RULE = "Infinities, NaN and signed zeros follow C99 Annex G and the array API standard."
OVERFLOW_RULE = "A part that fits is finite, even where exp(x) overflows."


def cases(name: str) -> Iterator[Case]:
    yield from _by_hand(name)
    yield from _special_values(name)
    yield from _regions(name)
    for dtype in FLOATS + COMPLEXES:
        x = np.array([-1, 0.25, 2], dtype)
        g = np.array([1, 2, 0.5], dtype)
        if dtype in COMPLEXES:
            x, g = x + np.array([1j, -2j, 0.5j], dtype), g * (1 + 2j)
        dx = reference.exp_backward(g, x)
        tolerance = 8 * ulp(abs(dx)) * (1 + 1j) if dtype in COMPLEXES else 3 * ulp(dx)
        yield Case("The gradient is g * conj(exp(x)).", Call(x), (dx,), grad=g, tolerance=tolerance)
    function = getattr(reference, name)
    for x in (np.array(0.5), np.zeros((2, 0), complex), np.ones((2, 1, 2))):
        yield _within_bounds("Any shape is kept.", name, x, function(x))
    x = np.array([0, 1], np.int32)
    yield _within_bounds("Integers become float64.", name, x, function(x), convention=True)


def error_bound(name: str, result: Any) -> Any:
    """2 ULP if real. If complex, 4 in each part; expm1's real part in ULP of the modulus."""
    if not np.iscomplexobj(result):
        return 2 * ulp(result)
    with np.errstate(over="ignore"):
        return 4 * ulp(abs(result) if name == "expm1" else result.real) + 4j * ulp(result.imag)


def _within_bounds(rule: str, name: str, x: Any, expected: Any, **how: Any) -> Case:
    expected = np.asarray(expected)
    return Case(rule, Call(np.asarray(x)), expected, tolerance=error_bound(name, expected), **how)


def _by_hand(name: str) -> Iterator[Case]:
    if name == "exp":
        rule = "complex128 is computed in double precision."
        yield _within_bounds(rule, name, [1 + 2j], [-1.1312043837568135 + 2.4717266720048188j])
        yield _within_bounds(rule, name, [100 + 0j], [2.6881171418161356e43 + 0j])
    else:
        yield _within_bounds("Near 0 no digit is lost.", name, [1e-20 + 1e-20j], [1e-20 + 1e-20j])
        rule = "The gradient comes from exp(x), since out + 1 loses every digit for negative x."
        dx = np.array([4.248354255291589e-18])
        for dtype in (np.float64, np.float32, np.complex128):
            x, due = np.array([-40], dtype), dx.astype(dtype)
            yield Case(rule, Call(x), (due,), grad=np.ones_like(x), tolerance=4 * ulp(due))
    yield _within_bounds(OVERFLOW_RULE, name, [710 + 1.5j], [complex(1.5802653829857376e307, inf)])


def _special_values(name: str) -> Iterator[Case]:
    def unsigned(z: Any) -> Any:
        return np.where(np.isinf(z.real), complex(inf, z.imag[0]), z).astype(z.dtype)

    less = float(name == "expm1")
    for dtype in COMPLEXES:
        for (x, y), (real, imag) in SPECIAL:
            for sign in (1, -1):  # f(conj z) = conj f(z)
                z, due = complex(x, sign * y), complex(real - less, sign * imag)
                call = Call(np.array([z], dtype))
                yield Case(SPECIAL_RULE, call, np.array([due], dtype), signed_zeros=True)
        for parts, (real, imag) in SPECIAL_UNSIGNED:
            call, due = Call(np.array([complex(*parts)], dtype)), complex(real - less, imag)
            yield Case(SPECIAL_RULE, call, np.array([due], dtype), observe=unsigned)
    for dtype in FLOATS:
        reals = np.array([0.0, -0.0, inf, -inf, nan, 1e4, -1e4], dtype)
        dues = [0.0, -0.0, inf, -1, nan, inf, -1] if less else [1, 1, inf, 0, nan, inf, 0]
        yield Case(SPECIAL_RULE, Call(reals), np.array(dues, dtype), signed_zeros=True)


def _regions(name: str) -> Iterator[Case]:
    function = getattr(reference, name)
    for dtype in FLOATS:
        for values in ([-9.5, -0.7, 0.3, 7.25], [1e-4, -1e-4, 1e-7, -1e-30]):
            x = np.array(values, dtype)
            yield _within_bounds("Real results are within 2 ULP.", name, x, function(x))
    for dtype in COMPLEXES:
        info = np.finfo(dtype)
        top, bottom = float(np.log(info.max)), float(np.log(info.tiny))
        regions = {
            "Complex results are within 4 ULP.": [0.5 + 1j, -3 + 2.5j, 7 - 20j, -0.9 - 0.4j],
            "Near 0 no digit is lost.": [1e-5 - 1e-5j, -1e-9 + 3e-5j, 1e-12j, 1e-30 + 0j],
            "Huge imaginary parts are reduced exactly.": [1 + 1e6j, 1e15j, -1 + 1e30j],
            "Near multiples of pi/2 the small part is right too.": [
                2 + 0.5j * np.pi * k for k in (1, 2, -3, 1001)
            ],
            "Subnormal results are not flushed to 0.": [bottom - 2 + 1j, bottom - 9 - 2j],
            OVERFLOW_RULE: [top + 0.25 + 0.8j, top + 20 + 1e-20j],
        }
        for rule, points in regions.items():
            for point in points:
                z = np.array([point], dtype)
                yield _within_bounds(rule, name, z, function(z))
