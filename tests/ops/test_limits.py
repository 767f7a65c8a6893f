"""Absurd arguments get a quick, clear error, and ordinary ones take little memory."""

import sys
import tracemalloc
from functools import partial

import numpy as np
import pytest

import opslab
from opslab.backends.cpu.compiled import PLAIN
from tests.ops.helpers import normal, python, threads


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_absurd_arguments_are_refused_by_name():
    done = python("-m", "tests.ops.absurd", check=False)
    assert done.returncode == 0, done.stderr[-1000:]
    assert len(done.stderr.splitlines()) > 500, "too few attempts"
    assert not done.stdout, done.stdout


def forward_calls():
    x, z = normal((8, 32, 96, 96), np.float32), normal(2**20, np.complex64)
    indices = np.random.default_rng(0).integers(96, size=x.shape)
    rows, halves = indices[:1, :1, :, :1].copy(), x.astype(np.float16)
    yield "rrelu", partial(opslab.rrelu, x)
    yield "rrelu, evaluation", partial(opslab.rrelu, x, training=False)
    yield "rrelu, float16", partial(opslab.rrelu, halves)
    yield "max pool", partial(opslab.fractional_max_pool2d, x, 64)
    yield "max pool, float16", partial(opslab.fractional_max_pool2d, halves, 64, 2)
    yield "max pool, channels last", partial(opslab.fractional_max_pool2d, x, (11, 64), axes=(1, 2))
    yield "max pool, one plane", partial(opslab.fractional_max_pool2d, x.reshape(1024, -1), 700)
    long_rows = opslab.pooling_regions((3, x.size // 3), (2, x.size // 4))
    for pool in (opslab.fractional_max_pool2d, opslab.fractional_avg_pool2d):
        yield f"{pool.__name__}, long rows", partial(pool, x.reshape(3, -1), regions=long_rows)
        yield f"{pool.__name__}, many channels", partial(pool, x, (5, 20), axes=(0, 1))
    yield "max pool 3-D", partial(opslab.fractional_max_pool3d, x, (11, 64, 64))
    yield "avg pool", partial(opslab.fractional_avg_pool2d, x, 64)
    for reduce in ("assign", "add", "mul", "mean", "amax"):
        yield f"put {reduce}", partial(opslab.put_along_axis, x, indices, x, 3, reduce, False)
    yield "put, whole rows", partial(opslab.put_along_axis, x, rows, x, 2, "add")
    yield "put, a scalar", partial(opslab.put_along_axis, x, indices, 1.0, 2)
    yield "take", partial(opslab.take_along_axis, x, indices, 2)
    yield "take, whole rows", partial(opslab.take_along_axis, x, rows, 2)
    for op in (opslab.exp, opslab.expm1):
        yield op.__name__, partial(op, x)
        yield f"complex {op.__name__}", partial(op, z)


def peak_bytes(call):
    """The most memory that Python and NumPy held during the call, and its result."""
    opslab.release_memory()  # a reused block would hide an allocation
    tracemalloc.start()
    try:
        result = call()
        return tracemalloc.get_traced_memory()[1], result
    finally:
        tracemalloc.stop()


def test_a_forward_call_allocates_its_output_and_little_else():
    spare = 2**20  # for the scratch of two threads, whatever the size of the array
    excess = {}
    for name, call in forward_calls():
        with threads(2):
            peak, result = peak_bytes(call)
        doubles = PLAIN and "avg" in name  # the plain kernel's means, before they are rounded
        excess[name] = peak - result.nbytes - doubles * 8 * result.size
    assert {name: size for name, size in excess.items() if size > spare} == {}


def test_a_call_in_place_and_a_view_allocate_no_array():
    x = normal(2**20, np.float32)
    at = np.arange(100)
    for call in (
        partial(opslab.rrelu, x, out=x),
        partial(opslab.expm1, x, out=x),
        partial(opslab.put_along_axis, x, at, 1.0, 0, "add", out=x),
        partial(opslab.view, x, (-1, 4)),
    ):
        assert peak_bytes(call)[0] < x.nbytes / 16, call.func
