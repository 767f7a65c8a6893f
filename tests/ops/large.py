"""Calls large enough to be threaded and tiled, and whole-array NumPy oracles for them.

python -m tests.ops.large prints a digest of each result that must be the same bits everywhere.
"""

import functools
import itertools
import json
import zlib

import ml_dtypes
import numpy as np

import opslab
from opslab.conformance.case import COMPLEXES, FLOATS, INTEGERS
from tests.ops.helpers import normal, threads

F16, BF16, F32, F64 = np.float16, ml_dtypes.bfloat16, np.float32, np.float64
noise = functools.lru_cache(4)(normal)  # the calls on one shape come together, and only read it
REDUCTIONS = ("assign", "add", "mul", "mean", "amin", "amax")

# name: (shape, dtype, pooled axes, how the regions are drawn)
POOLS = {
    "many small planes": ((61, 53, 10, 10), F32, (2, 3), {"output_size": 7}),
    "tiny planes": ((30011, 3, 3), F64, (1, 2), {"output_size": 2, "kernel_size": 2}),
    "kernel 2": ((3, 11, 97, 101), F32, (2, 3), {"output_ratio": 0.7, "kernel_size": 2}),
    "kernel 3": ((7, 200, 199), F64, (1, 2), {"output_ratio": 0.45, "kernel_size": 3}),
    "one huge plane": ((601, 701), F32, (0, 1), {"output_ratio": 0.71, "overlapping": True}),
    "long rows": ((5, 70001), F32, (0, 1), {"output_size": (3, 49999)}),
    "long columns": ((70001, 5), F16, (0, 1), {"output_size": (49999, 3)}),
    "a photograph": ((333, 401, 3), np.uint8, (0, 1), {"output_ratio": 0.7, "sequence": "random"}),
    "channels last": ((4, 31, 33, 67), F32, (1, 2), {"output_size": 21, "kernel_size": 2}),
    "very many channels": ((7, 8, 5003), BF16, (0, 1), {"output_size": 5}),
    "per plane": ((17, 19, 30, 31), F32, (2, 3), {"output_size": 20, "planes": (17, 19)}),
    "wide windows": ((3, 300, 401), F32, (1, 2), {"output_size": (43, 9)}),
    "wide kernel": ((4, 257, 263), np.int32, (1, 2), {"output_size": 50, "kernel_size": (5, 19)}),
    "volumes": ((7, 5, 20, 21, 22), F32, (2, 3, 4), {"output_size": 13, "kernel_size": 2}),
    "one volume": ((67, 68, 69), F64, (0, 1, 2), {"output_ratio": 0.6}),
    "volumes, per plane": ((97, 13, 14, 15), BF16, (1, 2, 3), {"output_size": 9, "planes": (97,)}),
    "volume, channels last": ((30, 31, 32, 9), F16, (0, 1, 2), {"output_size": 20}),
}

# name: (arr's shape, indices' shape, values' shape, axis, dtype)
SCATTERS = {
    "last axis": ((1201, 211), (1201, 233), (1201, 233), 1, F32),
    "first axis": ((211, 1201), (233, 1201), (233, 1201), 0, F32),
    "middle axis": ((37, 53, 131), (37, 59, 131), (37, 59, 131), 1, F64),
    "a few long lanes": ((40009, 3), (90001, 3), (90001, 3), 0, F32),
    "1-D, heavy collisions": ((1009,), (270001,), (270001,), 0, F64),
    "1-D, sparse": ((300007,), (200003,), (200003,), 0, F32),
    "whole rows": ((1009, 67), (4001, 1), (4001, 67), 0, F32),
    "whole wide rows": ((13, 9001), (31, 1), (31, 9001), 0, F16),
    "whole columns": ((1201, 211), (1, 233), (1201, 233), 1, BF16),
    "index and values stretch apart": (
        (11, 13, 17, 19, 5),
        (11, 1, 23, 1, 5),
        (13, 23, 19, 1),
        2,
        F32,
    ),
    "one value a lane": ((701, 401), (701, 397), (701, 1), 1, F64),
    "bytes": ((67, 2003), (131, 2003), (131, 2003), 0, np.uint8),
    "integers": ((1201, 101), (1201, 233), (1201, 233), 1, np.int32),
    "complex": ((101, 1201), (211, 1201), (211, 1201), 0, np.complex64),
}


def rrelu_input(dtype):
    return normal((3, 100_003), dtype)


def random_shape(rng, rank, size):
    """About `size` elements, shared out very unevenly among the axes."""
    return [max(1, round(size**share)) for share in rng.dirichlet(np.full(rank, 0.8))]


