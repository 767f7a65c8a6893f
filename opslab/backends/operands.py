"""Bring arrays into the plain layout that kernels take, and results back to the caller."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opslab.backends.protocol import Array, Backend, Shape


def contiguous(backend: Backend, x: Array, dtype: np.dtype, shape: Shape | None = None) -> Array:
    """Return ``x`` as a contiguous array of this dtype and shape: a copy, unless it is one."""
    if x.dtype == dtype and (shape is None or x.shape == shape) and backend.is_contiguous(x):
        return x
    copy = backend.empty(x.shape if shape is None else shape, dtype)
    backend.copy(copy, x)
    return copy


def inverse(order: Sequence[int]) -> Shape:
    """Return the transposition that undoes ``order``."""
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    """Tell whether ``shape`` stretches to ``target`` by NumPy's rule."""
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(have in (1, want) for have, want in pairs)


def unstretched(x: Array, keep: int | None = None) -> Array:
    """Undo a broadcast, except along axis ``keep``, so that no copy makes it real."""
    if 0 not in x.strides or not x.size:
        return x
    cuts = [slice(None if step or at == keep else 1) for at, step in enumerate(x.strides)]
    return x[tuple(cuts)]


def destination(
    backend: Backend,
    out: Any,
    shape: Shape,
    dtype: np.dtype,
    in_place: Sequence[Array | None] = (),
    apart: Sequence[Array] = (),
) -> tuple[Array, Array | None]:
    """Check ``out``. Return the array for the kernel to fill, and the one to copy that to, if any.

    The kernel fills ``out`` itself if that is safe: it may be one of ``in_place`` exactly, but
    must not otherwise overlap them, or any of ``apart``.
    """
    if out is None:
        return backend.empty(shape, dtype), None
    target = backend.as_output(out)
    if target.shape != shape:
        raise ValueError(f"out has shape {target.shape}; it must have the result's, {shape}")
    if target.dtype != dtype:
        raise TypeError(f"out has dtype {target.dtype}; it must have the result's, {dtype}")
    others = [x for x in in_place if x is not None and not is_same(backend, target, x)]
    if backend.is_contiguous(target) and not any(
        backend.overlaps(target, x) for x in (*others, *apart)
    ):
        return target, None
    return backend.empty(shape, dtype), target


def is_same(backend: Backend, a: Array, b: Array) -> bool:
    """Tell whether two arrays are the same elements in the same order."""
    if a is b:
        return True
    return (a.shape, a.strides, a.dtype) == (b.shape, b.strides, b.dtype) and backend.same_start(
        a, b
    )


def deliver(backend: Backend, filled: Array, target: Array | None, out: Any) -> Any:
    """Hand over what a kernel has filled, given what `destination` returned."""
    if target is not None:
        backend.copy(target, filled)
    return backend.export(filled) if out is None else out


def elementwise(
    backend: Backend,
    kernel: Callable[..., None],
    dtype: np.dtype,
    inputs: Sequence[Array | None],
    out: Any = None,
    any_order: bool = True,
) -> Any:
    """Run ``kernel(result, *inputs)``, with every input in ``dtype`` and the first one's shape.

    With ``any_order``, a transposed input is visited as it lies in memory, with no copy.
    """
    first: Array = inputs[0]
    shape, plain = first.shape, backend.is_contiguous
    if out is None:
        for x in inputs:
            if x is not None and not (x.dtype == dtype and x.shape == shape and plain(x)):
                break
        else:  # the usual call, which has nothing to convert
            result = backend.empty(shape, dtype)
            kernel(result, *inputs)
            return backend.export(result)

    order = backend.memory_order(first) if any_order and out is None else None
    if order and all(x is None or x.shape == shape for x in inputs):
        turned = [None if x is None else x.transpose(order) for x in inputs]
        result = backend.asarray(elementwise(backend, kernel, dtype, turned), "the result")
        return backend.export(result.transpose(inverse(order)))

    result, target = destination(backend, out, shape, dtype, inputs)
    vacant = out is None  # a new result can hold one converted input, which saves a temporary
    operands = []
    for x in inputs:
        if x is None or (x.dtype == dtype and x.shape == shape and plain(x)):
            operands.append(x)
        else:
            copy = result if vacant else backend.empty(shape, dtype)
            vacant = False
            backend.copy(copy, x)
            operands.append(copy)
    kernel(result, *operands)
    return deliver(backend, result, target, out)
