"""Cases for fractional average pooling, along one, two and three axes."""

from collections.abc import Iterator

import ml_dtypes
import numpy as np

from ... import reference
from ..case import FLOATS, INTEGERS, Call, Case, ulp
from . import _random_regions
from ._pooling import Options, as_plane, kept_axis, refusals, regions_for, schemes, shuffled


def cases(rank: int) -> Iterator[Case]:
    call = Call(as_plane(range(5), rank), output_size=(*[1] * (rank - 1), 3), random_u=0.75)
    yield Case(
        "Each sum is divided by its window's true size.", call, as_plane([0, 1.5, 3.5], rank)
    )

    pool = getattr(reference, f"fractional_avg_pool{rank}d")
    for rule, shape, options in schemes(rank):
        x = shuffled(shape, np.float32)
        y = pool(x, **options)
        yield Case(rule, Call(x, **options), y, tolerance=2 * ulp(y))

    variants: list[Options] = [{}, {"kernel_size": 2}, {"overlapping": True}]
    for dtype in FLOATS:
        x = shuffled((1, 2, *[5] * rank), dtype)
        for variant in variants:
            options = {"output_size": 3, "random_u": 0.3, **variant}
            regions = regions_for(x, rank, options)
            y = reference.avg_pool(x, regions)
            yield Case("Floats keep their dtype.", Call(x, **options), y, tolerance=2 * ulp(y))
            g = 1 + shuffled(y.shape, np.int8) % 5
            dx = reference.avg_pool_backward(g, x, regions)
            rule = "Each window's gradient is spread evenly over it."
            yield Case(rule, Call(x, **options), (dx,), grad=g.astype(dtype), tolerance=4 * ulp(dx))

    whole: Options = {"output_size": 1, "random_u": 0.5}
    for dtype in INTEGERS:
        top = min(np.iinfo(dtype).max, 2**40)
        call = Call(as_plane([top, top - 1], rank, dtype), **whole)
        rule = "Integers become float64, and their sum does not wrap."
        yield Case(rule, call, as_plane([top - 0.5], rank, np.float64))
    for dtype in (np.float16, ml_dtypes.bfloat16):
        rule = "16-bit floats are summed in a wider type."
        for line in ([1] * 4096, [49152] * 2):
            call = Call(as_plane(line, rank, dtype), **whole)
            yield Case(rule, call, as_plane(line[:1], rank, dtype))
    for special, means in [(np.inf, [np.inf, 3]), (np.nan, [np.nan, 3])]:
        x = as_plane([special, 1, 2, 4], rank)
        call = Call(x, output_size=(*[1] * (rank - 1), 2), random_u=0.5)
        yield Case("Infinity and NaN stay within their window.", call, as_plane(means, rank))
    yield from kept_axis(rank)
    yield from _random_regions.cases(rank)
    yield from refusals(rank)
