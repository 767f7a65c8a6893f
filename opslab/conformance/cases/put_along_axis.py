"""Cases for put_along_axis."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import ml_dtypes
import numpy as np

from ... import reference
from ..case import COMPLEXES, FLOATS, INTEGERS, Call, Case, ulp

# For each reduction, the rule of the forward pass and that of the backward pass.
RULES = {
    "assign": ("assign keeps a cell's last member.", "assign: only the last member gets g."),
    "add": ("add sums a cell's members.", "add: every member gets g."),
    "mul": (
        "mul multiplies a cell's members.",
        "mul: a member gets g times the conjugate product of the others.",
    ),
    "mean": ("mean divides the members' sum by their count.", "mean: a member gets g / count."),
    "amin": ("amin keeps the least member.", "amin: the members that attain it share g equally."),
    "amax": (
        "amax keeps the greatest member.",
        "amax: the members that attain it share g equally.",
    ),
}


def cases() -> Iterator[Case]:
    yield from _every_reduction()
    yield from _by_hand()
    yield from _narrow_dtypes()
    yield from _shapes()
    yield from _refusals()


def _one_cell(old: Any, values: Any, reduce: str, dtype: Any = np.float64, **options: Any) -> Call:
    """Send all the values to the only cell."""
    arr, indices = np.array([old], dtype), np.zeros(len(values), np.int64)
    return Call(arr, indices, np.array(values, dtype), 0, reduce=reduce, **options)


def _gradients(rule: str, call: Call, d_arr: Any, d_values: Any, **how: Any) -> Case:
    arr = call.args[0]
    expected = (np.array(d_arr, arr.dtype), None, np.array(d_values, arr.dtype), None)
    return Case(rule, call, expected, grad=np.ones_like(arr), **how)


def _by_hand() -> Iterator[Case]:
    yield _gradients(RULES["assign"][1], _one_cell(9, [1, 2, 3], "assign"), [0], [0, 0, 1])

    rule = "mul's gradient is found without dividing, so zeros and underflow do not harm it."
    yield _gradients(rule, _one_cell(2, [0, 4], "mul"), [0], [8, 0])
    yield _gradients(rule, _one_cell(0, [3, 4], "mul"), [12], [0, 0])
    yield _gradients(rule, _one_cell(2, [0, 0], "mul"), [0], [0, 0])
    yield _gradients(rule, _one_cell(1e-200, [1e-200], "mul"), [1e-200], [1e-200])
    yield _gradients(rule, _one_cell(1e200, [1e200], "mul"), [1e200], [1e200])
    yield _gradients(rule, _one_cell(1e-30, [1e-30], "mul", np.float32), [1e-30], [1e-30])
    yield _gradients(RULES["mul"][1], _one_cell(1j, [2 + 1j], "mul", complex), [2 - 1j], [-1j])

    for reduce, loser in [("amax", 1), ("amin", 9)]:
        rule = "An old value that is no member takes no share of the gradient."
        yield _gradients(rule, _one_cell(5, [5], reduce, include_self=False), [0], [1])
        call = _one_cell(5, [5, loser, 5, 5], reduce)
        yield _gradients(RULES[reduce][1], call, [0.25], [0.25, 0, 0.25, 0.25])
        rule = "In amin and amax, NaN wins."
        for dtype, (old, *values) in product(
            FLOATS, [(1, np.nan, 5), (np.nan, 1, 5), (1, 5, np.nan)]
        ):
            yield Case(rule, _one_cell(old, values, reduce, dtype), np.array([np.nan], dtype))
        rule = "When NaN wins, the NaNs share the gradient."
        call = _one_cell(1, [np.nan, 5, np.nan], reduce)
        yield _gradients(rule, call, [0], [0.5, 0, 0.5], convention=True)

    for reduce, extreme in product(RULES, (np.inf, -np.inf)):
        rule = "With include_self=False the old value, even NaN, has no effect."
        call = _one_cell(np.nan, [extreme], reduce, include_self=False)
        yield Case(rule, call, np.array([extreme]))

    rule = "Indices in [-n, 0) count from the end, forward and backward."
    call = Call(np.zeros((2, 3)), np.array([[0], [-1]]), np.array([[7.0], [8.0]]), 1)
    yield Case(rule, call, np.array([[7.0, 0, 0], [0, 0, 8]]))
    yield _gradients(rule, call, [[0, 1, 1], [1, 1, 0]], [[1], [1]])
    for reduce in RULES:
        args = np.array([4.0, 8, 2]), np.array([-3, -1, 2]), np.array([1.0, 16, 0.5]), 0
        yield from _against_reference(rule, rule, *args, reduce=reduce)

    for reduce, broadcast in product(("assign", "add"), (True, False)):
        call = Call(np.zeros(2), np.array([1]), 0.1, 0, reduce=reduce, broadcast=broadcast)
        yield Case("A scalar value keeps all its digits.", call, np.array([0, 0.1]))
    call = Call(np.zeros(1, np.int64), np.array([0]), 2**62 + 1, 0)
    yield Case("A scalar value keeps all its digits.", call, np.array([2**62 + 1]))
    call = Call(np.zeros(2, np.float32), np.array([1]), np.array([3]), 0)
    yield Case(
        "values is converted to arr's dtype.", call, np.array([0, 3], np.float32), optional=True
    )
    call = Call(np.zeros(2, bool), np.array([1, 0, 0]), np.array([True, True, False]), 0)
    yield Case(RULES["assign"][0], call, np.array([False, True]))
    rule = "sum is another name for add; prod and multiply are other names for mul."
    for reduce, result in ("sum", 5.0), ("prod", 6.0), ("multiply", 6.0):
        yield Case(rule, _one_cell(2, [3], reduce), np.array([result]), optional=True)

    rule = "axis=None indexes the flattened arr, and the result keeps its shape."
    call = Call(np.zeros((3, 2)).T, np.array([1, -1, 1]), np.array([1.0, 2, 4]), None, reduce="add")
    yield Case(rule, call, np.array([[0.0, 5, 0], [0, 0, 2]]), optional=True)
    yield _gradients(rule, call, np.ones((2, 3)), [1, 1, 1], optional=True)
    rule = "A 0-d arr is one cell."
    call = Call(np.array(2.0), np.array(0), np.array(3.0), 0, reduce="mul")
    yield Case(rule, call, np.array(6.0), optional=True)
    yield _gradients(rule, call, 3, 2, optional=True)

    rule = "However many members a float32 sum has, it errs by at most 2^-16 of their magnitudes."
    many = np.full(2**17, 0.1, np.float32)
    for reduce, due in ("add", 2**17 * many[:1]), ("mean", many[:1].copy()):
        call = _one_cell(0, many, reduce, np.float32, include_self=False)
        yield Case(rule, call, due, tolerance=due / 2**16, convention=True)


def _narrow_dtypes() -> Iterator[Case]:
    rule = "The mean of integers is the floor of the exact mean: neither sum nor count wraps."
    yield Case(rule, _one_cell(200, [100], "mean", np.uint8), np.array([150], np.uint8))
    yield Case(rule, _one_cell(1, [1] * 255, "mean", np.uint8), np.array([1], np.uint8))
    yield Case(
        rule, _one_cell(0, [1] * 256, "mean", np.uint8, include_self=False), np.array([1], np.uint8)
    )
    for dtype in INTEGERS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        yield Case(
            rule, _one_cell(high, [high, high - 1], "mean", dtype), np.array([high - 1], dtype)
        )
        yield Case(rule, _one_cell(low, [low, low + 1], "mean", dtype), np.array([low], dtype))
        wraps = "Integer add and mul wrap, as in NumPy."
        yield Case(wraps, _one_cell(high, [1], "add", dtype), np.array([low], dtype))
        yield Case(wraps, _one_cell(high, [high], "mul", dtype), np.array([1], dtype))
        for reduce, winner in [("amin", low), ("amax", high)]:
            call = _one_cell(1, [low, high, high - 1], reduce, dtype)
            yield Case(RULES[reduce][0], call, np.array([winner], dtype))
    rule = "The mean of integers rounds down, also below zero."
    yield Case(
        rule, _one_cell(-1, [-2], "mean", np.int32), np.array([-2], np.int32), convention=True
    )

    rule = "16-bit floats are reduced in a wider type, and rounded once."
    for dtype, big in [(np.float16, 2048), (ml_dtypes.bfloat16, 256)]:
        for call, result in [
            (_one_cell(big, [1, 1, 1, 1], "add", dtype), big + 4),
            (_one_cell(49152, [49152], "mean", dtype), 49152),
            (_one_cell(512, [512, 1 / 512], "mul", dtype), 512),
        ]:
            yield Case(rule, call, np.array([result], dtype), convention=True)


def _every_reduction() -> Iterator[Case]:
    """Cells with three values, one and none. Sums and products are exact in any order."""
    indices = np.array([0, 2, 0, 0])
    for dtype, reduce, include_self in product(FLOATS + COMPLEXES + INTEGERS, RULES, (True, False)):
        arr, values = np.array([2, 7, 6], dtype), np.array([3, 4, 5, 1], dtype)
        if dtype in COMPLEXES:
            if reduce in ("amin", "amax"):
                continue
            arr, values = arr + 1j, values * (1 - 2j)
        options = {"reduce": reduce, "include_self": include_self}
        yield from _against_reference(*RULES[reduce], arr, indices, values, 0, **options)
    for dtype in INTEGERS:
        call = Call(np.zeros(3), np.array([2, 0], dtype), np.array([1.0, 2.0]), 0)
        rule = "Indices may have any integer dtype."
        yield Case(rule, call, np.array([2.0, 0, 1]), optional=True)


def _shapes() -> Iterator[Case]:
    stretch = "broadcast=True stretches indices to arr off the axis, and values to indices."
    corner = "broadcast=False uses the leading corner of arr and of values."
    call = Call(
        np.zeros((2, 3)), np.zeros((3, 1), int), np.array([[1.0], [2], [3]]), 0, reduce="add"
    )
    yield Case(stretch, call, np.array([[6.0, 6, 6], [0, 0, 0]]))

    rng = np.random.default_rng(0)
    for rule, arr_shape, index_shape, values_shape, axis in [
        ("Any axis of any rank may be scattered.", (3, 2), (2, 2), (2, 2), 0),
        ("Any axis of any rank may be scattered.", (2, 3, 2), (2, 2, 2), (2, 2, 2), 1),
        ("Any axis of any rank may be scattered.", (2, 1, 2, 3), (2, 1, 2, 2), (2, 1, 2, 2), -1),
        ("Along the axis, indices may be longer than arr.", (2, 2), (2, 4), (2, 4), 1),
        (stretch, (3, 2), (2, 1), (2, 2), 0),
        (stretch, (2, 2), (3, 1), (3, 2), 0),
        (stretch, (2, 3), (2, 2), (2,), 1),
        (stretch, (2, 2, 3), (1, 2, 2), (2, 1, 1), 2),
        (corner, (3, 3), (2, 2), (2, 2), 0),
        (corner, (3, 3), (2, 1), (3, 2), 1),
        ("With no indices, nothing changes.", (2, 3), (2, 0), (2, 0), 1),
    ]:
        # Distinct values: ties have their own cases.
        pool = rng.permutation(np.arange(1.0, 25))
        arr, values = np.resize(pool, arr_shape), np.resize(pool[::-1], values_shape)
        indices = rng.integers(arr_shape[axis], size=index_shape)
        for reduce in ("add", "mul", "mean", "amax"):
            options = {"reduce": reduce, "broadcast": rule != corner}
            yield from _against_reference(rule, rule, arr, indices, values, axis, **options)


def _against_reference(rule: str, backward_rule: str, *args: Any, **options: Any) -> Iterator[Case]:
    call, arr = Call(*args, **options), args[0]
    result = reference.put_along_axis(*args, **options)
    yield Case(rule, call, result, tolerance=ulp(result) if options["reduce"] == "mean" else 0)
    if arr.dtype not in INTEGERS:
        g = (1 + np.arange(arr.size) % 3).reshape(arr.shape).astype(arr.dtype)
        g = g * (1 + 1j) if arr.dtype in COMPLEXES else g
        d_arr, d_values = reference.put_along_axis_backward(g, *args, **options)
        tolerance = (2 * ulp(d_arr), 0, 2 * ulp(d_values), 0)
        yield Case(backward_rule, call, (d_arr, None, d_values, None), grad=g, tolerance=tolerance)


def _refusals() -> Iterator[Case]:
    arr, at, one = np.zeros(3), np.array([0]), np.ones(1)
    for index, reduce in product((3, -4, 2**32, -(2**63)), ("assign", "add", "mean")):
        call = Call(arr, np.array([0, index]), np.ones(2), 0, reduce=reduce)
        yield Case("An index lies in [-n, n).", call, IndexError)
    call = Call(arr, np.array([2**64 - 1], np.uint64), one, 0)
    yield Case("An index lies in [-n, n).", call, IndexError)
    yield Case("An index lies in [-n, n).", Call(np.zeros(0), at, one, 0), IndexError)

    for broadcast in (True, False):
        call = Call(np.zeros((1, 3)), np.array([[0], [1]]), np.ones((2, 1)), 1, broadcast=broadcast)
        yield Case("Off the axis, indices is no larger than arr.", call, ValueError)
        call = Call(arr, np.array([0, 1, 2]), np.ones(2), 0, broadcast=broadcast)
        yield Case("There is a value for every index.", call, ValueError)
    yield Case("indices has arr's rank.", Call(np.zeros((2, 2)), at, one, 0), ValueError)
    yield Case("axis exists.", Call(arr, at, one, 1), ValueError)
    yield Case("reduce is one of the six.", Call(arr, at, one, 0, reduce="median"), ValueError)
    yield Case("Indices are integers.", Call(arr, np.array([0.0]), one, 0), TypeError)
    yield Case("Complex numbers have no order.", _one_cell(1j, [1], "amax", complex), TypeError)
    rule = "Converting values never drops a part or changes an integer."
    yield Case(rule, Call(arr, at, np.array([1j]), 0), TypeError, convention=True)
    for value in (0.5, np.nan, 256, -1):
        call = Call(np.zeros(3, np.uint8), at, np.array([value]), 0)
        yield Case(rule, call, ValueError, convention=True)
