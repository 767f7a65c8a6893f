"""The GPU back end: the kernels in cuda_src/, compiled and launched through PyCUDA.

From the bottom up: `driver`, `context`, `device`, the launches of each family of kernels, and the
exchange with other libraries. PyCUDA is imported inside functions, so that this package can say
what is missing.
"""

from typing import Any

from opslab.backends.cuda import (
    context,
    copying,
    elementwise,
    exchange,
    gpuarrays,
    pooling,
    scatter,
    tensors,
)
from opslab.backends.cuda.array import DeviceArray
from opslab.backends.cuda.device import Device
from opslab.backends.protocol import Shape


class CudaBackend(Device):
    """Implements `opslab.backends.protocol.Backend` for one call. Its results are GPUArrays."""

    asarray = exchange.asarray
    as_output = exchange.as_output
    export = gpuarrays.export
    copy = copying.copy
    download = copying.download
    sum_to = copying.sum_to
    first_outside = copying.first_outside
    rrelu = elementwise.rrelu
    exp = elementwise.exp
    exp_backward = elementwise.exp_backward
    pseudorandom_windows = pooling.pseudorandom_windows
    max_pool = pooling.max_pool
    max_pool_backward = pooling.max_pool_backward
    avg_pool = pooling.avg_pool
    avg_pool_backward = pooling.avg_pool_backward
    put = scatter.put
    put_backward = scatter.put_backward
    take = scatter.take

    def view(self, x: DeviceArray, shape: Shape, strides: Shape, dtype: Any) -> Any:
        return self.export(x.restride(shape, strides, dtype))

    def is_contiguous(self, x: DeviceArray) -> bool:
        return x.contiguous and x.aligned

    def memory_order(self, x: DeviceArray) -> Shape | None:
        if x.contiguous:
            return None
        order = tuple(sorted(range(x.ndim), key=lambda axis: -x.strides[axis]))
        return order if self.is_contiguous(x.transpose(order)) else None

    def overlaps(self, a: DeviceArray, b: DeviceArray) -> bool:
        return a.overlaps(b)

    def same_start(self, a: DeviceArray, b: DeviceArray) -> bool:
        return a.pointer == b.pointer


class TensorBackend(CudaBackend):
    """For a call on a tensor. Results and scratch are PyTorch's memory, and results are tensors."""

    allocate = tensors.allocate
    export = tensors.export


def select(x: Any) -> Any:
    """Return the back end for a call whose first argument is the GPU array ``x``."""
    if type(x) is DeviceArray:
        return x.device
    backend = TensorBackend if tensors.is_tensor(x) else CudaBackend
    return backend(exchange.context_of(x, "the first argument") or context.current())
