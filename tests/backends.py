"""The back ends as the tests see them: NumPy arrays in, NumPy arrays out."""

import numpy as np

import opslab
from opslab.backends import select

NAMES = ("cpu", "cuda")


class Backend:
    """Runs an operator on one device. Arrays go there and back, strides and all."""

    def __init__(self, name):
        self.name = name

    def keeps_layout(self, x):
        """Whether `x` has the same bytes and strides on the device."""
        return self.name == "cpu" or (x.dtype.isnative and x.flags.aligned)

    def to_device(self, x):
        if self.name == "cpu" or not isinstance(x, np.ndarray):
            return x
        if x.flags.c_contiguous or not self.keeps_layout(x):
            return opslab.cuda.to_gpu(x)
        start, length = _extent(x)
        memory = np.empty(length, np.uint8)
        np.ndarray(x.shape, x.dtype, memory, start, x.strides)[...] = x
        return _gpu_view(opslab.cuda.to_gpu(memory), start, x.shape, x.dtype, x.strides)

    def to_host(self, result):
        if isinstance(result, tuple):
            return tuple(map(self.to_host, result))
        if not hasattr(result, "gpudata"):
            return result
        if not result.size:
            return np.empty(result.shape, result.dtype)
        start, length = _extent(result)
        memory = _gpu_view(result, -start, (length,), np.uint8).get()
        return np.ndarray(result.shape, result.dtype, memory, start, result.strides)

    def run(self, op, *args, **kwargs):
        """`op(*args, **kwargs)`."""
        return self.to_host(op(*map(self.to_device, args), **self._keywords(kwargs)))

    def vjp(self, op, *args, **kwargs):
        """`opslab.vjp(op, *args, **kwargs)`."""
        out, pullback = opslab.vjp(op, *map(self.to_device, args), **self._keywords(kwargs))
        return self.to_host(out), lambda grad: self.to_host(pullback(self.to_device(grad)))

    def _keywords(self, kwargs):
        # random_u shapes the regions, which are always worked out on the host.
        return {k: v if k == "random_u" else self.to_device(v) for k, v in kwargs.items()}


def _extent(x):
    """How far into the bytes that `x` spans its first element lies, and how many they are."""
    reaches = [(n - 1) * stride for n, stride in zip(x.shape, x.strides, strict=True)]
    return -sum(min(reach, 0) for reach in reaches), sum(map(abs, reaches)) + x.dtype.itemsize


def _gpu_view(base, offset, shape, dtype, strides=None):
    backend = select(base)
    array = backend.asarray(base, "base")
    return backend.export(array.restride(shape, strides, np.dtype(dtype), offset))
