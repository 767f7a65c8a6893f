"""Cases for RReLU."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ... import reference
from ..case import FLOATS, Call, Case, ulp
from ._draws import INDEPENDENT, dependence

BAD_BOUNDS = [(0.3, 0.2), (-0.1, 0.2), (0.2, 1.5), (np.nan, 0.3), (0.1, np.nan)]
DRAWS = 20_000
ANEW = "Each call draws independently of the last."


def cases() -> Iterator[Case]:
    yield from _fixed_slopes()
    yield from _random_slopes()
    yield from _independence()
    yield from _our_options()
    rule = "The bounds obey 0 <= lower <= upper <= 1."
    for lower, upper in BAD_BOUNDS:
        for training in (True, False):
            call = Call(np.array([-1], np.float32), lower=lower, upper=upper, training=training)
            # A slope outside [0, 1] still means something; crossed or NaN bounds do not.
            yield Case(rule, call, ValueError, convention=lower <= upper)
    yield Case("Complex numbers have no sign to test.", Call(np.array([1j])), TypeError)


def layer_cases() -> Iterator[Case]:
    yield Case("The layer is callable.", Call(lower=0.1, upper=0.3), True, observe=callable)

    def twice(layer: Any) -> str:
        return dependence(*(_coins(layer(np.full(DRAWS, -1, np.float32))) for _ in range(2)))

    yield Case(ANEW, Call(lower=0.25, upper=0.75), INDEPENDENT, observe=twice)
    for lower, upper in BAD_BOUNDS:
        rule = "The layer checks its bounds when it is built."
        yield Case(rule, Call(lower=lower, upper=upper), ValueError, convention=lower <= upper)


def _fixed_slopes() -> Iterator[Case]:
    for dtype in FLOATS:
        x, g = np.array([-4, -1, 2, 3], dtype), np.array([1, 2, 3, 4], dtype)
        y, dx = np.array([-2, -0.5, 2, 3], dtype), np.array([0.5, 1, 3, 4], dtype)
        for rule, options in {
            "In evaluation the slope is (lower + upper) / 2.": (0.25, 0.75, False),
            "With equal bounds, training has one slope.": (0.5, 0.5, True),
        }.items():
            bounds = dict(zip(("lower", "upper", "training"), options, strict=True))
            yield Case(rule, Call(x, **bounds), y)
            yield Case("The gradient is g * noise.", Call(x, **bounds), (dx,), grad=g)

            special = np.array([0.0, -0.0, np.inf, -np.inf, np.nan], dtype)
            rule = "Zeros, infinities and NaN pass through."
            yield Case(rule, Call(special, **bounds), special.copy(), signed_zeros=True)
            kinks, ones = np.array([0.0, -0.0, np.nan], dtype), np.ones(3, dtype)
            rule = "At 0, -0 and NaN the gradient is g."
            yield Case(rule, Call(kinks, **bounds), (ones,), grad=ones, convention=True)

        y = reference.rrelu(x, training=False)
        rule = "The default bounds are 1/8 and 1/3, to the precision of the data."
        yield Case(rule, Call(x, training=False), y, tolerance=ulp(y))

    for shape in [(), (0,), (2, 0, 3), (2, 1, 3)]:
        call = Call(np.full(shape, -2.0), lower=0.5, upper=0.5)
        yield Case("Any shape is kept.", call, np.full(shape, -1.0))
    call = Call(np.array([-3, 2]), lower=0.5, upper=0.5)
    yield Case("Integers become float64.", call, np.array([-1.5, 2]), convention=True)


def _random_slopes() -> Iterator[Case]:
    """Properties that hold whatever the generator. A right one fails once in a billion runs."""

    def quantiles(y: Any) -> Any:
        return np.quantile(-np.asarray(y, np.float64), [0, 0.25, 0.5, 0.75, 1])

    def within(y: Any) -> bool:
        return bool(np.all((y >= -0.75) & (y <= -0.25)))

    def mismatches(y: Any, grads: Any) -> int:
        return int(np.sum(-y != grads[0]))

    for dtype in FLOATS:
        x = np.full(DRAWS, -1, dtype)
        call = Call(x, lower=0.25, upper=0.75, training=True)
        rule = "Training slopes are uniform: these are their extremes and quartiles."
        yield Case(rule, call, np.linspace(0.25, 0.75, 5), observe=quantiles, tolerance=0.015)
        yield Case("Every slope lies within the bounds.", call, True, observe=within)
        rule = "Backward uses the slopes that forward drew: this many elements disagree."
        yield Case(rule, call, 0, grad=np.ones_like(x), observe=mismatches)
        positive = np.arange(1, 5).astype(dtype)
        yield Case("Training leaves positive values alone.", Call(positive), positive.copy())

    call = Call(np.full(DRAWS, -1.0), lower=0.25, upper=0.5, sample="divisor")
    rule = "With sample='divisor', 1 / slope is uniform: these are the slopes' quartiles."
    yield Case(rule, call, 1 / np.linspace(4, 2, 5), observe=quantiles, tolerance=0.015)


def _coins(y: Any) -> Any:
    """Whether each slope, drawn between 0.25 and 0.75 for an input of -1, is in the upper half."""
    return np.sign(-np.asarray(y, np.float64) - 0.5)


def _independence() -> Iterator[Case]:
    # The large one is for an implementation that gives each thread or block a generator.
    inputs = [np.full((4, 4, 16, 16), -1, dtype) for dtype in FLOATS]
    for x in [*inputs, np.full((8, 8, 64, 64), -1, np.float32)]:
        call = Call(x, lower=0.25, upper=0.75, training=True)
        rule = "Each element draws its slope independently of the others."
        yield Case(rule, call, INDEPENDENT, observe=lambda y: dependence(_coins(y)))
        yield Case(ANEW, call, INDEPENDENT, calls=2, observe=lambda y: dependence(*_coins(y)))


def _our_options() -> Iterator[Case]:
    for dtype in FLOATS:
        x = np.array([[-3, -1, 2], [-0.5, -7, -2]], dtype)
        for sample in ("slope", "divisor"):
            for offset in (0, 3, 2**34 - 2):
                options: dict[str, Any] = {"sample": sample, "rng": 7, "offset": offset}
                rule = "The slope at position i is Philox's number offset + i under the key."
                yield Case(rule, Call(x, **options), reference.rrelu(x, **options))
        for training, sample in [(True, "slope"), (False, "slope"), (False, "divisor")]:
            options = {"training": training, "sample": sample}
            options |= {"rng": 1} if training else {}
            rule = "return_noise gives the slopes that were used, and 1 where x >= 0."
            both = reference.rrelu(x, return_noise=True, **options)
            yield Case(rule, Call(x, return_noise=True, **options), both)
        for training in (True, False):
            call = Call(x, training=training, noise=np.array([0.5, 0.25, 0.125], dtype))
            rule = "noise= supplies the slopes, in either mode."
            yield Case(rule, call, np.array([[-1.5, -0.25, 2], [-0.25, -1.75, -0.25]], dtype))
            dx = np.array([[0.5, 0.25, 1], [0.5, 0.25, 0.125]], dtype)
            yield Case("The gradient is g * noise.", call, (dx,), grad=np.ones_like(x))

    x = np.array([-1.0, -2.0])
    call = Call(x, lower=0.25, upper=1.0, training=False, sample="divisor")
    rule = "With sample='divisor', the evaluation slope is 2 / (1/lower + 1/upper)."
    yield Case(rule, call, 0.4 * x, tolerance=ulp(0.4 * x))
    yield Case("A divisor needs lower > 0.", Call(x, lower=0.0, sample="divisor"), ValueError)
    yield Case("sample is 'slope' or 'divisor'.", Call(x, sample="normal"), ValueError)
    yield Case("offset is not negative.", Call(x, offset=-1), ValueError)
    yield Case("noise broadcasts to x.", Call(x, noise=np.ones(3)), ValueError)
