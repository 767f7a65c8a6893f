"""Repeated calls hold on to nothing: no Python object, no reference, no C allocation."""

import ctypes
import gc
import sys
import weakref

import numpy as np
import pytest

import opslab
from tests.robustness import workload

COUNTS = [1_000, pytest.param(100_000, marks=pytest.mark.slow)]


class HeapFigures(ctypes.Structure):
    """glibc's struct mallinfo2."""

    _fields_ = (
        ("_before", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("_between", ctypes.c_size_t * 2),
        ("in_use", ctypes.c_size_t),
        ("_after", ctypes.c_size_t * 2),
    )


@pytest.fixture(autouse=True, scope="module")
def _quick_collections():
    gc.freeze()
    yield
    gc.unfreeze()


def heap_bytes():
    if sys.platform != "linux" or not hasattr(ctypes.CDLL(None), "mallinfo2"):
        pytest.skip("counting the C heap needs glibc 2.33")
    figures = ctypes.CFUNCTYPE(HeapFigures)(("mallinfo2", ctypes.CDLL(None)))()
    return figures.in_use + figures.mapped


def leaks(call, count, watched=()):
    """What grows with the number of calls. Caches get a first round in which to fill."""

    def held_after(calls):
        for _ in range(calls):
            call()
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()  # new in 3.13
        gc.collect()  # also empties the interpreter's free lists
        return np.array(
            [sys.getallocatedblocks(), heap_bytes(), sum(map(sys.getrefcount, watched))]
        )

    before = held_after(1_000)
    growth = dict(
        zip(("objects", "C bytes", "references"), held_after(count) - before, strict=True)
    )
    # One object, one smallest allocation or one reference for each call is well above these.
    limits = {"objects": 200, "C bytes": 16_384, "references": 0}
    return {kind: int(grown) for kind, grown in growth.items() if grown > limits[kind]}


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("name", workload.NAMES)
def test_calls_leak_nothing(name, count):
    op, args, options = workload.calls(1, side=8)[name]
    arrays = [arg for arg in args if isinstance(arg, np.ndarray)]
    assert leaks(lambda: workload.forward_and_backward(op, args, options), count, arrays) == {}


@pytest.mark.parametrize("count", COUNTS)
def test_refused_calls_leak_nothing(count):
    arr, index = np.zeros(3), np.array([0, 3])

    def refused():
        with pytest.raises(IndexError):
            opslab.put_along_axis(arr, index, 1.0, 0, "mean")
        with pytest.raises(IndexError):
            opslab.take_along_axis(arr, index, 0)

    assert leaks(refused, count, (arr, index)) == {}


@pytest.mark.parametrize("count", COUNTS)
def test_ever_new_regions_fill_no_cache(count):
    x = np.ones((1, 9, 9))
    assert leaks(lambda: opslab.fractional_max_pool2d(x, 6), count, (x,)) == {}


@pytest.mark.parametrize("name", workload.NAMES)
def test_arrays_are_freed_at_once_and_not_by_the_cycle_collector(name):
    op, args, options = workload.calls(1, side=8)[name]
    gc.disable()
    try:
        results = workload.forward_and_backward(op, args, options)
        alive = [weakref.ref(array) for array in (args[0], *results)]
        del args, results
        assert [ref for ref in alive if ref() is not None] == []
    finally:
        gc.enable()


def test_each_kind_of_leak_is_noticed():
    kept, watched, libc = [], np.zeros(1), ctypes.CDLL(None)
    assert "objects" in leaks(lambda: kept.append(object()), 1_000)
    assert "references" in leaks(lambda: kept.append(watched), 1_000, (watched,))
    assert "C bytes" in leaks(lambda: libc.malloc(16), 1_000)
