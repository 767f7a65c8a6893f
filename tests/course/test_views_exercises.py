import math
from itertools import pairwise

from opslab import reference
from opslab.course.exercises import views as check
from tests.course.hints import assert_judges


def test_predict_strides():
    assert_judges(check.predict_strides, (2, -6), ((-6, 2), "swaps"), ((16, -48), "bytes"))


def test_infer():
    def unchecked(size, shape):
        return tuple(size // -math.prod(shape) if n == -1 else n for n in shape)

    def divides_first(size, shape):
        if size % math.prod(shape):
            raise ValueError
        return unchecked(size, shape)

    assert_judges(
        check.infer,
        reference.infer_shape,
        (unchecked, "5 does not divide 12"),
        (divides_first, "divides by zero"),
    )


def test_can_flatten():
    def merges(axes):
        return all(outer == n * inner for (_, outer), (n, inner) in pairwise(axes))

    assert_judges(
        check.can_flatten,
        lambda *layout: merges(axis for axis in zip(*layout, strict=True) if axis[0] != 1),
        (lambda *layout: merges(zip(*layout, strict=True)), "length 1"),
        (lambda shape, strides: strides == (shape[-1], 1), "need not be contiguous"),
    )


def test_floats_between():
    assert_judges(
        check.floats_between,
        lambda a, b: b.view("int32") - a.view("int32"),
        (lambda a, b: b.astype("int32") - a.astype("int32"), "keeps the bits"),
    )