def random_pool(seed):
    """An entry like those of POOLS."""
    rng = np.random.default_rng(seed)
    rank, before, after = rng.integers(2, 4), rng.integers(2), rng.choice([0, 0, 1])
    shape = random_shape(rng, before + rank + after, rng.choice([5_000, 200_000]))
    size = shape[before : before + rank]
    kernel = [min(n, k) for n, k in zip(size, rng.choice([1, 2, 2, 3, 5], rank), strict=True)]
    ratio = rng.choice([0.15, 0.35, 0.5, 0.7, 1])
    counts = [max(1, int((n - k + 1) * ratio)) for n, k in zip(size, kernel, strict=True)]
    scheme = rng.choice([{}, {"kernel_size": kernel}, {"overlapping": True, "sequence": "random"}])
    planes = shape[:before] + shape[before + rank :] if rng.random() < 0.25 else ()
    dtype = rng.choice([F32, F32, F32, F64, F16, BF16, np.uint8, np.int16])
    axes = tuple(range(before, before + rank))
    return tuple(shape), dtype, axes, {"output_size": counts, "planes": planes, **scheme}


def random_scatter(seed):
    """An entry like those of SCATTERS."""
    rng = np.random.default_rng(seed)
    positions = random_shape(rng, rng.integers(1, 5), rng.choice([5_000, 200_000]))
    axis = int(rng.integers(len(positions)))
    arr, indices = list(positions), [n if rng.random() < 0.7 else 1 for n in positions]
    arr[axis] = int(np.ceil(positions[axis] * rng.choice([0.02, 0.5, 1, 2])))
    indices[axis] = positions[axis]
    values = [n if rng.random() < 0.9 else 1 for n in positions]
    dtype = rng.choice([F32, F32, F32, F64, F64, F16, np.uint8, np.int32])
    return tuple(arr), tuple(indices), tuple(values), axis, dtype


