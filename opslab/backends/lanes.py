"""What the back ends share of a scatter: its reductions, and its geometry in a few numbers.

A *lane* is a line of cells along the indexed axis. Each position of the indices stays within its
own lane, so lanes can be worked on independently.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from opslab._dtypes import INTEGERS

REDUCTIONS = ("assign", "add", "mul", "mean", "amin", "amax")  # kernels get a name's position


def identity(reduce: str, dtype: np.dtype) -> np.ndarray:
    """Return, as a 0-d array, the member that changes no result. Assigning has none, and gets 1."""
    if reduce in ("add", "mean"):
        return np.asarray(-np.zeros((), dtype))  # 0 + -0 would lose the sign
    if reduce in ("assign", "mul"):
        return np.ones((), dtype)
    limits = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype in INTEGERS else (-np.inf, np.inf)
    return np.array(limits[reduce == "amin"], dtype)


class Dim(NamedTuple):
    """An axis of the positions, with each array's stride in elements: 0 where it is broadcast."""

    length: int
    cell_stride: int
    index_stride: int
    value_stride: int


class Lanes(NamedTuple):
    """The axes of the positions, in C order. Off the indexed axis, neighbours are merged where
    every array allows it, and those of length 1 are dropped."""

    outer: tuple[Dim, ...]
    along: Dim  # its cell stride is multiplied by the index, not by the position
    inner: tuple[Dim, ...]
    cells: int  # in each lane: the indices lie in [-cells, cells)
    positions: int  # in all lanes together


@functools.lru_cache(maxsize=256)
def lanes_of(
    positions: tuple[int, ...],
    axis: int,
    cell_shape: tuple[int, ...],
    index_shape: tuple[int, ...],
    value_shape: tuple[int, ...],
) -> Lanes:
    """Describe three contiguous arrays, each stretched or cropped to the shape ``positions``."""
    dims = [
        Dim(length, *(_stride(shape, at) for shape in (cell_shape, index_shape, value_shape)))
        for at, length in enumerate(positions)
    ]
    along = dims[axis]._replace(cell_stride=math.prod(cell_shape[axis + 1 :]))
    outer, inner = _merged(dims[:axis]), _merged(dims[axis + 1 :])
    return Lanes(outer, along, inner, cell_shape[axis], math.prod(positions))


def _stride(shape: tuple[int, ...], axis: int) -> int:
    return 0 if shape[axis] == 1 else math.prod(shape[axis + 1 :])


def _merged(dims: list[Dim]) -> tuple[Dim, ...]:
    merged: list[Dim] = []
    for dim in dims:
        if merged and merged[-1][1:] == tuple(dim.length * stride for stride in dim[1:]):
            merged[-1] = dim._replace(length=merged[-1].length * dim.length)
        elif dim.length != 1:
            merged.append(dim)
    return tuple(merged)
