"""The back ends as the tests see them: NumPy arrays in, NumPy arrays out."""

import numpy as np

import opslab

NAMES = ("cpu", "cuda")


class Backend:
    """Runs an operator on one device. Arrays move there and back; other arguments stay put."""

    def __init__(self, name):
        self.name = name

    def to_device(self, x):
        if self.name == "cuda" and isinstance(x, np.ndarray):
            return opslab.cuda.to_gpu(x)
        return x

    def to_host(self, result):
        if isinstance(result, tuple):
            return tuple(map(self.to_host, result))
        if self.name == "cuda" and hasattr(result, "__cuda_array_interface__"):
            return result.get()
        return result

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
