"""The structs of cuda_src/, packed as kernel arguments. Every field has eight bytes."""

import math
from collections.abc import Iterable
from functools import lru_cache
from struct import pack

from opslab.backends.lanes import Lanes

MAX_AXES, MAX_ARRAYS = 32, 4  # as in layout.cuh
_LAYOUT = 16 + MAX_AXES * (24 + 8 * MAX_ARRAYS)
SIZES = {"Divisor": 24, "Layout": _LAYOUT, "Lanes": 48 + _LAYOUT, "Volume": 40 + 5 * 24}

Axis = tuple[int, ...]  # a length, then the stride of each array


@lru_cache(maxsize=1024)
def divisor(value: int) -> bytes:
    """Pack a ``Divisor``, with which a kernel divides by multiplying and shifting."""
    shift = (value - 1).bit_length()
    return pack("qQq", value, 2**64 * (2**shift - value) // value + 1, shift)


def merged(axes: Iterable[Axis]) -> list[Axis]:
    """Drop the axes of length 1, and join the neighbours that every array steps through evenly."""
    kept: list[Axis] = []
    for length, *strides in axes:
        if kept and kept[-1][1:] == tuple(length * stride for stride in strides):
            kept[-1] = (kept[-1][0] * length, *strides)
        elif length != 1:
            kept.append((length, *strides))
    return kept


@lru_cache(maxsize=256)
def layout(*axes: Axis) -> bytes:
    """Pack a ``Layout`` that is not empty."""
    kept = merged(axes)
    if len(kept) > MAX_AXES:
        raise ValueError(f"on a GPU, at most {MAX_AXES} axes may be strided, not {len(kept)}")
    packed = pack("2q", math.prod(axis[0] for axis in kept), len(kept))
    for length, *strides in kept:
        packed += divisor(length) + pack(f"{len(strides)}q", *strides).ljust(8 * MAX_ARRAYS, b"\0")
    return packed.ljust(_LAYOUT, b"\0")


@lru_cache(maxsize=256)
def lanes(lanes: Lanes, wide_indices: bool) -> bytes:
    """Pack ``Lanes`` that are not empty."""
    along = lanes.along
    outer, inner = ([(*dim, 0) for dim in dims] for dims in (lanes.outer, lanes.inner))
    positions = layout(*outer, (*along._replace(cell_stride=0), 1), *inner)
    return pack("6q", along.length, lanes.cells, *along[1:], wide_indices) + positions


@lru_cache(maxsize=256)
def volume(
    planes: int, lengths: tuple[int, ...], channels: int, per_task: int, shared: bool
) -> tuple[int, bytes]:
    """Return the number of tasks in a ``Volume``, and the packed struct."""
    plane_size = math.prod(lengths) * channels
    tasks = -(-planes // per_task) * plane_size
    table_stride = 0 if shared else 2 * sum(lengths)
    divisors = map(divisor, (plane_size, *(1, *lengths)[-3:], channels))
    return tasks, pack("5q", planes, per_task, tasks, len(lengths), table_stride) + b"".join(
        divisors
    )
