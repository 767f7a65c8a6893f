"""CuPy, which has exp, expm1, a gather and three of the scatters, and no gradients."""

from functools import partial
from typing import Any

import cupy
import numpy as np

from opslab.bench.cases import Case
from opslab.bench.data import Data
from opslab.bench.peers import Call, Forms

UFUNCS = {"add": cupy.add, "amin": cupy.minimum, "amax": cupy.maximum}
to_numpy = cupy.asnumpy


def bind(form: Any, case: Case, data: Data) -> Call:
    return partial(form, *map(cupy.asarray, data.args))


def _scatter(case: Case, data: Data) -> Forms:
    if case.backward or (case.op == "put" and case.reduce not in UFUNCS):
        return {}
    index = cupy.asarray(data.index)
    if case.op == "take":
        return {"take_along_axis": lambda arr: cupy.take_along_axis(arr, index, case.axis)}
    subscript = [cupy.asarray(axis) for axis in np.indices(case.shape, sparse=True)]
    subscript[case.axis] = index

    def put(arr: Any, values: Any) -> Any:
        out = arr.copy()
        UFUNCS[case.reduce].at(out, tuple(subscript), values)
        return out

    return {"ufunc.at": put}


FORMS = {
    "scatter": _scatter,
    "exp": lambda case, data: {} if case.backward else {case.op: getattr(cupy, case.op)},
}
