"""Cases for fractional max pooling, along one, two and three axes."""

from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np

from ... import reference
from ..case import FLOATS, INTEGERS, Call, Case
from . import _random_regions
from ._pooling import Options, as_plane, kept_axis, refusals, regions_for, schemes, shuffled

MASK = "The mask is the winner's C-order offset within its plane."
GRADIENT = "Each window's gradient goes to its winner, and adds up where windows overlap."


def cases(rank: int) -> Iterator[Case]:
    yield from _sequences(rank)
    yield from _special_values(rank)
    pool = getattr(reference, f"fractional_max_pool{rank}d")
    for rule, shape, options in schemes(rank):
        x = shuffled(shape, np.float32)
        y, mask = pool(x, return_mask=True, **options)
        yield Case(rule, Call(x, **options), y)
        yield Case(MASK, Call(x, return_mask=True, **options), mask, observe=_mask)

    for dtype in FLOATS + INTEGERS:
        x = shuffled((1, 2, *[5] * rank), dtype)
        for kernel in (None, 2):
            options = {"output_size": 3, "kernel_size": kernel, "random_u": 0.3}
            yield from _against_reference("The data keeps its dtype.", x, rank, options, GRADIENT)
    x = np.zeros((1, 1, *[3] * rank), np.float32)
    options = {"output_size": 1, "kernel_size": 2, "random_u": 0.5, "return_mask": True}
    rule = "The mask is int64."
    yield Case(rule, Call(x, **options), "int64", observe=_mask_dtype, convention=True)
    rule = "A single window with a kernel takes the first k elements: this is its mask."
    first = np.zeros([1] * (rank + 2), np.int64)
    yield Case(rule, Call(x, **options), first, observe=_mask, convention=True)
    call = Call(np.zeros((0, 2, *[4] * rank)), output_size=2, kernel_size=2, random_u=0.5)
    yield Case("An empty batch gives an empty result.", call, np.zeros((0, 2, *[2] * rank)))
    yield from kept_axis(rank)
    yield from _random_regions.cases(rank)
    yield from refusals(rank)


def _sequences(rank: int) -> Iterator[Case]:
    """Pooling arange(n) shows the last element of each window."""
    ones = (1,) * (rank - 1)
    for u in (0.75, 0.9):
        call = Call(as_plane(range(5), rank), output_size=(*ones, 3), random_u=u)
        yield Case("The last window ends at the end of the input.", call, as_plane([0, 2, 4], rank))

    def with_kernel(rule: str, n: int, u: float, last: Any, dtype: Any = np.float32) -> Case:
        rows = (3,) * (rank - 1) if rank == 3 else ones  # room to spare, which PyTorch needs
        x = np.tile(as_plane(range(n), rank, dtype), (*rows, 1))
        call = Call(x, output_size=(*ones, len(last)), kernel_size=(*ones, 2), random_u=u)
        # Other roundings give other legal windows, but bfloat16 is too coarse to give any.
        own_rounding = dtype in (np.float16, np.float64)
        return Case(rule, call, as_plane(last, rank, dtype), convention=own_rounding)

    yield with_kernel("The last window ends at the end of the input.", 7, 0.6, [1, 2, 4, 6])
    rule = "The windows are those of float32 arithmetic, whatever the data's dtype."
    (stops,) = reference.pooling_regions((147,), 135, 2, 0.78515625).stops
    for dtype in FLOATS:
        yield with_kernel(rule, 147, 0.78515625, stops - 1, dtype)

    x = shuffled((1, 1, *[4] * rank), np.float32)
    options = {"output_size": 3, "kernel_size": 2, "random_u": 0.5}
    yield from _against_reference("m + k - 1 may equal n.", x, rank, options)

    def steps(y: Any) -> list[int]:
        return sorted(np.diff(np.ravel(y), prepend=-1).astype(int).tolist())

    call = Call(as_plane(range(11), rank), output_size=(*ones, 4), sequence="random")
    rule = "The random sequence shuffles n % m long steps among the short: these, when sorted."
    yield Case(rule, call, [2, 3, 3, 3], observe=steps)


def _special_values(rank: int) -> Iterator[Case]:
    whole: Options = {"output_size": 1, "random_u": 0.5}
    windowed: Options = {"output_size": 2, "kernel_size": 2, "random_u": 0.5}
    shape = (1, 1, *[4] * rank)
    for dtype in FLOATS:
        rule = "-inf is an ordinary value."
        x = np.array([[1, 2], [-np.inf, -np.inf]], dtype).reshape(1, 2, *[1] * (rank - 1), 2)
        y = np.array([2, -np.inf], dtype).reshape(1, 2, *[1] * rank)
        dx = np.array([[0, 1], [1, 0]], dtype).reshape(x.shape)
        yield Case(rule, Call(x, **whole), y)
        yield Case(rule, Call(x, **whole), (dx,), grad=np.ones_like(y))
        yield from _against_reference(rule, np.full(shape, -np.inf, dtype), rank, windowed)

        rule = "NaN wins."
        for line in ([1, np.nan, 5], [np.nan, np.inf, 5], [1, 5, np.nan]):
            call = Call(as_plane(line, rank, dtype), **whole)
            yield Case(rule, call, as_plane([np.nan], rank, dtype))
        x = shuffled(shape, dtype)
        x.flat[[1, -6 % x.size]] = np.nan
        yield from _against_reference(rule, x, rank, windowed)

        rule = "Ties go to the first element in C order."
        x = np.ones(shape, dtype)
        x.flat[0] = 0  # the first in C order is then not the first in Fortran order
        yield from _against_reference(rule, x, rank, windowed, convention=True)
        call = Call(as_plane([-0.0, 0.0], rank, dtype), **whole)
        yield Case(rule, call, as_plane([-0.0], rank, dtype), signed_zeros=True, convention=True)
        rule = "The mask names the first NaN."
        x = np.full(shape, np.nan, dtype)
        mask = reference.max_pool(x, regions_for(x, rank, windowed))[1]
        call = Call(x, return_mask=True, **windowed)
        yield Case(rule, call, mask, observe=_mask, convention=True)

    for dtype in FLOATS + INTEGERS:
        info = np.iinfo(dtype) if dtype in INTEGERS else ml_dtypes.finfo(dtype)
        for top in (info.min, info.max):
            call = Call(as_plane([info.min, top], rank, dtype), **whole)
            yield Case("The dtype's extremes survive.", call, as_plane([top], rank, dtype))
    yield Case("Complex numbers have no order.", Call(np.ones(shape, complex), **whole), TypeError)


def _against_reference(
    rule: str, x: Any, rank: int, options: Options, backward_rule: str = "", **how: Any
) -> Iterator[Case]:
    regions = regions_for(x, rank, options)
    y, _ = reference.max_pool(x, regions)
    yield Case(rule, Call(x, **options), y, **how)
    if x.dtype in FLOATS:
        g = (1 + np.arange(y.size) % 3).reshape(y.shape).astype(x.dtype)
        dx = reference.max_pool_backward(g, x, regions)
        yield Case(backward_rule or rule, Call(x, **options), (dx,), grad=g, **how)


def _mask(result: Any) -> Any:
    return np.asarray(result[1], np.int64)


def _mask_dtype(result: Any) -> str:
    return result[1].dtype.name
