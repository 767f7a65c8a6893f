"""Each library's fastest ordinary way to compute a case.

A module here is imported only in the process that times it, and defines:

- ``FORMS``: for each operator family, a function of (case, data) that returns the candidate forms
  by name. All of them are checked, and the fastest counts.
- ``bind(form, case, data)``: a call without arguments that returns the finished result, or with
  ``case.backward`` a tuple of the result and the gradients. Inputs are converted beforehand.
- ``to_numpy(result)``.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

from opslab.bench.cases import Case
from opslab.bench.data import Data

Forms = dict[str, Any]
Call = Callable[[], Any]
Taps = dict[int, list[tuple[Any, Any]]]


def converted_taps(data: Data, convert: Callable[[Any], Any]) -> Taps:
    """The windows as (position, weight) pairs of a library's own arrays."""
    return {
        axis: [(convert(tap.position), convert(tap.weight)) for tap in taps]
        for axis, taps in data.taps.items()
    }


def pool_by_gathering(case: Case, take: Callable, maximum: Callable, taps: Taps, x: Any) -> Any:
    """Pool one axis at a time, for a library without the operator. Its windows come for free."""
    for axis, pairs in taps.items():
        if case.op == "max_pool":
            x = functools.reduce(maximum, [take(x, position, axis) for position, _ in pairs])
        else:
            terms = [take(x, position, axis) * weight for position, weight in pairs]
            x = functools.reduce(operator.add, terms)
    return x


def as_planes(case: Case, array: Any) -> Any:
    """One row for each plane, as the offsets in a mask of max pooling count."""
    return array.reshape((case.shape[0] * case.shape[1], -1))


def indexes_slices(case: Case) -> bool:
    """Whether one index moves a whole slice, for which the libraries have faster functions."""
    return case.index == "rows" or len(case.shape) == 1
