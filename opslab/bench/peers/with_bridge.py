"""opslab through its PyTorch bridge, driven exactly as PyTorch's own operators are."""

from functools import partial

import opslab.torch
from opslab.bench.cases import Case
from opslab.bench.data import Data
from opslab.bench.peers import Forms
from opslab.bench.peers.steps import training_step
from opslab.bench.peers.with_opslab import arguments
from opslab.bench.peers.with_torch import bind, from_numpy, to_numpy

__all__ = ["FORMS", "bind", "to_numpy"]


def _forms(case: Case, data: Data) -> Forms:
    function, index = getattr(opslab.torch, case.operator), from_numpy(case, data.index)
    if case.op == "put":
        return {case.op: lambda arr, values: function(arr, index, values, case.axis, case.reduce)}
    if case.op == "take":
        return {case.op: lambda arr: function(arr, index, case.axis)}
    return {case.operator: partial(function, **arguments(case, data)[1])}


def _step(case: Case, data: Data) -> Forms:
    return {"nn": training_step(case, opslab.torch.RReLU, opslab.torch.FractionalMaxPool2D)}


FORMS = {**dict.fromkeys(("rrelu", "pooling", "scatter", "exp"), _forms), "step": _step}
