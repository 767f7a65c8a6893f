"""Choose a kernel of ``cython_src/scatter`` for each call: a fast path, or else the plain one."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from opslab._dtypes import COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, INT32, INT64, INTEGERS
from opslab.backends.cpu.arrays import clear, copy
from opslab.backends.cpu.compiled import BY_SIZE, PLAIN, load
from opslab.backends.cpu.memory import empty
from opslab.backends.cpu.threads import threads_for
from opslab.backends.lanes import REDUCTIONS, Dim, Lanes, identity, lanes_of

_plain, _plain_backward = load("scatter/plain"), load("scatter/plain_backward")
_loops, _neighbouring = load("scatter/loops"), load("scatter/neighbouring_lanes")
_rows, _bands = load("scatter/whole_rows"), load("scatter/sorted_into_bands")
_crowded = load("scatter/crowded_lanes")

_MOST = 2**31 - 2  # cells, or positions: the fast paths count in 32 bits
_WHOLE_ROW = 16  # columns; narrower rows do not repay a sort
_MANY = 2**14  # positions; nor do fewer
_FAR = 2**23  # bytes of totals; above this, to wait for one costs more than to sort
_SPARSE = 64  # cells that cost as much to copy as one position does to sort
_ONE = Dim(1, 0, 0, 0)


def put(
    out: np.ndarray,
    arr: np.ndarray | None,
    indices: np.ndarray,
    values: np.ndarray,
    lanes: Lanes,
    reduce: str,
    include_self: bool,
    deterministic: bool,
) -> bool:
    if arr is None and not _fills_every_cell(lanes, out.size):
        arr = clear(out)
    if arr is not None and not (lanes.positions and lanes.cells):
        copy(out, arr)
        return not lanes.positions
    kernel = _put_kernel(lanes, out.size, out.dtype, reduce, include_self, deterministic)
    return kernel(out, arr, indices, values, lanes, threads_for(out.size + lanes.positions))


def put_backward(
    grad_arr: np.ndarray,
    grad_values: np.ndarray,
    grad: np.ndarray,
    arr: np.ndarray | None,
    indices: np.ndarray,
    values: np.ndarray | None,
    lanes: Lanes,
    reduce: str,
    include_self: bool,
    deterministic: bool,
) -> bool:
    if not (lanes.positions and lanes.cells):
        copy(grad_arr, grad)
        return not lanes.positions
    threads = threads_for(grad.size + lanes.positions)
    if _has_fast_paths(lanes, grad.size):
        kernel = _in_bands(lanes, grad.size, 3 * grad.itemsize) or _neighbouring.put
        work = _work(grad.dtype, reduce, include_self)
        return kernel(work, grad_arr, arr, indices, values, lanes, threads, grad, grad_values)
    if arr is None or values is None:  # any will do, since the gradient does not depend on them
        arr, values = grad, grad_values
    settings = REDUCTIONS.index(reduce), include_self, identity(reduce, grad.dtype).item()
    working = _for_each_thread(lanes, threads, grad.dtype, grad.dtype, INT64)
    blocks = _blocks(lanes, grad.dtype, [grad_arr, grad, arr], indices, [values, grad_values])
    return all(_plain_backward.put_backward(*block, *settings, *working) for block in blocks)


def take(out: np.ndarray, arr: np.ndarray, indices: np.ndarray, lanes: Lanes) -> bool:
    if not (lanes.positions and lanes.cells):
        return not lanes.positions
    item, threads = BY_SIZE[out.itemsize], threads_for(out.size)
    if _has_fast_paths(lanes, arr.size):
        return _neighbouring.take(_work(item, "assign", True), out, arr, indices, lanes, threads)
    blocks = _blocks(lanes, item, [arr], indices, [out])
    return all(_plain.take(taken, cells, at, threads) for cells, at, taken in blocks)


@functools.cache
def _work(dtype: np.dtype, reduce: str, include_self: bool) -> bytes:
    """Return what a fast path takes first: the reduction, and its loops for this dtype."""
    how = REDUCTIONS.index(reduce)
    return _loops.work_for(identity(reduce, dtype).reshape(1), how, include_self)


@functools.lru_cache(maxsize=256)
def _put_kernel(
    lanes: Lanes, size: int, dtype: np.dtype, reduce: str, include_self: bool, in_order: bool
) -> Callable[..., bool]:
    """Choose the kernel for a put into ``size`` cells."""
    if reduce == "assign":  # it only moves bytes, and never sees the old value
        dtype, include_self = BY_SIZE[dtype.itemsize], True
    elif reduce in ("add", "mul") and dtype in INTEGERS:  # they wrap, so the sign changes no bit
        dtype = BY_SIZE[dtype.itemsize]
    settings, fast = (dtype, reduce, include_self), _has_fast_paths(lanes, size)
    widened = reduce == "mean" or (reduce == "add" and dtype in (FLOAT32, COMPLEX64))
    pieces = _piece_count(lanes, size)
    sum_in_pieces = pieces > 1 and widened and dtype == FLOAT32 and not in_order
    if fast and dtype.kind == "f" and _has_plain_rows(lanes, size):
        return functools.partial(_put_rows, reduce, include_self, identity(reduce, dtype).item())
    # An assignment never waits for its cell.
    cell_bytes = 0 if reduce == "assign" else dtype.itemsize * (2 if widened else 1)
    if fast and not sum_in_pieces and (kernel := _in_bands(lanes, size, cell_bytes)):
        return functools.partial(kernel, _work(*settings))
    in_place = fast and include_self and not widened  # no cell needs a total beside it
    if not in_place and _is_sparse(lanes) and size > 2**16:
        return functools.partial(_put_sparsely, *settings)
    if not fast:
        if sum_in_pieces:
            return functools.partial(_sum_plainly_in_pieces, pieces, reduce, include_self)
        return functools.partial(_put_plainly, *settings)
    if sum_in_pieces:
        return functools.partial(
            _crowded.put, pieces, _work(FLOAT64, "add", True), _work(*settings)
        )
    if pieces > 1 and (reduce in ("amin", "amax") or (reduce == "add" and dtype in INTEGERS)):
        return functools.partial(_crowded.put, pieces, _work(dtype, reduce, True), _work(*settings))
    return functools.partial(_neighbouring.put, _work(*settings))


def _has_fast_paths(lanes: Lanes, size: int) -> bool:
    return not PLAIN and max(size, lanes.positions) <= _MOST


def _is_sparse(lanes: Lanes, width: int = 1) -> bool:
    return lanes.cells > _SPARSE * lanes.along.length * width


def _covers(lanes: Lanes, size: int) -> bool:
    """Tell whether the positions reach every lane, and not just a corner."""
    return lanes.positions * lanes.cells == size * lanes.along.length > 0


def _fills_every_cell(lanes: Lanes, size: int) -> bool:
    """Tell whether a put goes to a fast path that can write zeros as it goes."""
    return _has_fast_paths(lanes, size) and _covers(lanes, size) and not _is_sparse(lanes)


def _has_plain_rows(lanes: Lanes, size: int) -> bool:
    """Tell whether many wide rows, which are not broadcast, each have one index."""
    if len(lanes.outer) > 1 or len(lanes.inner) != 1 or not _covers(lanes, size):
        return False
    [[width, *strides]], [rows] = lanes.inner, lanes.outer or [_ONE]
    return (
        strides == [1, 0, 1]
        and min(width, size // width) >= _WHOLE_ROW
        and lanes.positions >= _MANY
        and lanes.along.value_stride == width
        and (rows.length == 1 or rows.value_stride > 0)
        and not _is_sparse(lanes)
    )


@functools.lru_cache(maxsize=256)
def _in_bands(lanes: Lanes, size: int, cell_bytes: int) -> Callable[..., bool] | None:
    """Return the kernel that sorts the positions first, if that pays."""
    *inner, last = lanes.inner or (_ONE,)
    width = last.length if last[1:] == (1, 0, 1) else 1  # of a whole row
    wide = min(width, size // width) >= _WHOLE_ROW and lanes.positions >= _MANY
    strip = lanes.cells * min(last.length, _WHOLE_ROW)  # the fewest cells that a tile can have
    far = strip * cell_bytes > _FAR and 4 * lanes.along.length > lanes.cells
    if not (wide or far) or not _covers(lanes, size) or _is_sparse(lanes, width):
        return None

    def in_rows(*dims: Dim) -> tuple[Dim, ...]:
        return tuple(dim._replace(cell_stride=dim.cell_stride // width) for dim in dims)

    rows = Lanes(
        in_rows(*lanes.outer),
        in_rows(lanes.along)[0],
        in_rows(*inner) if width > 1 else lanes.inner,
        lanes.cells,
        lanes.positions // width,
    )
    return functools.partial(_bands.put, width, rows)


def _piece_count(lanes: Lanes, size: int) -> int:
    """A power of two up to 16. It must not depend on the threads, or the bits would too."""
    count = lanes.positions // lanes.along.length
    whole = _covers(lanes, size) and len(lanes.outer) <= 1 and len(lanes.inner) <= 1
    if not whole or count >= _WHOLE_ROW or lanes.positions < 2**16:
        return 1
    crowding = lanes.along.length // lanes.cells
    return min(2 ** (max(crowding.bit_length() - 1, 0) // 2), 16)


def _blocks(
    lanes: Lanes,
    dtype: np.dtype,
    cells: Sequence[np.ndarray],
    indices: np.ndarray,
    values: Sequence[np.ndarray],
) -> Iterator[list[np.ndarray]]:
    """View the arrays with the three axes of the plain kernels, once for each place on any more."""
    *others, rows = sorted([_ONE, *lanes.outer, *lanes.inner[:-1]])
    dims = [*others, rows, lanes.along, lanes.inner[-1] if lanes.inner else _ONE]
    shape, cell_strides, index_strides, value_strides = zip(*dims, strict=True)

    def view(x: np.ndarray, dtype: np.dtype, length: int, strides: Sequence[int]) -> np.ndarray:
        steps = [stride * x.itemsize for stride in strides]
        return np.ndarray((*shape[:-2], length, shape[-1]), dtype, x, 0, steps)

    views = [view(x, dtype, lanes.cells, cell_strides) for x in cells]
    views += [view(indices, indices.dtype, shape[-2], index_strides)]
    views += [view(x, dtype, shape[-2], value_strides) for x in values]
    for place in np.ndindex(shape[:-3]):
        yield [x[place] for x in views]


def _for_each_thread(lanes: Lanes, threads: int, *dtypes: np.dtype) -> list[np.ndarray]:
    """Allocate a plain kernel's working memory."""
    shape = min(threads, lanes.positions // lanes.along.length), lanes.cells
    return [empty(shape, dtype) for dtype in dtypes]


def _put_plainly(dtype: np.dtype, reduce: str, include_self: bool, *operands: Any) -> bool:
    out, arr, indices, values, lanes, threads = operands
    how, working = REDUCTIONS.index(reduce), _for_each_thread(lanes, threads, COMPLEX128, INT64)
    blocks = _blocks(lanes, dtype, [out, arr], indices, [values])
    return all(_plain.put(*block, how, include_self, *working) for block in blocks)


def _sum_plainly_in_pieces(pieces: int, reduce: str, include_self: bool, *operands: Any) -> bool:
    """Group a sum's terms as crowded_lanes.pyx does, so that no bit depends on the path."""
    out, arr, indices, values, lanes, threads = operands
    [[cells, old, at, sent]] = _blocks(lanes, FLOAT32, [out, arr], indices, [values])
    working, length = _for_each_thread(lanes, threads, COMPLEX128, INT64), -(-at.shape[1] // pieces)
    totals = np.full((pieces, *old.shape), identity("add", FLOAT64))
    counts = np.full(old.shape, float(include_self))
    if include_self:
        totals[0] = old

    def add(total: np.ndarray, at: np.ndarray, terms: np.ndarray) -> bool:
        return _plain.put(total, total, at, terms, REDUCTIONS.index("add"), True, *working)

    if not add(counts, at, np.broadcast_to(1.0, at.shape)):
        return False
    for piece, total in enumerate(totals):
        own = np.s_[:, piece * length : (piece + 1) * length]
        add(total, at[own], sent[own].astype(FLOAT64))
    with np.errstate(all="ignore"):
        total = functools.reduce(np.add, totals)
        cells[...] = np.where(counts, total / counts if reduce == "mean" else total, old)
    return True


def _put_rows(reduce: str, include_self: bool, neutral: float, *operands: Any) -> bool:
    out, arr, indices, values, lanes, threads = operands
    width, length = lanes.inner[0].length, lanes.along.length
    members, cells = lanes.positions // width, out.size // width
    order, named = empty((2, members), INT32)
    starts = empty((cells + 1,), INT32)
    indices = np.broadcast_to(indices.reshape(-1, length), (members // length, length))
    if not _rows.sort(order, starts, named, indices):
        return False
    rows = [x if x is None else x.reshape(-1, width) for x in (out, arr, values)]
    totals = empty((min(threads, cells), width + 16), FLOAT64)  # no cache line is shared
    _rows.put(*rows, order, starts, REDUCTIONS.index(reduce), include_self, neutral, totals)
    return True


def _put_sparsely(dtype: np.dtype, reduce: str, include_self: bool, *operands: Any) -> bool:
    """Take out the few cells that get anything, so that only they need a total."""
    out, arr, indices, values, lanes, _ = operands
    if not -lanes.cells <= int(indices.min()) <= int(indices.max()) < lanes.cells:
        return False
    if arr is not out:
        copy(out, arr)
    for cells, at, sent in _blocks(lanes, dtype, [out], indices, [values]):
        i, j = np.arange(at.shape[0])[:, None, None], np.arange(at.shape[2])
        places = np.ravel_multi_index((i, at, j), cells.shape, "wrap")
        touched, slots = np.unique(places.ravel(), return_inverse=True)
        few = cells.flat[touched]
        lane = lanes_of(slots.shape, 0, few.shape, slots.shape, slots.shape)
        put(few, few, slots, sent.ravel(), lane, reduce, include_self, True)
        cells.flat[touched] = few
    return True
