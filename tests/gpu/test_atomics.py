"""Scatters under heavy contention, and proof that the tests notice a missing atomic."""

import shutil

import numpy as np
import pytest

import opslab
from opslab._files import shipped
from opslab.cuda import to_gpu
from tests.gpu.support import Foreign, assert_same, needs_gpu, python

pytestmark = needs_gpu
COUNT = 300_000


@pytest.fixture(autouse=True)
def _overlap(monkeypatch):
    monkeypatch.setenv("OPSLAB_HOST_OVERLAP", "1")  # see host/shim.h


def put(arr, indices, values, *args, **options):
    return opslab.put_along_axis(to_gpu(arr), to_gpu(indices), to_gpu(values), 0, *args, **options)


@pytest.mark.parametrize("reduce", ["assign", "add", "mul", "mean", "amin", "amax"])
@pytest.mark.parametrize(
    "dtype", ["uint8", "int8", "int16", "int32", "int64", "float32", "float64"]
)
def test_no_update_is_lost(dtype, reduce):
    """The values are odd and their sums exact, so a loss shows."""
    rng = np.random.default_rng(0)
    factors = [-1, 1] if dtype.startswith("float") else [-5, -1, 3, 7]
    for lanes, length in (301, 1000), (1, COUNT):  # the second is too crowded to compare-and-swap
        arr, indices = np.ones((3, lanes), dtype), rng.integers(3, size=(length, lanes))
        values = rng.choice(factors, indices.shape).astype(dtype)
        expected = opslab.put_along_axis(arr, indices, values, 0, reduce)
        assert_same(put(arr, indices, values, reduce), expected)


@pytest.mark.parametrize(("cells", "expected"), [(2000, "scatter_reduce"), (1, "reduce_sorted")])
def test_only_crowded_products_are_sorted(cells, expected, launched):
    put(np.ones(2000), np.arange(2000) % cells, np.ones(2000), "mul")
    assert launched[-1].endswith(expected)


@pytest.mark.parametrize("reduce", ["amin", "amax"])
def test_nan_wins_under_contention(reduce):
    values = np.random.default_rng(0).standard_normal(COUNT, np.float32)
    values[COUNT // 2] = np.nan
    assert np.isnan(put(values[:1], np.zeros(COUNT, int), values, reduce).get()).all()


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("reduce", ["add", "mean"])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize(("cells", "count"), [(1, 255), (1, 5000), (400_000, 5000)])
def test_sums_keep_their_digits(cells, count, dtype, reduce, deterministic):
    """Added to the old value in float32, every one of the others would be rounded away."""
    unit = 1 + 1j if dtype == "complex64" else 1
    arr, values = np.full(cells, unit, dtype), np.full(count, 2**-24 * unit, dtype)
    result = put(arr, np.zeros(count, int), values, reduce, deterministic=deterministic).get()
    exact = (1 + count * 2**-24) * unit / (count + 1 if reduce == "mean" else 1)
    assert abs(complex(result[0]) - exact) <= 2**-16 * abs(exact)


def test_gradients_that_are_sums_keep_their_digits():
    x, indices = to_gpu(np.ones(1, np.float32)), to_gpu(np.zeros(COUNT, int))
    exact = COUNT * float(np.float32(0.1))
    of_take = opslab.vjp(opslab.take_along_axis, x, indices, 0)[1](0.1)[0]
    of_broadcast = opslab.vjp(opslab.put_along_axis, x, indices, x, 0, "add")[1](0.1)[2]
    for gradient in of_take, of_broadcast:
        assert abs(gradient.get().item() - exact) <= 2**-16 * exact


def test_a_mean_is_right_where_its_sum_would_overflow():
    values = np.full(3, 3e38, np.float32)
    assert_same(put(values[:1], np.zeros(3, int), values, "mean"), values[:1])


def test_subnormal_sums_are_not_flushed_to_zero():
    tiny = np.finfo(np.float32).smallest_subnormal
    values = np.array([tiny, tiny, 2**23 * tiny, -(2**23 + 1) * tiny, 0], np.float32)
    result = put(np.array([0, 0, tiny], np.float32), np.array([0, 0, 1, 1, 2]), values, "add")
    assert_same(result, np.array([2 * tiny, -tiny, tiny], np.float32))


def test_the_bytes_around_a_small_array_stay_as_they_were():
    out = Foreign(np.full(8, 9, np.uint8), lambda b: b[1:6])
    opslab.put_along_axis(out, to_gpu(np.arange(1000) % 5), 1, 0, "add", out=out)
    assert_same(out.memory, np.array([9, *[209] * 5, 9, 9], np.uint8))


@pytest.mark.parametrize("reduce", ["add", "mul", "mean"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
def test_deterministic_gives_the_cpus_bits_on_every_run(dtype, reduce):
    rng = np.random.default_rng(0)
    values = (1 + rng.standard_normal(20_001) / 100).astype(dtype)
    arr, indices = values[:7], rng.integers(7, size=values.size)
    expected = opslab.put_along_axis(arr, indices, values, 0, reduce)
    for _ in range(3):
        result = put(arr, indices, values, reduce, deterministic=True)
        assert result.get().tobytes() == expected.tobytes()


def test_backward_passes_give_the_same_bits_on_every_run():
    rng = np.random.default_rng(0)
    x, indices = to_gpu(rng.standard_normal((9, 40, 40))), to_gpu(rng.integers(9, size=(90, 1, 1)))
    calls = [(opslab.fractional_max_pool2d, 30, 5, 0.3), (opslab.fractional_avg_pool2d, 30, 5, 0.3)]
    calls += [
        (opslab.put_along_axis, indices, to_gpu([1.1]), 0, r) for r in ("mul", "mean", "amax")
    ]
    for op, *args in calls:
        y, pullback = opslab.vjp(op, x, *args)
        runs = [[g.get().tobytes() for g in pullback(y) if g is not None] for _ in range(3)]
        assert runs[0] == runs[1] == runs[2]


def test_a_lane_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("opslab.backends.cuda.scatter.MAX_LANE", 4)
    with pytest.raises(ValueError, match="at most 4 elements along the axis"):
        put(np.ones(5), np.arange(2), np.ones(2))


# The atomic, what replaces it, and the test that must then fail.
FAULTS = {
    "add": ("atomicAdd(cell, value);", "*cell += value;", "test_put and heavy and add"),
    "multiply": (
        "Word found = atomicCAS(word, seen, wanted);",
        "Word found = seen; *(volatile Word*)word = wanted;",
        "test_no_update_is_lost and uint8 and mul",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_removed_atomic_is_caught(name, tmp_path):
    atomic, plain, tests = FAULTS[name]
    header = shutil.copytree(shipped("cuda_src"), tmp_path / "cuda_src") / "atomics.cuh"
    assert header.read_text().count(atomic) == 1
    header.write_text(header.read_text().replace(atomic, plain))
    script = f"""
        import pathlib, pytest
        from opslab.backends.cuda import compiler
        compiler.shipped = lambda name: pathlib.Path({str(header.parent)!r})
        files = ["tests/ops/test_large.py", "tests/gpu/test_atomics.py"]
        pytest.main([*files, "-x", "-p", "no:cacheprovider", "-k", "{tests} and not cpu"])
        """
    # A race needs both threads on a core at once, which a busy machine does not always allow.
    outputs = (python(script).stdout for _ in range(5))
    assert any("1 failed" in output and "AssertionError" in output for output in outputs)
