"""JAX, with forward and backward compiled together under one jit.

A form is a pair: a function of (fixed, *args), and `fixed`, the arrays that have no gradient. As
for its users, JAX holds C-ordered copies, and int32 indices unless the data needs 64-bit mode.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from opslab.bench.cases import Case
from opslab.bench.data import LOWER, UPPER, Data
from opslab.bench.peers import (
    Call,
    Forms,
    as_planes,
    converted_taps,
    indexes_slices,
    pool_by_gathering,
)

jax.config.update("jax_platforms", "cpu")
IN_BOUNDS = "promise_in_bounds"
UPDATES = {"assign": "set", "mean": "add", "mul": "multiply", "amin": "min", "amax": "max"}
to_numpy = np.asarray


def bind(form: Any, case: Case, data: Data) -> Call:
    function, fixed = form
    jax.config.update("jax_enable_x64", case.dtype in ("float64", "complex128", "int64"))

    def with_gradients(grad: Any, fixed: Any, *args: Any) -> tuple[Any, ...]:
        out, pullback = jax.vjp(partial(function, fixed), *args)
        return out, *map(jnp.conj, pullback(jnp.conj(grad)))  # JAX omits the conjugate

    inputs = jax.device_put((fixed, *map(np.ascontiguousarray, data.args)))
    if case.backward:
        compiled, inputs = jax.jit(with_gradients), (jnp.array(data.grad), *inputs)
        return lambda: jax.block_until_ready(compiled(*inputs))
    compiled = jax.jit(function)
    return lambda: compiled(*inputs).block_until_ready()


def _rrelu(case: Case, data: Data) -> Forms:
    def rrelu(key: Any, x: Any) -> Any:
        return jnp.where(x < 0, x * jax.random.uniform(key, x.shape, x.dtype, LOWER, UPPER), x)

    if not case.training:
        return {"leaky_relu": (lambda _, x: jax.nn.leaky_relu(x, (LOWER + UPPER) / 2), None)}
    return {name: (rrelu, jax.random.key(0, impl=name)) for name in ("threefry2x32", "rbg")}


def _take(x: Any, position: Any, axis: int) -> Any:
    if position.ndim == 1:
        return jnp.take(x, position, axis, mode="clip")
    return jnp.take_along_axis(x, position, axis, mode=IN_BOUNDS)


def _pooling(case: Case, data: Data) -> Forms:
    pool = partial(pool_by_gathering, case, _take, jnp.maximum)
    return {"take and combine": (pool, converted_taps(data, np.asarray))}


def _unpool(case: Case, data: Data) -> Forms:
    def unpool(mask: Any, y: Any) -> Any:
        out = as_planes(case, jnp.zeros(case.shape, y.dtype))
        cells = out.at[jnp.arange(len(out))[:, None], mask]
        return cells.set(as_planes(case, y), mode=IN_BOUNDS, unique_indices=True).reshape(
            case.shape
        )

    return {"at": (unpool, as_planes(case, data.index))}


def _scatter(case: Case, data: Data) -> Forms:
    def put(index: Any, arr: Any, values: Any) -> Any:
        where: list[Any] = list(jnp.indices(case.shape, sparse=True))
        if indexes_slices(case):
            where = [slice(None)] * arr.ndim
        where[case.axis] = index
        update = getattr(arr.at[tuple(where)], UPDATES.get(case.reduce, case.reduce))
        hints: dict[str, Any] = {
            "mode": IN_BOUNDS,
            "unique_indices": case.unique_indices,
            "indices_are_sorted": case.index == "sorted" and arr.ndim == 1,
        }
        out = update(values, **hints)
        if case.reduce == "mean":
            shape = np.array(arr.shape)
            if indexes_slices(case):  # one count serves a whole slice
                shape[np.arange(arr.ndim) != case.axis] = 1
            out /= jnp.ones(shape, arr.dtype).at[tuple(where)].add(1, **hints)
        return out

    index = data.index.ravel() if indexes_slices(case) else data.index
    if case.op == "take":
        return {"take": (lambda index, arr: _take(arr, index, case.axis), index)}
    return {"at": (put, index)}


FORMS = {
    "rrelu": _rrelu,
    "pooling": _pooling,
    "unpool": _unpool,
    "scatter": _scatter,
    "exp": lambda case, data: {case.op: (lambda _, x: getattr(jnp, case.op)(x), None)},
}
