"""Measure exp and expm1 against mpmath, region by region, in units in the last place.

python -m tests.ops.accuracy POINTS prints the worst errors, for the instruction set
that OPSLAB_CPU names.
"""

import argparse
import functools
import json
from fractions import Fraction

import ml_dtypes
import mpmath
import numpy as np

import opslab
from opslab.conformance.case import COMPLEXES, FLOATS

PRECISION = 240  # bits; mpmath adds what reducing a huge angle needs


@functools.cache
def hardest_angles(dtype):
    """Floats of every size that lie extremely near a multiple of pi/2, by continued fractions."""
    info, angles = np.finfo(dtype), []
    with mpmath.workprec(1300):
        quarter_turn = Fraction(int(mpmath.ldexp(mpmath.pi, 1199)), 2**1200)
    for size in [*range(1, 64), *range(64, info.maxexp, 16)]:
        unit = Fraction(2) ** (size - info.nmant - 1)
        nearest = (unit / quarter_turn).limit_denominator(2 ** (info.nmant + 1))
        angles.append(float(nearest.denominator * unit))
    return angles


def regions(dtype, count):
    """Inputs from each region in which an implementation is likely to go wrong."""
    rng, info = np.random.default_rng(0), ml_dtypes.finfo(dtype)
    top, least = np.log(float(info.max)), np.log(float(info.smallest_subnormal))
    tiny = np.log(float(info.tiny))

    def between(low, high):
        return rng.uniform(low, high, count)

    def scales(low, high):
        """Either sign, with a size uniform in the logarithm."""
        return rng.choice([-1, 1], count) * np.exp(between(low, high))

    if dtype in FLOATS:
        yield "ordinary", between(-5, 5)
        yield "whole range", between(least, top)
        yield "near 0", scales(least, 0)
        yield "near overflow", between(top - 1, top + 0.01)
        yield "subnormal results", between(least - 1, tiny + 1)
        return
    turns = np.round(scales(0, 14))
    angle = scales(-12, 0.4)
    parts = {
        "ordinary": (between(-5, 5), between(-10, 10)),
        "whole range": (between(least, top), between(-1000, 1000)),
        "near 0": (scales(-20, 0), scales(-20, 0)),
        "tiny parts": (scales(least, 0), scales(least, 0)),
        "exp(x) cos y = 1": (
            -np.log(np.cos(angle)),
            angle + 2 * np.pi * rng.integers(-1, 2, count),
        ),
        "near overflow": (between(top - 2, top + 3), between(-4, 4)),
        "past overflow, tiny y": (
            (x := between(top, top - least)),
            np.exp(top - x - between(0, 3)),
        ),
        "subnormal results": (between(least - 1, tiny + 2), between(-4, 4)),
        "huge y": (between(-2, 2), scales(5, top - 0.1)),
        "large y": (between(-2, 2), scales(3, 23)),
        "y near k pi/2": (scales(-12, 1), turns * (np.pi / 2)),
        "y nearest k pi/2": (between(-2, 2), np.resize(hardest_angles(dtype), count)),
    }
    for region, (x, y) in parts.items():
        yield region, x + 1j * y


def errors(name, z, results):
    """The error of each result, in ULP of the exact value: the worse part's, if complex."""
    info = ml_dtypes.finfo(z.dtype)
    largest, smallest = float(info.max), float(info.tiny)

    def error(got, exact, size):
        if np.isnan(got):
            return np.inf
        if np.isinf(got):  # counts as the next float after the largest
            if abs(exact) > largest and (exact > 0) == (got > 0):
                return 0.0
            got = mpmath.ldexp(np.sign(got), info.maxexp)
        exponent = mpmath.frexp(min(max(abs(size), smallest), largest))[1]
        return float(mpmath.ldexp(abs(got - exact), info.nmant + 1 - exponent))

    found = []
    with mpmath.workprec(PRECISION):
        for point, got in zip(
            z.astype(complex).tolist(), results.astype(complex).tolist(), strict=True
        ):
            exact = mpmath.mpc(getattr(mpmath, name)(point if point.imag else point.real))
            size = abs(exact) if name == "expm1" else exact.real
            found.append(
                max(error(got.real, exact.real, size), error(got.imag, exact.imag, exact.imag))
            )
    return np.array(found)


