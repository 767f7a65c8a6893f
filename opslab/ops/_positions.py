"""The shape and index rules that `put_along_axis` and `take_along_axis` share.

The *positions* are the indices, stretched to the shape in which they are used.
"""

from __future__ import annotations

import functools

import numpy as np

from opslab._dtypes import INT32, INT64, INTEGERS, UINT64, checked
from opslab.backends.protocol import Array, Backend, Shape
from opslab.ops._operands import broadcasts_to, contiguous


@functools.lru_cache(maxsize=256)
def put_positions(arr: Shape, indices: Shape, values: Shape, axis: int, broadcast: bool) -> Shape:
    """Return the shape of the positions of a put, given the shapes of its arguments."""
    if broadcast:
        _check_rank(arr, indices)
        positions = (*arr[:axis], indices[axis], *arr[axis + 1 :])
        if not broadcasts_to(indices, positions):
            raise ValueError(
                f"indices has shape {indices} and arr {arr}; off axis {axis}, each length of "
                "indices must be arr's or 1 (or no larger than arr's, with broadcast=False)"
            )
        if not broadcasts_to(values, positions):
            raise ValueError(
                f"values has shape {values}; it must broadcast to the indices' {positions}"
            )
        return positions
    _check_corner(arr, indices, axis)
    if values and (len(values) != len(indices) or any(map(int.__lt__, values, indices))):
        raise ValueError(
            f"values has shape {values}; with broadcast=False it must be a scalar, or have the "
            f"rank of indices and be nowhere smaller than its {indices}"
        )
    return indices


@functools.lru_cache(maxsize=256)
def take_positions(arr: Shape, indices: Shape, axis: int, broadcast: bool) -> Shape:
    """Return the shape of the positions of a take, which is the shape of its result."""
    if not broadcast:
        _check_corner(arr, indices, axis)
        return indices
    _check_rank(arr, indices)
    positions = tuple(
        arr[at] if at != axis and length == 1 else length for at, length in enumerate(indices)
    )
    if not broadcasts_to((*arr[:axis], 1, *arr[axis + 1 :]), positions):
        raise ValueError(
            f"indices has shape {indices} and arr {arr}; off axis {axis}, their lengths must be "
            "equal or 1 (or those of indices no larger, with broadcast=False)"
        )
    return positions


def _check_rank(arr: Shape, indices: Shape) -> None:
    if len(indices) != len(arr):
        raise ValueError(f"indices has shape {indices}; it must have as many axes as arr, {arr}")


def _check_corner(arr: Shape, indices: Shape, axis: int) -> None:
    _check_rank(arr, indices)
    if any(at != axis and length > arr[at] for at, length in enumerate(indices)):
        raise ValueError(
            f"indices has shape {indices}; with broadcast=False it must be no larger than arr, "
            f"{arr}, off axis {axis}"
        )


def covers(positions: Shape, arr: Shape, axis: int) -> bool:
    """Tell whether the positions reach every lane of ``arr``, and not just a corner."""
    return positions[:axis] == arr[:axis] and positions[axis + 1 :] == arr[axis + 1 :]


def unstretched(x: Array, keep: int | None = None) -> Array:
    """Undo a broadcast, except along axis ``keep``, so that no copy makes it real."""
    if 0 not in x.strides or not x.size:
        return x
    cuts = [slice(None if step or at == keep else 1) for at, step in enumerate(x.strides)]
    return x[tuple(cuts)]


def index_dtype(backend: Backend, indices: Array, axis: int, cells: int) -> np.dtype:
    """Return int32 or int64, whichever the kernels should read ``indices`` as."""
    dtype = checked(indices.dtype, "indices", INTEGERS)
    if dtype == UINT64:  # as int64, a huge index would turn into a valid negative one
        check_indices(backend, indices, axis, cells)
    return INT32 if dtype == INT32 or dtype.itemsize < 4 else INT64


def kernel_indices(backend: Backend, indices: Array, axis: int, dtype: np.dtype) -> Array:
    """Return ``indices`` as the kernels take them."""
    return contiguous(backend, unstretched(indices, keep=axis), dtype)


def check_indices(backend: Backend, indices: Array, axis: int, cells: int) -> None:
    """Raise IndexError for the first index, if any, that is outside ``[-cells, cells)``."""
    indices = unstretched(indices)
    if found := backend.first_outside(indices, -cells, cells - 1):
        position = ", ".join(map(str, np.unravel_index(found[0], indices.shape)))
        raise IndexError(
            f"indices[{position}] is {found[1]}, but axis {axis} of arr has length {cells}; "
            f"an index must lie in [{-cells}, {cells})"
        )
