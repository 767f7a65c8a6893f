"""The back end's array: an address, a shape and strides. Its views move no data."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from opslab.backends.cuda.device import Device


def c_strides(shape: Sequence[int], itemsize: int) -> tuple[int, ...]:
    """Return the strides, in bytes, of a C-contiguous array."""
    strides = []
    for length in reversed(shape):
        strides.append(itemsize)
        itemsize *= max(length, 1)
    return tuple(reversed(strides))


class DeviceArray:
    """A strided view of GPU memory, which `owner` keeps alive, in one call's `device`."""

    __slots__ = ("device", "dtype", "owner", "pointer", "shape", "size", "strides", "writeable")

    def __init__(
        self,
        device: "Device",
        pointer: int,
        shape: Sequence[int],
        dtype: np.dtype,
        strides: Sequence[int] | None,
        owner: Any,
        writeable: bool = True,
    ) -> None:
        self.pointer, self.dtype, self.owner, self.writeable = pointer, dtype, owner, writeable
        self.device, self.shape = device, tuple(shape)
        self.strides = c_strides(shape, dtype.itemsize) if strides is None else tuple(strides)
        self.size = math.prod(shape)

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
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def aligned(self) -> bool:
        """Whether kernels may touch its elements: a misaligned access ends the CUDA context."""
        return not any(step % self.itemsize for step in (self.pointer, *self.strides))

    @property
    def contiguous(self) -> bool:
        step = self.itemsize
        for length, stride in zip(reversed(self.shape), reversed(self.strides), strict=True):
            if length != 1 and stride != step:
                return self.size == 0
            step *= length
        return True

    def restride(
        self,
        shape: Sequence[int],
        strides: Sequence[int] | None,
        dtype: np.dtype | None = None,
        offset: int = 0,
    ) -> "DeviceArray":
        """Return another view of the same memory. Nothing is checked."""
        dtype = self.dtype if dtype is None else dtype
        pointer = self.pointer + offset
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
