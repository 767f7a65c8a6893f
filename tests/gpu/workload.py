"""Calls that reach every kernel, on awkward sizes. Run as a module, it checks them against the CPU.

compute-sanitizer runs this: the whole suite would take it too long. ``--smoke`` keeps to float32.
"""

import itertools
import sys
from functools import partial

import numpy as np

import opslab
from opslab.backends.cuda import device, driver
from tests.backends import Backend


def calls(dtype, make=lambda x: x):
    """Yield (operator, arguments). Small whole numbers give the same sum in any order."""
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    x = make(rng.integers(-3, 4, (3, 13, 11)).astype(dtype))
    values = make(rng.integers(-2, 3, (3, 17, 1)).astype(dtype))
    indices = make(rng.integers(-13, 13, (1, 17, 11)))
    yield opslab.take_along_axis, (x, indices, 1)
    yield opslab.put_along_axis, (x, indices, 1.0, 1)
    yield opslab.put_along_axis, (x, make(rng.integers(11, size=(1, 1, 300))), 1, 2, "add")
    yield opslab.take_along_axis, (x, indices, None)
    yield opslab.max_unpool, (values, make(rng.integers(20, size=(3, 17, 1))), (5, 4))
    reductions = ["assign", "add", "mul", "mean"] + ["amin", "amax"] * (dtype.kind != "c")
    for reduce, include_self, fixed in itertools.product(reductions, *[(True, False)] * 2):
        op = partial(opslab.put_along_axis, deterministic=fixed)
        yield op, (x, indices, values, 1, reduce, include_self)
    yield opslab.exp, (x,)
    yield opslab.expm1, (x,)
    if dtype.kind != "c":
        yield partial(opslab.rrelu, rng=0, offset=3), (x,)
        shuffled = opslab.Regions((13, 11), ([5, 0, 2], [7, 1]), ([13, 9, 3], [9, 8]))
        for op in opslab.fractional_max_pool2d, opslab.fractional_avg_pool2d:
            yield partial(op, rng=0, per_plane=True), (x, (9, 7), 2)
            yield partial(op, regions=shuffled), (x,)
        yield partial(opslab.fractional_avg_pool1d, rng=0, per_plane=True), (x, 7)
        yield partial(opslab.fractional_max_pool3d, rng=0), (x, (2, 9, 7))


def assert_equal_to_the_cpu(op, args, gpu_args):
    """Compare the result and the gradients."""
    expected, pullback = opslab.vjp(op, *args)
    result, gpu_pullback = Backend("cuda").vjp(op, *gpu_args)
    grad = (np.arange(expected.size) % 5).reshape(expected.shape).astype(expected.dtype)
    for got, due in zip((result, *gpu_pullback(grad)), (expected, *pullback(grad)), strict=True):
        assert (got is None) == (due is None)
        if due is not None:
            assert (got.shape, got.dtype) == (due.shape, due.dtype)
            tolerance = {"float16": 1e-3, "bfloat16": 8e-3}.get(due.dtype.name, 2e-6)
            got, due = got.astype(complex), due.astype(complex)
            np.testing.assert_allclose(got, due, rtol=tolerance, atol=tolerance)


def check(dtype, make=lambda x: x):
    for op, args in calls(dtype, make):
        assert_equal_to_the_cpu(op, [getattr(a, "host", a) for a in args], args)


class NoPool:
    """A pool rounds sizes up, which hides a small overrun from the sanitizer and the stand-in."""

    held_blocks = 1

    def allocate(self, nbytes):
        cuda = driver.pycuda()
        memory = cuda.mem_alloc(nbytes)
        cuda.memset_d8(int(memory) + nbytes - 4, 0x7B, 4)  # an atomic reads a byte's whole word
        return memory


if __name__ == "__main__":
    driver.pycuda().DeviceMemoryPool = NoPool
    print("GPU:", opslab.cuda.describe())
    check("float32")
    if "--smoke" not in sys.argv:
        for dtype in ("float16", "int8", "complex128"):
            check(dtype)
        device.LARGE = 0  # and now the builds for large calls
        check("float32")
    print("every call equals the CPU's")
