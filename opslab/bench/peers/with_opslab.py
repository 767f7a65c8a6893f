"""opslab's functions and layers, with `vjp` for the gradients."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import opslab
from opslab.bench.cases import Case
from opslab.bench.data import Data
from opslab.bench.peers import Call, Forms


def to_numpy(result: Any) -> np.ndarray:
    return result if isinstance(result, np.ndarray) else result.get()


def arguments(case: Case, data: Data) -> tuple[list[Any], dict[str, Any]]:
    """The positional and keyword arguments of the case's opslab function."""
    x = data.args[0]
    if case.family == "rrelu":
        return [x], {"training": case.training}
    if case.family == "pooling":
        options = {"output_size": case.output_size, "kernel_size": case.kernel}
        axes = {"axes": case.pooled_axes} if case.layout == "channels-last" else {}
        return [x], {**options, "random_u": data.random_u, **axes}
    if case.op == "unpool":
        return [x, data.index, case.shape[2:]], {}
    if case.op == "put":
        return [x, data.index, data.args[1], case.axis, case.reduce], {}
    if case.op == "take":
        return [x, data.index, case.axis], {}
    return ([x, (-1,)] if case.op == "view" else [x]), {}


def bind(form: Any, case: Case, data: Data) -> Call:
    if case.device == "cuda":
        grad, index, *moved = map(opslab.cuda.to_gpu, (data.grad, data.index, *data.args))
        data = replace(data, args=tuple(moved), grad=grad, index=index)
    args, options = arguments(case, data)
    if case.interface == "layer":
        options = {}  # the layer was built with them
    if not case.backward:
        return partial(form, *args, **options)

    def with_gradients() -> tuple[np.ndarray, ...]:
        out, pullback = opslab.vjp(form, *args, **options)
        return out, *[grad for grad in pullback(data.grad) if grad is not None]

    return with_gradients


def _forms(case: Case, data: Data) -> Forms:
    if case.interface == "function":
        return {case.operator: getattr(opslab, case.operator)}
    if case.family == "rrelu":
        return {"RReLU": opslab.nn.RReLU()}
    name = f"FractionalMaxPool{len(case.pooled_axes)}D"
    return {name: getattr(opslab.nn, name)(**arguments(case, data)[1])}


FORMS = dict.fromkeys(("rrelu", "pooling", "unpool", "scatter", "exp", "view"), _forms)
