"""What holds for every operator: the kinds of input, and `out=`."""

import array
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opslab
from tests.ops import strategies as some
from tests.ops.helpers import INEXACT, assert_same, name_of, normal


def put(x, reduce="add", **options):
    indices = np.arange(np.size(x)).reshape(np.shape(x)) * 5 % np.shape(x)[-1] // 2
    return opslab.put_along_axis(x, indices, x, -1, reduce, **options)


# Each operator as a function of one array of rank 3.
CALLS = {
    "rrelu": partial(opslab.rrelu, rng=0),
    "rrelu, evaluation": partial(opslab.rrelu, training=False),
    "rrelu, noise": lambda x: opslab.rrelu(np.full(np.shape(x), -1.0), noise=x),
    "max2d": partial(opslab.fractional_max_pool2d, output_ratio=0.7, rng=0),
    "max3d": partial(opslab.fractional_max_pool3d, output_ratio=0.7, rng=0),
    "avg2d": partial(opslab.fractional_avg_pool2d, output_ratio=0.7, rng=0),
    "avg3d": partial(opslab.fractional_avg_pool3d, output_ratio=0.7, rng=0),
    "put": put,
    "take": lambda x: opslab.take_along_axis(x, [[[1, 0, -1]]], 2),
    "exp": opslab.exp,
    "expm1": opslab.expm1,
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
X = normal((4, 7, 9), np.float64)


@every_call
@pytest.mark.parametrize("layout", some.LAYOUTS)
def test_the_layout_changes_no_bit(call, layout):
    for dtype in (np.float64, np.float32, np.float16, np.int16):
        x = normal(X.shape, dtype)
        moved = some.laid_out(x, layout)
        result = call(moved)
        assert_same(result, call(x))
        assert result.flags.writeable
        assert not np.may_share_memory(result, moved)
        assert_same(moved.astype(dtype), x)


@every_call
def test_anything_that_asarray_takes(call, tmp_path):
    class Exporter:
        def __array__(self, dtype=None, copy=None):
            return X

    np.save(tmp_path / "x.npy", X)
    records = np.zeros(X.shape, [("flag", "i1"), ("value", "f8")])
    records["value"] = X
    holders = [
        X.tolist(),
        tuple(X),
        Exporter(),
        memoryview(array.array("d", X.ravel())).cast("B").cast("d", X.shape),
        np.load(tmp_path / "x.npy", mmap_mode="r"),
        np.frombuffer(X.tobytes()).reshape(X.shape),
        records["value"],
    ]
    for holder in holders:
        result = call(holder)
        assert type(result) is np.ndarray
        assert_same(result, call(X))


@every_call
def test_both_names_of_an_integer_type(call):
    """long and long long are distinct to NumPy and to typed memoryviews, though equal in size."""
    x = np.arange(X.size).reshape(X.shape) % 5
    for dtype in (np.longlong, np.ulonglong, np.intc):
        assert_same(call(x.astype(dtype)), call(x.astype(np.dtype(dtype).str)))


@pytest.mark.parametrize("op", [opslab.exp, opslab.expm1, CALLS["rrelu"]])
@pytest.mark.parametrize(
    "scalar", [-2, -2.0, np.float32(-2), np.int8(-2), np.array(-2.0)], ids=repr
)
def test_a_scalar_is_a_0d_array(op, scalar):
    assert_same(op(scalar), op(np.array([scalar]))[0])


@pytest.mark.parametrize("call", [*CALLS.values(), partial(opslab.view, shape_or_dtype=(-1,))])
def test_a_masked_array_is_refused(call):
    with pytest.raises(TypeError, match="mask"):
        call(np.ma.masked_less(X, 0))


def test_numpy_numbers_serve_as_python_ones():
    def calls(i, f, b):
        yield opslab.rrelu(
            X, f(0.25), f(0.5), b(True), rng=i(1), offset=i(3), return_noise=b(False)
        )
        yield opslab.fractional_max_pool2d(X, i(3), (i(2), i(3)), f(0.25), axes=(i(1), i(2)))
        yield opslab.fractional_avg_pool3d(X, output_ratio=f(0.5), per_plane=b(True), rng=i(0))
        yield opslab.pooling_regions((i(120), i(100)), i(99), i(2), planes=(i(2),), rng=i(0)).stops[
            0
        ]
        yield opslab.put_along_axis(X, [[[1]]], f(0.5), i(2), "add", b(False), b(True))
        yield opslab.take_along_axis(X, [[[1]]], i(1))
        yield opslab.view(X, (i(126), i(2)))

    for kinds in [(np.int64, np.float64), (np.int8, np.float32), (np.uint8, np.float16)]:
        for result, due in zip(calls(*kinds, np.bool_), calls(int, float, bool), strict=True):
            assert_same(result, due)
    assert opslab.fractional_max_pool2d(X, np.array([3, 4])).shape == (4, 3, 4)
    assert opslab.view(X, np.array([2, -1])).shape == (2, 126)


@st.composite
def windows(draw, shape, length):
    """A function that cuts an array of `shape` from anywhere in a flat buffer of `length`."""
    size, step = int(np.prod(shape)), draw(st.sampled_from([1, 1, 2, -1]))
    start = draw(st.sampled_from([0, 0, 1, 3, length - 2 * size]))
    order = draw(st.sampled_from("CCF"))
    return lambda buffer: buffer[start:][: size * abs(step)][::step].reshape(shape, order=order)


@pytest.mark.parametrize("name", ["rrelu", "rrelu, noise", "exp", "expm1", "put"])
@given(data=st.data(), shape=st.tuples(st.integers(1, 3), st.integers(1, 700)))
def test_out_may_be_or_overlap_any_input(name, data, shape):
    dtype = data.draw(st.sampled_from(INEXACT[:4] if "rrelu" in name else INEXACT))
    buffer = normal(4 * np.prod(shape) + 3, dtype)
    cuts = [data.draw(windows(shape, buffer.size)) for _ in range(3)]
    x, other, out = (cut(buffer) for cut in cuts)
    if name == "put":
        indices = np.random.default_rng(0).integers(shape[1], size=shape)
        reduce = data.draw(st.sampled_from(["assign", "add", "mul", "mean"]))
        call = partial(
            opslab.put_along_axis, x, indices, other, 1, reduce, data.draw(st.booleans())
        )
    elif name == "rrelu, noise":
        call = partial(opslab.rrelu, x, noise=other)
    else:
        call = partial(CALLS[name], x)
    due = buffer.copy()
    cuts[2](due)[...] = call()
    assert call(out=out) is out
    assert_same(buffer, due)


def test_out_may_be_the_indices():
    indices = np.array([2, 0, 1, 0])
    opslab.put_along_axis(np.zeros(4, int), indices, [7, 8, 9, 10], 0, out=indices)
    assert indices.tolist() == [10, 9, 7, 0]


def test_out_may_be_the_input_while_the_noise_is_returned(backend):
    x = backend.to_device(X.copy())
    y, noise = opslab.rrelu(x, rng=0, return_noise=True, out=x)
    assert y is x
    assert_same(backend.to_host(x), X * backend.to_host(noise))


WITH_OUT = {
    "rrelu": CALLS["rrelu"],
    "exp": opslab.exp,
    "expm1": opslab.expm1,
    "put": lambda x, out=None: opslab.put_along_axis(x, [[[1, 2]]], 2.0, 2, "mean", out=out),
}


@pytest.mark.parametrize("call", WITH_OUT.values(), ids=WITH_OUT)
@pytest.mark.parametrize("dtype", INEXACT[:4], ids=name_of)
@pytest.mark.parametrize("layout", ["C", "Fortran", "strided", "reversed", "unaligned"])
def test_out_in_any_layout_and_in_place(backend, call, dtype, layout):
    x = X.astype(dtype)
    due = backend.run(call, x)
    for in_place in (False, True):
        out = backend.to_device(some.laid_out(x if in_place else np.ones_like(x), layout))
        assert call(out if in_place else backend.to_device(x), out=out) is out
        assert_same(backend.to_host(out), due)


@pytest.mark.parametrize("call", WITH_OUT.values(), ids=WITH_OUT)
@pytest.mark.parametrize(
    ("out", "error"),
    [
        (np.zeros((4, 7, 8)), ValueError),
        (np.zeros((1, *X.shape)), ValueError),
        (np.frombuffer(bytes(X.nbytes)).reshape(X.shape), ValueError),
        (np.lib.stride_tricks.as_strided(np.zeros(9), X.shape, (0, 0, 8)), ValueError),
        (np.zeros(X.shape, np.float32), TypeError),
        (np.ma.zeros(X.shape), TypeError),
        (np.zeros(X.shape).tolist(), TypeError),
    ],
    ids=["shape", "rank", "read-only", "overlaps itself", "dtype", "masked", "list"],
)
def test_an_unfit_out_is_refused_and_left_alone(call, out, error):
    with pytest.raises(error, match="out"):
        call(X, out=out)
    assert not np.any(out)


class Changing:
    """A number that, like a tensor, keeps its hash when its value changes."""

    def __init__(self, value):
        self.value = value

    def __index__(self):
        return self.value

    def __array__(self, dtype=None, copy=None):
        return np.array(self.value, dtype)


RAMP, ZEROS = np.arange(900.0).reshape(30, 30), np.zeros((30, 30), int)


@pytest.mark.parametrize(
    ("call", "before", "after"),
    [
        (lambda u: opslab.fractional_max_pool2d(RAMP, 19, 2, u), 0.1, 0.9),
        (lambda m: opslab.fractional_avg_pool2d(RAMP, (m, 19), random_u=0.5), 7, 8),
        (lambda axis: opslab.take_along_axis(RAMP, ZEROS, axis), 0, 1),
        (lambda axis: opslab.put_along_axis(RAMP, ZEROS, RAMP, axis, "add"), 0, 1),
    ],
)
def test_a_setting_that_changes_in_place_is_read_again(call, before, after):
    setting = Changing(before)
    np.testing.assert_array_equal(call(setting), call(before))
    setting.value = after
    np.testing.assert_array_equal(call(setting), call(after))
