"""Cases for max_unpool."""

from collections.abc import Iterator

import numpy as np

from ... import reference
from ..case import COMPLEXES, FLOATS, INTEGERS, Call, Case
from ._pooling import as_plane, shuffled

PLACED = "Each value goes to its mask's C-order offset, in a plane of zeros."
READ_BACK = "The gradient of a value is g at its offset."


def cases() -> Iterator[Case]:
    mask = as_plane([3, 0], 1, np.int64)
    for dtype in FLOATS + COMPLEXES + INTEGERS:
        call = Call(as_plane([7, 9], 1, dtype), mask, 4)
        yield Case(PLACED, call, as_plane([9, 0, 0, 7], 1, dtype))
        if dtype not in INTEGERS:
            g = as_plane([1, 2, 3, 4], 1, dtype)
            yield Case(READ_BACK, call, (as_plane([4, 1], 1, dtype), None, None), grad=g)
    special = Call(as_plane([np.nan, -np.inf], 1), mask, 4)
    yield Case(
        "NaN and infinity stay in their cells.", special, as_plane([-np.inf, 0, 0, np.nan], 1)
    )

    twice = Call(as_plane([5, 5], 1), as_plane([1, 1], 1, np.int64), 3)
    yield Case("An element that won twice is written once.", twice, as_plane([0, 5, 0], 1))
    rule = "Of the windows that an element won, only the last gets its gradient."
    yield Case(rule, twice, (as_plane([0, 2], 1), None, None), grad=as_plane([1, 2, 3], 1))

    for size in (5,), (4, 5), (3, 4, 5):
        x, rank = shuffled((2, 3, *size), np.float32), len(size)
        y, mask = reference.max_pool(x, reference.pooling_regions(size, 2, random_u=0.3))
        due = reference.max_unpool(y, mask, size)
        yield Case(PLACED, Call(y, mask, size), due)
        yield Case(READ_BACK, Call(y, mask, size), (y.copy(), None, None), grad=x)
        yield Case("Batch axes are optional.", Call(y[0, 0], mask[0, 0], size), due[0, 0])
        y, mask, due = (np.moveaxis(array, 1, -1).copy() for array in (y, mask, due))
        call = Call(y, mask, size, axes=(1, 2, 3)[:rank])
        yield Case("axes names the pooled axes.", call, due)

    y = as_plane([7, 9], 1)
    empty = Call(y[:0].copy(), np.zeros((0, 1, 2), np.int64), 4)
    yield Case("An empty batch gives an empty result.", empty, np.zeros((0, 1, 4), np.float32))
    for offset in 4, 2**32, -5:
        call = Call(y, as_plane([0, offset], 1, np.int64), 4)
        yield Case("The mask points inside a plane.", call, IndexError)
    yield Case("The mask has y's shape.", Call(y, as_plane([0], 1, np.int64), 4), ValueError)
    yield Case("The mask holds integers.", Call(y, as_plane([0, 1], 1), 4), TypeError)
