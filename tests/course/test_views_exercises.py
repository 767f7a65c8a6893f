import math
from itertools import pairwise

import numpy as np

from opslab.course.exercises import views as check
from tests.course.hints import assert_judges


def test_predict_strides():
    assert_judges(
        check.predict_strides,
        [[2, -6], np.array([16, -48]) / 8],
        ((-6, 2), "swaps"),
        ((16, -48), "bytes"),
        ((1, -6), "doubles"),
    )


def test_infer():
    def unchecked(size, shape):
        return tuple(size // -math.prod(shape) if n == -1 else n for n in shape)

    def divides_first(size, shape):
        if size % math.prod(shape):
            raise ValueError
        return unchecked(size, shape)

    def by_search(size, shape):
        (length,) = [n for n in range(size + 2) if -n * math.prod(shape) == size]
        return [length if n == -1 else n for n in shape]

    def forgets_raise(size, shape):
        if not math.prod(shape) or size % math.prod(shape):
            ValueError("no such shape")
        else:
            return unchecked(size, shape)

    assert_judges(
        check.infer,
        [by_search, lambda size, shape: np.empty(size).reshape(shape).shape],
        (unchecked, "5 does not divide 12"),
        (divides_first, "divides by zero"),
        (forgets_raise, "returned `None`. It must `raise"),
        (lambda size, shape: [size / -math.prod(shape) if n < 0 else n for n in shape], "`//`"),
    )


def test_can_flatten():
    def merges(axes):
        return [outer == n * inner for (_, outer), (n, inner) in pairwise(axes)]

    def long_axes(shape, strides):
        return [axis for axis in zip(shape, strides, strict=True) if axis[0] != 1]

    def from_the_end(shape, strides):
        axes = long_axes(shape, strides)[::-1]
        return all(
            s == axes[0][1] * math.prod(n for n, _ in axes[:k]) for k, (_, s) in enumerate(axes)
        )

    def by_numpy(shape, strides):
        x = np.lib.stride_tricks.as_strided(np.zeros(999, np.int8)[500:], shape, strides)
        return np.shares_memory(x.reshape(-1), x)

    assert_judges(
        check.can_flatten,
        [from_the_end, by_numpy],
        (lambda *layout: all(merges(zip(*layout, strict=True))), "length 1"),
        (lambda *layout: any(merges(long_axes(*layout))), "every neighbouring pair"),
        (lambda shape, strides: strides == (shape[-1], 1), "need not be contiguous"),
    )


def test_floats_between():
    def in_place(a, b):
        steps = b.view(np.uint32)
        steps -= a.view(np.uint32)
        return steps

    assert_judges(
        check.floats_between,
        [in_place, lambda a, b: np.diff(np.stack([a, b]).view("i4"), axis=0)[0]],
        (lambda a, b: b.astype("int32") - a.astype("int32"), "keeps the bits"),
        (lambda a, b: (b - a).view("int32"), "subtract afterwards"),
        (lambda a, b: (b - a) / np.spacing(a), "doubles at each power"),
    )