def pool_input(shape, dtype, axes, scheme):
    """Data with many ties, and a few NaNs and infinities; the axes; and the regions."""
    x = normal(shape, dtype)
    if dtype in FLOATS:
        x = (np.round(4 * x) / 4).astype(dtype)
        spots = np.random.default_rng(1).integers(x.size // 2, size=90)
        x.flat[spots] = [np.nan, -np.inf, np.inf]
    return x, axes, opslab.pooling_regions([shape[axis] for axis in axes], rng=0, **scheme)


def scatter_input(arr_shape, index_shape, values_shape, axis, dtype, reduce="add"):
    arr, values = noise(arr_shape, dtype), noise(values_shape, dtype, seed=1)
    if dtype not in INTEGERS and reduce == "mul":  # near 1, so that long products stay in range
        arr, values = ((1 + x / 16).astype(dtype) for x in (arr, values))
    elif dtype in FLOATS and reduce in ("amin", "amax"):  # ties, but none between -0 and +0
        arr, values = ((np.round(2 * x) + 0.5).astype(dtype) for x in (arr, values))
    length = arr_shape[axis]
    indices = np.random.default_rng(2).integers(-length, length, index_shape)
    return arr, indices.astype(np.int32 if axis else np.int64), values, axis


def scatter_modes():
    for name, reduce in itertools.product(SCATTERS, REDUCTIONS):
        if SCATTERS[name][-1] not in COMPLEXES or reduce not in ("amin", "amax"):
            yield name, reduce


def grad_like(y):
    return (np.arange(y.size).reshape(y.shape) % 7 + 1).astype(y.dtype)


def window_elements(planes, regions):
    """For each place within a window: every window's element there, and whether it has one.

    Elements are flat offsets within the plane, in arrays of shape (planes, *output_size).
    """
    rank = len(regions.input_size)

    def spread(edges):
        for axis, e in enumerate(edges):
            e = np.broadcast_to(e.reshape(-1, e.shape[-1]), (planes, e.shape[-1]))
            yield e.reshape(planes, *[-1 if a == axis else 1 for a in range(rank)])

    bounds = list(zip(spread(regions.starts), spread(regions.stops), strict=True))
    for place in np.ndindex(*[(stop - start).max() for start, stop in bounds]):
        offset, inside = 0, True
        for (start, stop), step, n in zip(bounds, place, regions.input_size, strict=True):
            offset = offset * n + np.minimum(start + step, stop - 1)
            inside = inside & (start + step < stop)
        yield offset.reshape(planes, -1), inside.reshape(planes, -1)


def pooled(x, axes, regions, g):
    """In float64: the maximum, its mask and its gradient, then the mean and its gradient."""
    last = range(-len(axes), 0)
    x, g = (np.moveaxis(a, axes, last).astype(F64) for a in (x, g))
    flat = x.reshape(-1, np.prod(regions.input_size))
    offsets, inside = map(np.stack, zip(*window_elements(len(flat), regions), strict=True))
    plane = np.arange(len(flat))[:, None]
    elements, count = flat[plane, offsets], inside.sum(axis=0)
    # A place outside a window repeats an earlier element, so it is never the first maximum.
    mask = np.take_along_axis(offsets, elements.argmax(axis=0)[None], 0)[0]
    with np.errstate(invalid="ignore"):
        mean = elements.sum(axis=0, where=inside) / count

    def collected(at, shares):
        return np.bincount((plane * flat.shape[1] + at).ravel(), shares.ravel(), x.size)

    d_max = collected(mask, g)
    d_mean = collected(offsets, inside * (g.reshape(count.shape) / count))
    results = (flat[plane, mask], g), (mask, g), (d_max, x), (mean, g), (d_mean, x)
    return [np.moveaxis(r.reshape(like.shape), last, axes) for r, like in results]


def cells_of(arr, indices, axis):
    """The flat position of the cell that each position names."""
    return np.take_along_axis(np.arange(arr.size).reshape(arr.shape), indices, axis)


def scattered(arr, indices, values, axis, reduce, include_self, g):
    """The result and both gradients, from one list of members in C order."""
    sent_to = cells_of(arr, indices, axis)
    own = np.arange(arr.size) if include_self else np.setdiff1d(np.arange(arr.size), sent_to)
    cells = np.concatenate([own, sent_to.ravel()])
    members = np.concatenate([arr.ravel()[own], np.broadcast_to(values, sent_to.shape).ravel()])
    wide = np.int64 if arr.dtype in INTEGERS else np.promote_types(arr.dtype, F32)
    exact = np.promote_types(wide, F64)
    summed = reduce in ("add", "mean") and arr.dtype not in INTEGERS
    members, count = members.astype(exact if summed else wide), np.bincount(cells)

    last = np.zeros(arr.size, int)
    np.maximum.at(last, cells, np.arange(cells.size))
    result = members[last]
    if reduce in ("add", "mul", "mean"):
        result[:] = reduce == "mul"
    if reduce != "assign":
        ufunc = {"mul": np.multiply, "amin": np.minimum, "amax": np.maximum}.get(reduce, np.add)
        ufunc.at(result, cells, members)  # unbuffered, so one member after another
    if reduce == "mean":
        result = result // count if arr.dtype in INTEGERS else result / count
    if arr.dtype in INTEGERS:
        return result.astype(arr.dtype).reshape(arr.shape), None, None

    if reduce == "mul":
        products = np.ones(arr.size, exact)
        np.multiply.at(products, cells, members.astype(exact))
        share = np.conj(products[cells] / members)  # no member here is near 0
    elif reduce == "assign":
        share = last[cells] == np.arange(cells.size)
    elif reduce in ("amin", "amax"):
        wins = members == result[cells]
        share = wins / np.bincount(cells, wins)[cells]
    else:
        share = 1 / count[cells] if reduce == "mean" else 1
    shares = g.ravel().astype(exact)[cells] * share
    d_arr = np.zeros(arr.size, exact)
    d_arr[own] = shares[: own.size]
    stretched = [axis for axis, n in enumerate(np.array(values, ndmin=arr.ndim).shape) if n == 1]
    d_values = shares[own.size :].reshape(sent_to.shape).sum(tuple(stretched))
    results = (result.astype(wide), arr), (d_arr, arr), (d_values, values)
    return [r.astype(arr.dtype).reshape(like.shape) for r, like in results]


def reproducible_calls():
    for dtype, sample in itertools.product(FLOATS, ("slope", "divisor")):
        options = {"sample": sample, "rng": 0, "offset": 2**34 - 12345}
        yield f"rrelu {dtype.__name__} {sample}", opslab.rrelu, [rrelu_input(dtype)], options
    for name in POOLS:
        x, axes, regions = pool_input(*POOLS[name])
        op = getattr(opslab, f"fractional_max_pool{len(axes)}d")
        yield f"max pool: {name}", op, [x], {"regions": regions, "axes": axes}
    for name, reduce in scatter_modes():
        yield (
            f"{reduce}: {name}",
            opslab.put_along_axis,
            [*scatter_input(*SCATTERS[name], reduce), reduce],
            {},
        )
    for name in SCATTERS:
        arr, indices, _, axis = scatter_input(*SCATTERS[name])
        yield f"take: {name}", opslab.take_along_axis, [arr, indices, axis], {}


def digests(thread_counts):
    """For each call, a digest of its result and gradients at each number of threads."""
    table = {}
    for name, op, args, options in reproducible_calls():
        for count in thread_counts:
            with threads(count):
                y, pullback = opslab.vjp(op, *args, **options)
                g = noise(y.shape, y.dtype.type, seed=3)
                arrays = [a for a in (y, *pullback(g)) if a is not None]
                if "regions" in options:  # with no mask to keep, another kernel runs
                    arrays.append(op(*args, **options))
            digest = "-".join(str(zlib.crc32(a.tobytes())) for a in arrays)
            table.setdefault(name, []).append(digest)
    return table


if __name__ == "__main__":
    print(json.dumps(digests([2])))
