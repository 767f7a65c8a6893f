"""The back end's array: an address, a shape and strides. Its views move no data."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from opslab.backends.protocol import Shape


@lru_cache(maxsize=1024)
def _geometry(shape: Shape, strides: Shape | None, itemsize: int) -> tuple[Shape, int, bool, bool]:
    """Return the strides, the size, whether it is C-contiguous, and whether strides are aligned."""
    plain = tuple(
        itemsize * math.prod(max(n, 1) for n in shape[at + 1 :]) for at in range(len(shape))
    )
    strides, size = plain if strides is None else strides, math.prod(shape)
    contiguous = all(n == 1 or a == b for n, a, b in zip(shape, strides, plain, strict=True))
    return strides, size, contiguous or not size, not any(step % itemsize for step in strides)


class DeviceArray:
    """A strided view of GPU memory, which `owner` keeps alive, in one call's `device`.

    It is `whole` if it is all of `owner`, laid out as that was allocated. It is `aligned` if
    kernels may touch its elements: a misaligned access ends the CUDA context.
    """

    is_cuda = True
    longest = 0, 0  # of a table of windows that was made here; see `pooling._longest`

    def __init__(
        self,
        device: Any,
        pointer: int,
        shape: Sequence[int],
        dtype: np.dtype,
        strides: Shape | None,
        owner: Any,
        writeable: bool = True,
        whole: bool = False,
    ) -> None:
        self.device, self.pointer, self.shape, self.dtype = device, pointer, tuple(shape), dtype
        self.owner, self.writeable, self.whole = owner, writeable, whole
        self.itemsize = itemsize = dtype.itemsize
        self.strides, self.size, self.contiguous, steps = _geometry(self.shape, strides, itemsize)
        self.aligned = steps and not pointer % itemsize

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "data": (self.pointer, not self.writeable),
            "shape": self.shape,
            "strides": self.strides,
            "typestr": self.dtype.str,
            "stream": 1,  # the default stream, on which all our work is queued
        }

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    def restride(
        self,
        shape: Sequence[int],
        strides: Sequence[int] | None,
        dtype: np.dtype | None = None,
        offset: int = 0,
    ) -> "DeviceArray":
        """Return another view of the same memory. Nothing is checked."""
        dtype = self.dtype if dtype is None else dtype
        pointer, strides = self.pointer + offset, None if strides is None else tuple(strides)
        return DeviceArray(self.device, pointer, shape, dtype, strides, self.owner, self.writeable)

    def reshape(self, shape: Sequence[int]) -> "DeviceArray":
        if -1 in shape:
            shape = [self.size // -math.prod(shape) if n == -1 else n for n in shape]
        if not self.contiguous or math.prod(shape) != self.size:
            raise ValueError(f"cannot reshape {self.shape}, strides {self.strides}, to {shape}")
        return self.restride(shape, None)

    def transpose(self, axes: Sequence[int]) -> "DeviceArray":
        return self.restride([self.shape[a] for a in axes], [self.strides[a] for a in axes])

    def broadcast_to(self, shape: Sequence[int]) -> "DeviceArray":
        new = len(shape) - self.ndim
        kept = zip(self.shape, shape[new:], self.strides, strict=True)
        return self.restride(shape, [0] * new + [s if old == n else 0 for old, n, s in kept])

    def __getitem__(self, slices: tuple[slice, ...]) -> "DeviceArray":
        shape, strides, offset = list(self.shape), list(self.strides), 0
        for axis, piece in enumerate(slices):
            taken = range(shape[axis])[piece]
            offset += taken.start * strides[axis] if taken else 0
            shape[axis], strides[axis] = len(taken), taken.step * strides[axis]
        return self.restride(shape, strides, offset=offset)

    def overlaps(self, other: "DeviceArray") -> bool:
        """Whether the two ranges of addresses meet, like ``np.may_share_memory``."""
        (low, high), (other_low, other_high) = self._bounds(), other._bounds()
        return self.size > 0 and other.size > 0 and low < other_high and other_low < high

    def _bounds(self) -> tuple[int, int]:
        spans = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        low, high = sum(min(span, 0) for span in spans), sum(max(span, 0) for span in spans)
        return self.pointer + low, self.pointer + high + self.itemsize
