"""Every primitive as an op, ``torch.ops.opslab.<name>``, for whatever traces a graph.

Exported programs name these ops and their arguments, so neither may change. An op can only gain
arguments at its end, with defaults.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from opslab.autodiff.primitive import Primitive, Spec
from opslab.torch._memory import NUMPY_DTYPES, TORCH_DTYPES, numpy_dtype

LIBRARY = torch.library.Library("opslab", "DEF")
_SCHEMA_TYPES = dict.fromkeys(["Data", "Stretched", "Drawn"], "Tensor")
_SCHEMA_TYPES |= {"Axis": "int", "Axes": "int[]", "Count": "SymInt", "np.dtype": "ScalarType"}
_SCHEMA_TYPES |= {"Shape": "SymInt[]", "Lengths": "SymInt[]"}


def register(
    primitive: Primitive, compute: Callable[..., Any], with_autograd: Callable[..., Any]
) -> None:
    """Define a primitive's op. Both functions take the primitive and its arguments."""
    arguments = []
    for parameter, kind in zip(primitive.parameters, primitive.kinds, strict=True):
        optional = "?" * (parameter.annotation != kind)
        default = "" if parameter.default is parameter.empty else f"={parameter.default}"
        arguments.append(f"{_SCHEMA_TYPES.get(kind, kind)}{optional} {parameter.name}{default}")
    results = "(Tensor, Tensor)" if primitive.pair else "Tensor"
    name = primitive.name
    LIBRARY.define(f"{name}({', '.join(arguments)}) -> {results}", tags=torch.Tag.pt2_compliant_tag)

    def kernel(function: Callable[..., Any], *args: Any) -> Any:
        result = function(primitive, _from_graph(primitive, args))
        # A compiled graph fixes every result's strides, and has no place for None.
        found = result if primitive.pair else (result,)
        plain = [args[0].new_empty(0) if y is None else y.contiguous() for y in found]
        return tuple(plain) if primitive.pair else plain[0]

    LIBRARY.impl(name, functools.partial(kernel, compute), "CompositeExplicitAutograd")
    LIBRARY.impl(name, functools.partial(kernel, with_autograd), "Autograd")
    torch.library.register_fake(f"opslab::{name}", functools.partial(kernel, _fake), lib=LIBRARY)


def call_op(primitive: Primitive, args: tuple[Any, ...]) -> Any:
    pairs = zip(primitive.kinds, args, strict=True)
    op = getattr(torch.ops.opslab, primitive.name).default
    return op(*[TORCH_DTYPES[value] if kind == "np.dtype" else value for kind, value in pairs])


def _from_graph(primitive: Primitive, args: tuple[Any, ...]) -> tuple[Any, ...]:
    defaults = [parameter.default for parameter in primitive.parameters[len(args) :]]
    return tuple(
        NUMPY_DTYPES[x] if isinstance(x, torch.dtype) else tuple(x) if isinstance(x, list) else x
        for x in (*args, *defaults)
    )


def _fake(primitive: Primitive, args: tuple[Any, ...]) -> Any:
    def empty(spec: Spec | None) -> Tensor | None:
        return spec and args[0].new_empty(spec.shape, dtype=TORCH_DTYPES[spec.dtype])

    planned = primitive.plan(*[spec_of(x) if isinstance(x, Tensor) else x for x in args])
    return tuple(map(empty, planned)) if primitive.pair else empty(planned)


def spec_of(x: Tensor) -> Spec:
    return Spec(tuple(x.shape), numpy_dtype(x))
