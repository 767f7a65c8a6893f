"""Cases for view and view_as."""

from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np

from ..case import COMPLEXES, FLOATS, INTEGERS, Call, Case

CANNOT_MERGE = "Where the strides allow no view, it is refused rather than copied."


def _block(*shape: int) -> Any:
    return np.arange(np.prod(shape, dtype=int), dtype=np.float32).reshape(shape)


def _reshaped(rule: str, x: Any, target: Any, shape: tuple[int, ...]) -> Iterator[Case]:
    yield Case(rule, Call(x, target), x.reshape(shape).copy(), aliases=x.size > 0)
    if x.dtype in FLOATS + COMPLEXES:
        dx = np.arange(1, x.size + 1).astype(x.dtype).reshape(x.shape)
        rule = "The gradient takes the input's shape again."
        yield Case(rule, Call(x, target), (dx, None), grad=dx.reshape(shape))


def cases() -> Iterator[Case]:
    x = _block(2, 3)
    for dtype in (*FLOATS, *COMPLEXES, *INTEGERS, bool):
        yield from _reshaped("A view shares the input's memory.", x.astype(dtype), (3, 2), (3, 2))
    for target, shape in [((-1,), (6,)), ((3, -1), (3, 2)), ([1, -1, 2], (1, 3, 2))]:
        yield from _reshaped("One -1 is inferred.", x, target, shape)
    rule = "Empty and 0-d arrays have views."
    yield from _reshaped(rule, _block(), (1, 1), (1, 1))
    yield from _reshaped(rule, _block(1), (), ())
    yield from _reshaped(rule, _block(0, 3), (-1, 2), (0, 2))
    yield Case("0 is a real 0.", Call(_block(0, 3), (3, 0)), _block(3, 0), convention=True)
    yield Case("0 is a real 0.", Call(x, (0, 3)), ValueError, convention=True)

    rule = "Strided input has a view if the axes to merge lie evenly in memory."
    for strided, shape in [
        (_block(12)[::2], (2, 3)),
        (_block(2, 6)[:, :4], (2, 2, 2)),
        (_block(2, 6)[:, ::2], (6,)),
        (_block(3, 4)[1:], (8,)),
        (_block(2, 4).T, (2, 2, 2)),
        (_block(2, 3, 2).transpose(2, 0, 1), (2, 6)),
        (_block(1, 2, 3).transpose(1, 0, 2), (6,)),
        (_block(6)[::-1], (3, 2)),
        (np.broadcast_to(_block(2), (2, 3, 2)), (6, 2)),
    ]:
        yield from _reshaped(rule, strided, shape, shape)
    for strided in (x.T, _block(2, 4)[:, :3], x[::-1], np.broadcast_to(_block(3), (2, 3))):
        yield Case(CANNOT_MERGE, Call(strided, (6,)), ValueError)

    refused: list[tuple[str, Any, list[Any]]] = [
        ("The number of elements stays the same.", x, [(4,), (4, -1), (), (2**32, 2**32)]),
        ("Only one length is negative, and it is -1.", x, [(-1, -1), (-2, -3), (-6,)]),
        ("-1 beside a 0 has no single answer.", _block(0, 3), [(0, -1), (-1, 0)]),
    ]
    for rule, source, targets in refused:
        for target in targets:
            yield Case(rule, Call(source, target), ValueError)
    yield from _dtypes()


def _dtypes() -> Iterator[Case]:
    rule = "A dtype reinterprets the input's own bytes, wherever they start."
    for x, dtype, expected in [
        (np.arange(8, dtype=np.int32)[1:3], "int16", np.array([1, 0, 2, 0], np.int16)),
        (np.arange(8, dtype=np.uint8)[4:], "int16", np.array([0x0504, 0x0706], np.int16)),
        (np.array([1, -2], np.float32), "int32", np.array([0x3F800000, -0x40000000], np.int32)),
        (
            np.array([[1], [2]], np.float32),
            np.uint8,
            np.array([[0, 0, 128, 63], [0, 0, 0, 64]], np.uint8),
        ),
        (np.array([0x3F80], np.int16), "bfloat16", np.ones(1, ml_dtypes.bfloat16)),
        (np.array([1, 2, 3, 4], np.float32), "complex64", np.array([1 + 2j, 3 + 4j], np.complex64)),
        (np.arange(4, dtype=np.int8)[::2], "uint8", np.array([0, 2], np.uint8)),
    ]:
        yield Case(rule, Call(x, dtype), expected, aliases=True)
    rule = "To change the item size, the last axis is contiguous and holds whole items."
    yield Case(rule, Call(np.zeros(3, np.uint8), "int16"), ValueError)
    yield Case(rule, Call(np.zeros(4, np.int32)[::2], "int16"), ValueError)


def view_as_cases() -> Iterator[Case]:
    rule = "view_as takes the other array's shape, and not its dtype."
    for x, shape in [(_block(2, 3), (3, 2)), (_block(12)[::2], (2, 3)), (_block(1), ())]:
        yield from _reshaped(rule, x, np.zeros(shape, np.int32), shape)
    yield Case(CANNOT_MERGE, Call(_block(2, 3).T, _block(6)), ValueError)
    yield Case("The number of elements stays the same.", Call(_block(6), _block(4)), ValueError)
