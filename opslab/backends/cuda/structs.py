"""The structs of cuda_src/, packed as kernel arguments."""

import math
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from struct import pack

from opslab.backends.lanes import Lanes

MAX_AXES, MAX_ARRAYS = 32, 4  # as in layout.cuh
_LAYOUT = 16 + MAX_AXES * (24 + 8 * MAX_ARRAYS)
SIZES = {"Divisor": 24, "Layout": _LAYOUT, "Lanes": 48 + _LAYOUT, "Volume": 192, "Scalar": 16}
_SHORT = 2**30  # offsets below this fit an int32, even when doubled or with a grid's width added

Axis = tuple[int, ...]  # a length, then the stride of each array
Macros = tuple[str, ...]  # such as "RANK=2": what the compiler of a large call may take for granted


def index_macros(*extents: int) -> Macros:
    """Choose the type of a kernel's offsets, none of which goes beyond these."""
    return ("INDEX=int32",) if max(extents) < _SHORT else ()


@lru_cache(maxsize=1024)
def divisor(value: int) -> bytes:
    """Pack a ``Divisor``, with which a kernel divides by multiplying and shifting."""
    shift = (value - 1).bit_length()
    long, short = (2**bits * (2**shift - value) // value + 1 for bits in (64, 32))
    return pack("qQII", value, long, short % 2**32, shift)  # short suits an int32 value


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
def layout(*axes: Axis, beyond: int = 0) -> tuple[bytes, Macros]:
    """Pack a ``Layout`` that is not empty. The kernel may add up to `beyond` to its offsets."""
    kept = merged(axes)
    if len(kept) > MAX_AXES:
        raise ValueError(f"on a GPU, at most {MAX_AXES} axes may be strided, not {len(kept)}")
    size = math.prod(axis[0] for axis in kept)
    packed, extent = pack("2q", size, len(kept)), beyond
    for length, *strides in kept:
        packed += divisor(length) + pack(f"{len(strides)}q", *strides).ljust(8 * MAX_ARRAYS, b"\0")
        extent += (length - 1) * max(map(abs, strides))
    return packed.ljust(_LAYOUT, b"\0"), (*index_macros(size, extent), f"AXES={len(kept)}")


@lru_cache(maxsize=256)
def lanes(lanes: Lanes, wide_indices: bool) -> tuple[bytes, Macros]:
    """Pack ``Lanes`` that are not empty."""
    along = lanes.along
    outer, inner = ([(*dim, 0) for dim in dims] for dims in (lanes.outer, lanes.inner))
    axes = *outer, (*along._replace(cell_stride=0), 1), *inner
    positions, macros = layout(*axes, beyond=lanes.cells * along.cell_stride)
    return pack("6q", along.length, lanes.cells, *along[1:], wide_indices) + positions, macros


@lru_cache(maxsize=256)
def cells(lanes: Lanes) -> tuple[bytes, Macros]:
    """Pack a ``Layout`` that gives each cell of these lanes, and its lane's first value."""
    along = lanes.along
    outer, inner = (
        [(dim.length, dim.cell_stride, dim.value_stride) for dim in dims]
        for dims in (lanes.outer, lanes.inner)
    )
    axes = *outer, (lanes.cells, along.cell_stride, 0), *inner
    return layout(*axes, beyond=along.length * along.value_stride)


def volume(
    planes: int, lengths: tuple[int, ...], channels: int, per_task: int, shared: bool
) -> tuple[int, bytes]:
    """Return the number of tasks in a ``Volume``, and the packed struct."""
    plane_size, rank = math.prod(lengths) * channels, len(lengths)
    tasks = -(-planes // per_task) * plane_size
    *first_columns, width = (0, 0, *accumulate(lengths, initial=0))[-4:]
    sizes = planes, per_task, tasks, rank, 0 if shared else 2 * width, width, *first_columns
    divisors = map(divisor, (plane_size, *(1, 1, *lengths)[-3:], channels))
    return tasks, pack("9q", *sizes) + b"".join(divisors)