def worst_errors(function, name, dtype, count):
    """For each region, the worst error of `function` and the input that has it."""
    worst = {}
    for region, points in regions(dtype, count):
        z = points.astype(dtype)
        found = errors(name, z, function(z))
        worst[region] = float(found.max()), str(z[found.argmax()])
    return worst


def near_the_curve(dtype, count):
    """By kind, inputs at which the real part of expm1, exp(x) cos y - 1, nearly vanishes."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)

    def between(low, high):
        return rng.choice([-1, 1], count) * np.exp(rng.uniform(np.log(low), np.log(high), count))

    def nearest(y):
        y = y.astype(info.dtype).astype(float)
        with mpmath.workprec(1300 if abs(y).min() < 1e-30 else PRECISION):
            return np.array(
                [complex(-mpmath.log(c), angle) for angle in y if (c := mpmath.cos(angle)) > 0]
            )

    ordinary, least = nearest(rng.uniform(-10, 10, count)), float(info.tiny) ** (1 / 5)
    kinds = {
        "ordinary y": ordinary,
        "small y": nearest(between(least, 1)),
        "x = y^2 / 2 exactly": nearest(2 ** np.round(np.log2(abs(between(least, 1)))) * 1.25),
        "y near k pi/2": nearest(np.round(between(1, 1e5)) * (np.pi / 2)),
        "y nearest k pi/2": nearest(np.array(hardest_angles(dtype))),
        "huge y": nearest(between(1e3, float(info.max) / 2)),
        "a little off the curve": ordinary
        + ordinary.real * between(info.eps, 0.1)[: ordinary.size],
    }
    return {kind: z.astype(dtype) for kind, z in kinds.items()}


def real_part_errors(function, dtype, count):
    """For each kind of input near the curve, the worst relative error of expm1's real part."""
    worst = {}
    for kind, z in near_the_curve(dtype, count).items():
        with mpmath.workprec(1300 if abs(z).min() < 1e-15 else PRECISION):
            exact = [mpmath.exp(point.real) * mpmath.cos(point.imag) - 1 for point in z.tolist()]
            pairs = zip(function(z).real.tolist(), exact, strict=True)
            size = float(np.finfo(dtype).tiny)
            worst[kind] = np.max([float(abs(a - b) / max(abs(b), size)) for a, b in pairs])
    return worst


def print_curve_table(count):
    single, double = (real_part_errors(opslab.expm1, dtype, count) for dtype in COMPLEXES[::-1])
    print("\n| Inputs | complex64 | complex128 |\n|---|---|---|")
    for kind in single:
        print(f"| {kind} | {single[kind]:.1e} | {double[kind]:.1e} |")


def print_tables(table):
    for kinds in (FLOATS, COMPLEXES):
        calls = [f"{name} {dtype.__name__}" for name in ("exp", "expm1") for dtype in kinds]
        print(f"\n| Region | {' | '.join(calls)} |\n|---{'|---' * len(calls)}|")
        for region in table[calls[0]]:
            cells = [f"{table[call][region][0]:.2f}" for call in calls]
            print(f"| {region} | {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("points", type=int, help="how many inputs to take from each region")
    parser.add_argument("--json", action="store_true", help="print JSON, with the worst inputs")
    args = parser.parse_args()
    table = {
        f"{name} {dtype.__name__}": worst_errors(getattr(opslab, name), name, dtype, args.points)
        for name in ("exp", "expm1")
        for dtype in FLOATS + COMPLEXES
    }
    if args.json:
        print(json.dumps(table))
    else:
        print_tables(table)
        print_curve_table(args.points)
