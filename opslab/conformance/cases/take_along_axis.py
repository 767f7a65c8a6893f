"""Cases for take_along_axis."""

from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np

from ... import reference
from ..case import COMPLEXES, FLOATS, INTEGERS, Call, Case


def cases() -> Iterator[Case]:
    indices = np.array([2, 0, 2, 2])
    for dtype in (*FLOATS, *COMPLEXES, *INTEGERS, bool):
        call = Call(np.array([0, 20, 30], dtype), indices, 0)
        yield Case("Each position reads the cell it names.", call, np.array([30, 0, 30, 30], dtype))
        if dtype in FLOATS + COMPLEXES:
            rule = "A cell sums the gradients of the positions that read it."
            g = np.array([1, 2, 3, 4], dtype)
            yield Case(rule, call, (np.array([2, 0, 8], dtype), None, None), grad=g)
    for dtype, big in [(np.float16, 2048), (ml_dtypes.bfloat16, 256)]:
        rule = "16-bit gradients are summed in a wider type."
        call, g = Call(np.zeros(1, dtype), np.zeros(5, int), 0), np.array([big, 1, 1, 1, 1], dtype)
        yield Case(rule, call, (np.array([big + 4], dtype), None, None), grad=g, convention=True)

    arr = np.array([10.0, 20, 30])
    for dtype in INTEGERS:
        call, rule = Call(arr, np.array([2, 0], dtype), 0), "Indices may have any integer dtype."
        yield Case(rule, call, np.array([30.0, 10]), optional=True)
    rule = "Indices in [-n, 0) count from the end, forward and backward."
    for broadcast in (True, False):
        yield from _against_reference(rule, arr, np.array([-1, -3, 2]), 0, broadcast)

    rule = "axis=None reads the flattened arr."
    call = Call(np.arange(6.0).reshape(3, 2).T, np.array([1, -1, 1]), None)
    yield Case(rule, call, np.array([2.0, 5, 2]), optional=True)
    d_arr = np.array([[0.0, 2, 0], [0, 0, 1]])
    yield Case(rule, call, (d_arr, None, None), grad=np.ones(3), optional=True)
    rule, call = "A 0-d arr is one cell.", Call(np.array(2.0), np.array(0), 0)
    yield Case(rule, call, np.array(2.0), optional=True)
    yield Case(rule, call, (np.array(3.0), None, None), grad=np.array(3.0), optional=True)

    stretch = "broadcast=True stretches arr and indices against each other, off the axis."
    corner = "broadcast=False reads the leading corner of arr."
    rng = np.random.default_rng(0)
    for rule, arr_shape, index_shape, axis in [
        ("Any axis of any rank may be read.", (3, 2), (4, 2), 0),
        ("Any axis of any rank may be read.", (2, 3, 2), (2, 2, 2), 1),
        ("Any axis of any rank may be read.", (2, 1, 2, 3), (2, 1, 2, 1), -1),
        (stretch, (3, 2), (4, 1), 0),
        (stretch, (1, 3), (2, 2), 1),
        (stretch, (2, 1, 3), (1, 2, 2), 2),
        (corner, (3, 3), (4, 1), 0),
        (corner, (3, 2, 3), (2, 1, 2), 1),
        ("No indices give an empty result.", (2, 3), (2, 0), 1),
    ]:
        data = np.arange(np.prod(arr_shape), dtype=float).reshape(arr_shape)
        indices = rng.integers(arr_shape[axis], size=index_shape)
        yield from _against_reference(rule, data, indices, axis, rule != corner)

    for broadcast in (True, False):
        for index in (9, 3, -4, 2**32, -(2**63)):
            call = Call(arr, np.array([index]), 0, broadcast=broadcast)
            yield Case("An index lies in [-n, n).", call, IndexError)
        call = Call(np.zeros(0), np.array([0]), 0, broadcast=broadcast)
        yield Case("An index lies in [-n, n).", call, IndexError)
        call = Call(np.zeros((2, 3)), np.zeros((3, 1), int), 1, broadcast=broadcast)
        yield Case("Off the axis, the shapes fit.", call, ValueError)
    yield Case("indices has arr's rank.", Call(np.zeros((2, 2)), np.array([0]), 0), ValueError)
    yield Case("axis exists.", Call(arr, np.array([0]), -2), ValueError)
    yield Case("Indices are integers.", Call(arr, np.array([0.0]), 0), TypeError)


def _against_reference(
    rule: str, arr: Any, indices: Any, axis: int, broadcast: bool
) -> Iterator[Case]:
    call = Call(arr, indices, axis, broadcast=broadcast)
    result = reference.take_along_axis(arr, indices, axis, broadcast)
    yield Case(rule, call, result)
    g = np.arange(1.0, result.size + 1).reshape(result.shape)
    d_arr = reference.take_along_axis_backward(g, arr, indices, axis, broadcast)
    yield Case(rule, call, (d_arr, None, None), grad=g)
