"""Take an array from whichever library holds it, and choose the plane to draw."""

import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import NDArray

from opslab._checks import integers
from opslab._dtypes import bfloat16
from opslab.backends import CPU, select
from opslab.backends.protocol import on_gpu

Choice = int | Sequence[int] | None  # of a plane, or of axes


def host(x: Any, name: str = "x") -> NDArray[Any]:
    """Give the values of `x` as a NumPy array, in their own dtype, and leave `x` as it is."""
    if _is_tensor(x):
        x = x.detach().cpu().resolve_conj().resolve_neg()
        # Unlike Tensor.numpy, DLPack leaves the tensor's storage resizable.
        values = np.from_dlpack(x.view(sys.modules["torch"].int16) if _is_bfloat16(x) else x)
    elif not on_gpu(x):
        values = CPU.asarray(x, name)
    elif hasattr(x, "__array__") and not hasattr(x, "get"):  # JAX and Paddle fetch their own
        values = np.asarray(x)
    else:
        gpu: Any = select(x)
        values = gpu.download(gpu.asarray(x, name))
    return values.view(bfloat16()) if _is_bfloat16(x) else values  # Paddle, too, hands over bits


def device_strides(x: Any) -> tuple[int, ...] | None:
    """Give the strides, in bytes, that `x` has where it lives. None means those of `host(x)`."""
    if _is_tensor(x):
        return tuple(step * x.element_size() for step in x.stride())
    interface = x.__cuda_array_interface__ if on_gpu(x) else {}
    return interface.get("strides")


def _is_tensor(x: Any) -> bool:
    return "torch" in sys.modules and isinstance(x, sys.modules["torch"].Tensor)


def _is_bfloat16(x: Any) -> bool:
    return "bfloat16" in str(getattr(x, "dtype", "")).lower()


class Place(NamedTuple):
    """Where a plane lies in an array: a signal, a map or a volume, with colours or without."""

    shape: tuple[int, ...]  # the array's
    axes: tuple[int, ...]  # those that the plane spans
    fixed: dict[int, int]  # the position on each other axis, but for an axis of colours

    def take(self, x: NDArray[Any]) -> NDArray[Any]:
        """Cut the plane from `x`, with any colours last."""
        colours = [axis for axis in range(x.ndim) if axis not in (*self.axes, *self.fixed)]
        return x.transpose(*self.fixed, *self.axes, *colours)[tuple(self.fixed.values())]

    def name(self, crop: Sequence[slice] = ()) -> str:
        """Write the index that cuts the plane, or a `crop` of it. That of a whole array is ""."""
        parts = [str(self.fixed.get(axis, ":")) for axis in range(len(self.shape))]
        for axis, span in zip(self.axes, crop, strict=False):
            stop = span.stop if span.stop < self.shape[axis] else ""
            parts[axis] = f"{span.start or ''}:{stop}"
        return "" if set(parts) == {":"} else f"x[{', '.join(parts)}]"


def locate(
    shape: tuple[int, ...], plane: Choice, axes: Choice = None, rank: int = 2, colour: bool = False
) -> Place:
    """Find a plane of `rank` axes. With `colour`, an axis that looks like colours is kept."""
    if len(shape) < rank or 0 in shape:
        raise ValueError(f"an array of shape {shape} has nothing to draw on {rank} axes")
    if axes is None:
        last = len(shape) - (rank == 2 and _has_colours_last(shape, colour))
        axes = range(last - rank, last)
    spanned = normalize_axis_tuple(axes, len(shape), "axes")
    if len(spanned) != rank:
        raise ValueError(f"axes must name {rank} axes, not {axes}")
    others = [axis for axis in range(len(shape)) if axis not in spanned]
    sizes = [shape[axis] for axis in others]
    asked = () if plane is None else integers(plane, "plane")
    counting = plane is not None and np.ndim(plane) == 0

    if colour and rank == 2 and others:
        alpha = len(shape) == 3 and (sizes == [4] or (sizes, others) == ([2], [2]))
        names_a_channel = math.prod(sizes[:-1]) == 1 if counting else len(asked) == len(sizes)
        if (sizes[-1] == 3 or alpha) and not names_a_channel:
            del others[-1], sizes[-1]
    ranges = [math.prod(sizes)] if counting else sizes
    within = all(-n <= i < n for i, n in zip(asked, ranges, strict=False))
    if len(asked) > len(ranges) or not within:
        raise IndexError(
            f"plane={plane} is out of range: shape {shape} holds {math.prod(sizes)} to choose"
            f" from, laid out as {tuple(sizes)}"
        )
    position = np.unravel_index(asked[0] % ranges[0], sizes) if counting else asked
    padded = [*map(int, position), *[0] * len(sizes)]
    return Place(shape, spanned, dict(zip(others, padded, strict=False)))


def _has_colours_last(shape: tuple[int, ...], colour: bool) -> bool:
    if len(shape) < 3 or shape[-1] > 4:
        return False
    if not colour:
        return min(shape[-3:-1]) > 16  # as the pooling operators judge it
    tiny_maps = shape[-2] == shape[-1] and (shape[-3] > 4 or len(shape) > 3)
    return not tiny_maps
