"""expm1's real part keeps digits of its own where exp(x) cos y is near 1."""

from functools import partial

import numpy as np
import pytest

import opslab
from opslab import reference
from tests.ops import accuracy
from tests.ops.helpers import name_of

BOUNDS = {np.complex64: 1e-3, np.complex128: 1e-10}
pytestmark = pytest.mark.parametrize("dtype", BOUNDS, ids=name_of)


def misses(function, dtype, count):
    worst = accuracy.real_part_errors(function, dtype, count)
    return {kind: error for kind, error in worst.items() if not error < BOUNDS[dtype]}


def test_the_floats_nearest_to_the_curve(backend, dtype):
    assert misses(partial(backend.run, opslab.expm1), dtype, 300) == {}


def test_the_reference_needs_no_long_double_there(dtype, monkeypatch):
    monkeypatch.setattr(np, "longdouble", np.float64)
    assert misses(reference.expm1, dtype, 40) == {}


def test_the_measure_sees_that_numpy_loses_those_digits(dtype):
    assert "ordinary y" in misses(np.expm1, dtype, 40)
