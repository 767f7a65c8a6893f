"""JAX on the CPU, in 64-bit mode. It has no RReLU and no fractional pooling."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .adapter import Adapter, Function

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")

UPDATES = {
    "assign": "set",
    "add": "add",
    "sum": "add",
    "mul": "multiply",
    "multiply": "multiply",
    "prod": "multiply",
    "amin": "min",
    "amax": "max",
}


class Jax(Adapter):
    tensor_type = jax.Array
    no_kernel = r"(?P<dtype>scatter_mul gradients) are only implemented"
    conventions = (
        "An index lies in",  # compiled code cannot raise, so it fills, clamps or drops
        "Off the axis, indices is no larger",  # arr stretches too, as in NumPy
        "Complex numbers have no order",  # they have NumPy's
        "Subnormal results",  # XLA flushes them
    )

    def to_tensor(self, x: Any, track: bool = False) -> Any:
        return jnp.array(x)

    def to_array(self, tensor: Any) -> Any:
        return np.asarray(tensor)

    def strided(self, flat: Any, shape: Any, steps: Any, start: int) -> Any:
        raise NotImplementedError("strides")

    def vjp(self, function: Function, inputs: list[Any]) -> tuple[Any, Function]:
        out, transposed = jax.vjp(function, *inputs)
        # JAX transposes the derivative, where the cases also conjugate it.
        return out, lambda grad: map(jnp.conj, transposed(jnp.conj(grad)))

    def put_along_axis(
        self, arr: Any, indices: Any, values: Any, axis: int, reduce: str = "assign"
    ) -> Any:
        """``arr.at[...]``, indexed as NumPy's put_along_axis does it."""
        if reduce not in UPDATES:
            raise NotImplementedError(f"reduce={reduce!r}")
        if axis is None or not -arr.ndim <= axis < arr.ndim or indices.ndim != arr.ndim:
            raise NotImplementedError("a flattened arr, or checking the rank and the axis")
        where = list(jnp.indices(arr.shape, sparse=True))
        where[axis] = indices
        return getattr(arr.at[tuple(where)], UPDATES[reduce])(values)

    def take_along_axis(self, arr: Any, indices: Any, axis: int) -> Any:
        return jnp.take_along_axis(arr, indices, axis)

    def exp(self, x: Any) -> Any:
        return jnp.exp(x)

    def expm1(self, x: Any) -> Any:
        return jnp.expm1(x)

    def view(self, x: Any, shape_or_dtype: Any) -> Any:
        is_shape = isinstance(shape_or_dtype, tuple | list)
        return x.reshape(shape_or_dtype) if is_shape else x.view(shape_or_dtype)


ADAPTER = Jax()
