"""exp and expm1 against mpmath, NumPy's validation tables and the reference."""

import csv
from functools import partial
from importlib import resources

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opslab
from opslab import reference
from opslab.backends import cpu
from opslab.conformance.case import COMPLEXES, FLOATS, INTEGERS, ulp
from opslab.conformance.cases.exp import error_bound
from tests.ops import accuracy
from tests.ops import strategies as some
from tests.ops.helpers import INEXACT, assert_close, assert_same, assert_ulps, name_of, normal

pytestmark = pytest.mark.parametrize("name", ["exp", "expm1"])


def bound(backend, dtype):
    real, complex_ = (2.5, 8) if backend.name == "cuda" else (2, 4)
    return complex_ if dtype in COMPLEXES else real


def tolerance(backend, name, due):
    return error_bound(name, due) * bound(backend, due.dtype) / (4 if due.dtype.kind == "c" else 2)


def skip_without_a_wider_type(dtype):
    if dtype in (np.float64, np.complex128) and np.finfo(np.longdouble).nmant < 63:
        pytest.skip("the reference needs a long double that is wider than double")


@pytest.mark.parametrize("dtype", INEXACT, ids=name_of)
def test_every_region_is_within_the_bound(backend, name, dtype):
    worst = accuracy.worst_errors(partial(backend.run, getattr(opslab, name)), name, dtype, 200)
    assert {region: w for region, w in worst.items() if not w[0] <= bound(backend, dtype)} == {}


@pytest.mark.parametrize("dtype", INEXACT, ids=name_of)
def test_the_reference_is_within_one_ulp(name, dtype):
    skip_without_a_wider_type(dtype)
    worst = accuracy.worst_errors(getattr(reference, name), name, dtype, 40)
    assert max(worst.values())[0] <= 1, worst


@pytest.mark.parametrize("dtype", FLOATS[:2] + COMPLEXES, ids=name_of)
def test_many_more_points_than_mpmath_has_time_for(backend, name, dtype):
    skip_without_a_wider_type(dtype)
    with np.errstate(over="ignore"):
        z = np.concatenate([points for _, points in accuracy.regions(dtype, 10_000)]).astype(dtype)
    due = getattr(reference, name)(z)
    assert_close(backend.run(getattr(opslab, name), z), due, tolerance(backend, name, due))


def test_the_measure_sees_a_planted_error(name):
    z = normal(20, np.complex64)
    result = getattr(reference, name)(z)
    result.imag += 6 * ulp(result.imag)
    assert (accuracy.errors(name, z, result) > 2.5).all()


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=name_of)
def test_numpys_validation_table(backend, name, dtype):
    table = resources.files("numpy") / f"_core/tests/data/umath-validation-set-{name}.csv"
    if not table.is_file():
        pytest.skip("this build of NumPy ships no test data")
    rows = [
        row
        for row in csv.reader(table.read_text().splitlines())
        if row[:1] == [f"np.{dtype.__name__}"]
    ]
    assert len(rows) > 100
    bits = np.array([[int(text, 16) for text in row[1:3]] for row in rows], f"u{dtype().itemsize}")
    x, due = bits.T.copy().view(dtype)
    result = backend.run(getattr(opslab, name), x)
    # The tables are not all correctly rounded, so each row states its own tolerance.
    allowed = np.maximum([int(row[3]) for row in rows], bound(backend, dtype))
    assert_close(result, due, allowed * ulp(due))
    finite = np.isfinite(x) & (abs(x) < 1e4)
    assert accuracy.errors(name, x[finite], result[finite]).max() <= bound(backend, dtype)


@pytest.mark.parametrize("dtype", FLOATS[2:], ids=name_of)
def test_every_16_bit_input(backend, name, dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    assert_ulps(backend.run(getattr(opslab, name), x), getattr(reference, name)(x), 1)


@given(data=st.data(), shape=some.shapes, dtype=some.number_dtypes)
def test_special_values_among_ordinary_ones(backend, name, data, shape, dtype):
    x = data.draw(some.arrays(shape, dtype, special=(*some.SPECIAL, 1e4, -1e4, 1e-40)))
    result, pullback = backend.vjp(getattr(opslab, name), x)
    due = getattr(reference, name)(x)
    if dtype in COMPLEXES:  # the standards leave the sign of this infinity open
        result = np.array(result)
        np.abs(result.real, out=result.real, where=np.isposinf(x.real) & ~np.isfinite(x.imag))
    assert_close(result, due, tolerance(backend, name, due), signed_zeros=dtype in FLOATS)

    g = data.draw(some.gradients(due))
    (dx,) = pullback(g)
    if dtype in INTEGERS:
        assert dx is None
        return
    with np.errstate(all="ignore"):
        due = np.asarray(reference.exp_backward(g, x), dtype)
    known = np.isfinite(due) if dtype in COMPLEXES else ...  # inf * (a + bi) has no agreed value
    assert dx.shape == x.shape
    assert_ulps(dx[known], due[known], 2 * bound(backend, dtype))


@pytest.mark.parametrize("dtype", INEXACT, ids=name_of)
def test_a_result_does_not_depend_on_its_neighbours(backend, name, dtype):
    """Rare inputs take another path. It must not touch the ordinary ones beside them."""
    x, op = normal(2500, dtype), getattr(opslab, name)
    mixed = x.copy()
    mixed[::7] = np.resize([np.nan, np.inf, -np.inf, 1e4], 358)
    keep = np.arange(2500) % 7 > 0
    assert_same(backend.run(op, mixed)[keep], backend.run(op, x)[keep])
    assert_same(backend.run(op, x[3:]), backend.run(op, x)[3:])


@pytest.mark.parametrize("dtype", INEXACT, ids=name_of)
def test_the_input_is_kept_as_the_kernel_goes_even_in_place(name, dtype):
    x = normal(70_001, dtype)
    out, kept = x.copy(), np.empty_like(x)
    cpu.exp(out, out, name == "expm1", kept)
    assert_same(kept, x)
    assert_same(out, getattr(opslab, name)(x))


@pytest.mark.parametrize("dtype", COMPLEXES, ids=name_of)
def test_a_zero_imaginary_part_stays_that_zero(backend, name, dtype):
    z = np.linspace(-800, 800, 1001).astype(dtype)
    z.imag[::2] = -0.0
    assert_same(backend.run(getattr(opslab, name), z).imag, z.imag)
