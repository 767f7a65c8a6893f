"""Comparisons and test data."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import opslab
from opslab.conformance.case import COMPLEXES, FLOATS, INTEGERS, ulp

INEXACT = FLOATS + COMPLEXES
ROOT = Path(__file__).parents[2]


def name_of(value):
    """A test id for a dtype or an operator."""
    return getattr(value, "__name__", None)


def assert_close(actual, expected, tolerance=0, *, signed_zeros=False):
    """Same shape and dtype, NaN where NaN is due, and each part within an absolute tolerance."""
    if expected is None:
        assert actual is None
        return
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
        return
    for part in (np.real, np.imag) if expected.dtype.kind == "c" else (np.real,):
        with np.errstate(all="ignore"):
            got, due = part(actual).astype(np.float64), part(expected).astype(np.float64)
            right = (got == due) | (abs(got - due) <= part(tolerance))
        right |= np.isnan(got) & np.isnan(due)
        if signed_zeros:
            right &= (due != 0) | (np.signbit(got) == np.signbit(due))
        if not right.all():
            at = tuple(np.argwhere(~right)[0].tolist())
            raise AssertionError(
                f"{np.sum(~right)} of {right.size} differ; at {at}, {actual[at]} != {expected[at]}"
            )


def assert_same(actual, expected):
    """The same bits, NaN payloads aside."""
    assert_close(actual, expected, signed_zeros=True)


def assert_ulps(actual, expected, ulps):
    """Within `ulps` units in the last place, of the modulus if complex."""
    size = None if expected is None else np.asarray(abs(expected))
    assert_close(actual, expected, ulps * ulp(size) * (1 + 1j))


def normal(shape, dtype, seed=0):
    """Standard normal floats, or integers from the dtype's whole range."""
    rng = np.random.default_rng(seed)
    if dtype in INTEGERS:
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    x = np.asarray(rng.standard_normal(shape))
    return np.asarray(x + 1j * rng.standard_normal(shape) if dtype in COMPLEXES else x, dtype)


@contextmanager
def threads(count):
    before = opslab.get_num_threads()
    opslab.set_num_threads(count)
    try:
        yield
    finally:
        opslab.set_num_threads(before)


def python(*args, check=True, **environment):
    """Run a fresh interpreter in the repository, and return the finished process."""
    done = subprocess.run(
        [sys.executable, *args],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert not (check and done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done
