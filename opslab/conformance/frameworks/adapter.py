"""Make a framework's operators look like opslab's: NumPy arrays in, NumPy arrays out."""

import functools
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import compress
from typing import Any

import numpy as np

from ..case import COMPLEXES, FLOATS

Function = Callable[..., Any]


class Adapter(ABC):
    """One framework. A subclass adds a method on tensors for each operator that it has."""

    tensor_type: type
    no_kernel: str  # matches the framework's message for a dtype that an operator lacks
    conventions: tuple[str, ...] = ()  # how the rules begin that it breaks by design

    @abstractmethod
    def to_tensor(self, x: Any, track: bool = False) -> Any:
        """A copy of the contiguous array `x`, whose gradient is tracked if `track`."""

    @abstractmethod
    def to_array(self, tensor: Any) -> Any:
        """The values of `tensor`, as an array."""

    @abstractmethod
    def strided(self, flat: Any, shape: Any, steps: Any, start: int) -> Any:
        """A view of the 1-D tensor `flat`. `steps` and `start` count elements."""

    @abstractmethod
    def vjp(self, function: Function, inputs: list[Any]) -> tuple[Any, Function]:
        """`function` of the tracked `inputs`, and a map from its gradient to theirs."""

    def on_arrays(self, name: str) -> tuple[Function, Function]:
        """The operator `name` and its vjp, with opslab's signature."""
        operator = getattr(self, name, None)
        if operator is None:
            return _absent, _absent

        @functools.wraps(operator)
        @self._lacking_kernels()
        def forward(*args: Any, **kwargs: Any) -> Any:
            return self._back(operator(*map(self._across, args), **kwargs))

        @self._lacking_kernels()
        def vjp(*args: Any, **kwargs: Any) -> Any:
            tracked = [isinstance(a, np.ndarray) and a.dtype in FLOATS + COMPLEXES for a in args]
            tensors = list(map(self._across, args, tracked))

            def function(*inputs: Any) -> Any:
                given = iter(inputs)
                pairs = zip(tensors, tracked, strict=True)
                return operator(*(next(given) if track else t for t, track in pairs), **kwargs)

            out, backward = self.vjp(function, list(compress(tensors, tracked)))

            @self._lacking_kernels()
            def pullback(grad: Any) -> Any:
                grads = iter(backward(self._across(grad)))
                return tuple(self._back(next(grads)) if track else None for track in tracked)

            return self._back(out), pullback

        return forward, vjp

    @contextmanager
    def _lacking_kernels(self) -> Iterator[None]:
        """A dtype that the framework has no kernel for is unsupported, not a fault."""
        try:
            yield
        except Exception as error:
            if lacking := re.search(self.no_kernel, str(error)):
                raise NotImplementedError(lacking["dtype"]) from None
            raise

    def _across(self, x: Any, track: bool = False) -> Any:
        """An array as a tensor with the same strides and offset, which `view` depends on."""
        if not isinstance(x, np.ndarray):
            return x
        owner = x if x.base is None else x.base
        if x.flags.c_contiguous and x.size == owner.size:
            return self.to_tensor(x, track)
        if min(x.strides) < 0:
            raise NotImplementedError("negative strides")
        start = (x.ctypes.data - owner.ctypes.data) // x.itemsize
        steps = [stride // x.itemsize for stride in x.strides]
        return self.strided(self.to_tensor(owner.ravel("K"), track), x.shape, steps, start)

    def _back(self, result: Any) -> Any:
        if isinstance(result, tuple | list):
            return tuple(map(self._back, result))
        if isinstance(result, self.tensor_type):
            return self.to_array(result)
        if callable(result):
            return _Layer(repr(result), lambda x: self._back(result(self._across(x))))
        return result


class _Layer:
    """A framework's layer on NumPy arrays, which a report shows as the framework does."""

    def __init__(self, shown: str, forward: Callable[[Any], Any]) -> None:
        self.shown, self.forward = shown, forward

    def __call__(self, x: Any) -> Any:
        return self.forward(x)

    def __repr__(self) -> str:
        return self.shown


def unpool_with(functional: Any, y: Any, mask: Any, input_size: Any) -> Any:
    """Call Paddle's or PyTorch's unpooling, with the kernel that leads to `input_size`."""
    size = np.atleast_1d(input_size).tolist()
    if y.ndim != len(size) + 2:
        raise NotImplementedError("other than two batch axes")
    kernel = [n - m + 1 for n, m in zip(size, y.shape[2:], strict=True)]
    unpool = getattr(functional, f"max_unpool{len(size)}d")
    return unpool(y, mask, kernel, [1] * len(size))


def _absent(*args: Any, **kwargs: Any) -> Any:
    raise NotImplementedError("the whole operator")
