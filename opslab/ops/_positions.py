"""The shape and index rules that `put_along_axis` and `take_along_axis` share.

The *positions* are the indices, stretched to the shape in which they are used.
"""

from __future__ import annotations

from typing import NoReturn

import numpy as np

from opslab._dtypes import INT32, INT64, INTEGERS, UINT64, checked, native
from opslab.backends.operands import broadcasts_to, contiguous, unstretched
from opslab.backends.protocol import Array, Backend, Shape


def positions_of(arr: Shape, indices: Shape, axis: int, broadcast: bool) -> Shape:
    """Return the shape of the positions of a put that has been checked."""
    return (*arr[:axis], indices[axis], *arr[axis + 1 :]) if broadcast else indices


def put_positions(arr: Shape, indices: Shape, values: Shape, axis: int, broadcast: bool) -> Shape:
    """Return the shape of the positions of a put, given the shapes of its arguments."""
    if broadcast:
        _check_rank(arr, indices)
        positions = positions_of(arr, indices, axis, broadcast)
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


def shared_order(backend: Backend, arr: Array, indices: Array) -> Shape | None:
    """Lanes can be visited in any order, so follow the memory of the larger array."""
    return backend.memory_order(arr if arr.size > indices.size else indices)


def index_dtype(dtype: np.dtype, name: str = "indices") -> np.dtype:
    """Return int32 or int64, whichever the kernels should read indices of this dtype as."""
    dtype = checked(dtype, name, INTEGERS)
    return INT32 if dtype == INT32 or dtype.itemsize < 4 else INT64


def kernel_indices(backend: Backend, indices: Array, axis: int, dtype: np.dtype) -> Array:
    """Return ``indices`` as the kernels take them."""
    return contiguous(backend, unstretched(indices, keep=axis), dtype)


def check_indices(
    backend: Backend, arr: Array, indices: Array, axis: int, only_if_wrapping: bool = False
) -> None:
    """Raise IndexError for the first index, if any, that is out of range.

    The kernels notice such an index themselves, unless it is a uint64 that wraps to a valid int64.
    """
    if only_if_wrapping and native(indices.dtype) != UINT64:
        return
    indices, cells = unstretched(indices), arr.shape[axis]
    if found := backend.first_outside(indices, -cells, cells - 1):
        position = ", ".join(map(str, np.unravel_index(found[0], indices.shape)))
        raise IndexError(
            f"indices[{position}] is {found[1]}, but axis {axis} of arr has length {cells}; "
            f"an index must lie in [{-cells}, {cells})"
        )


def raise_bad_index(backend: Backend, arr: Array, indices: Array, axis: int) -> NoReturn:
    """Name the index that a kernel has refused."""
    check_indices(backend, arr, indices, axis)
    raise IndexError("indices changed during the call, and held an index that was out of range")
