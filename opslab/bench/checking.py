"""Whether a result is right enough to be timed.

The expected values are kept at a fixed sample of positions, so they travel cheaply to each
library's process.
"""

from dataclasses import replace
from typing import Any

import ml_dtypes
import numpy as np

from opslab.bench.cases import Case
from opslab.bench.data import LOWER, UPPER, Data, make_data
from opslab.bench.peers import with_numpy, with_opslab

SAMPLES = 10_000
# Room for another order of summation, by the width of a float in bits.
TOLERANCE_IN_EPS = {16: 4, 32: 200, 64: 10_000}

Expected = list[tuple[tuple[int, ...], np.ndarray]]  # each result's shape and sampled values


class WrongResultError(Exception):
    """A library computed something else."""


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def sample(array: np.ndarray) -> np.ndarray:
    """The first element, the last, and others spread over the array, in double precision."""
    spread = np.sort(np.random.default_rng(0).integers(array.size, size=SAMPLES))
    picked = array.flat[np.r_[0, spread, array.size - 1]]
    return picked.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def expected_results(case: Case) -> Expected:
    """NumPy's results for a case; none where they are random.

    A GPU is checked against the CPU kernels, since NumPy would take most of its time.
    """
    if case.family == "step" or (case.op == "rrelu" and case.training):
        return []
    data = make_data(case)
    if case.dtype in ("float16", "bfloat16"):
        case = replace(case, dtype="float32")
        data.args = tuple(array.astype(np.float32) for array in data.args)
        data.grad = data.grad.astype(np.float32)
    library = with_numpy if case.device == "cpu" else with_opslab
    case = replace(case.work, device="cpu")
    (form,) = library.FORMS[case.family](case, data).values()
    return [(array.shape, sample(array)) for array in as_tuple(library.bind(form, case, data)())]


def check(case: Case, data: Data, results: list[np.ndarray], expected: Expected) -> None:
    """Raise WrongResultError unless `results` are the case's output and gradients."""
    tolerance = 0.0
    if np.dtype(case.dtype).kind not in "iu":
        limits = ml_dtypes.finfo(case.dtype)
        tolerance = TOLERANCE_IN_EPS[limits.bits] * float(limits.eps)
    if case.op == "rrelu" and case.training:
        expected = _expected_of_drawn_slopes(case, data, results[0])

    names = ("output", "gradient", "gradient of the values")
    for name, result, (shape, want) in zip(names, results, expected, strict=False):
        if (result.shape, result.dtype) != (shape, case.dtype):
            raise WrongResultError(f"{name} is {result.dtype} {result.shape}")
        got = sample(result)
        scale = np.abs(np.nan_to_num(want)).mean()
        wrong = ~np.isclose(got, want, rtol=tolerance, atol=tolerance * scale, equal_nan=True)
        if wrong.any():
            first = wrong.argmax()
            raise WrongResultError(f"{name} has {got[first]:.12g} for {want[first]:.12g}")
    if len(results) != len(expected):
        raise WrongResultError(f"{len(results)} results for {len(expected)}")


def _expected_of_drawn_slopes(case: Case, data: Data, y: np.ndarray) -> Expected:
    """Each library draws its own slopes: read them off `y`, and require them to be uniform."""
    x = sample(data.args[0])
    negative = x < 0
    slopes = np.clip(sample(y)[negative] / x[negative], LOWER, UPPER)
    quartiles = (np.quantile(slopes, [0.25, 0.5, 0.75]) - LOWER) / (UPPER - LOWER)
    if not np.allclose(quartiles, [0.25, 0.5, 0.75], rtol=0, atol=0.15):
        raise WrongResultError("the slopes are not uniform between the bounds")
    noise = np.ones_like(x)
    noise[negative] = slopes
    scaled = [x, sample(data.grad)] if case.backward else [x]
    return [(case.shape, values * noise) for values in scaled]


def check_training(losses: list[float]) -> None:
    """Raise WrongResultError unless the steps lowered the loss."""
    if not losses[-1] < 0.9 * losses[0]:
        raise WrongResultError(f"the loss went from {losses[0]:.3g} to {losses[-1]:.3g}")
