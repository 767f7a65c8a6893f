"""Which cases a run times."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from opslab.bench.cases import Case

REDUCTIONS = ("assign", "add", "mul", "mean", "amin", "amax")
STEPS = ("step", "penalty_step", "per_sample_step")
FEATURES = (32, 64, 56, 56)
IMAGES = (20, 64, 56, 56)
SIGNALS = (16, 32, 4000)
VOLUMES = (8, 16, 32, 32, 32)
BLOCK = (100, 150, 200)
MATRIX = (2000, 1000)
PLACES: list[dict[str, Any]] = [
    {"shape": BLOCK, "axis": 0},
    {"shape": BLOCK, "axis": 1},
    {"shape": BLOCK, "axis": 2},
    {"shape": (3_000_000,), "cells": 1000},
    {"shape": (24_000, 128), "cells": 8000, "index": "rows"},
]


def _both(*cases: Case) -> Iterator[Case]:
    for case in cases:
        yield case
        yield replace(case, backward=True)


def _sized(size: int) -> list[Case]:
    """One case of each family, with `size` elements."""
    side = 10 if size < 10_000 else 100
    return [
        Case("rrelu", (size,)),
        Case("max_pool", (1, size // side**2, side, side), kernel=2),
        Case("put", (size // 100, 100), axis=1),
        Case("exp", (size,), "complex64"),
    ]


def default() -> list[Case]:
    """Every operator, reduction, axis, dtype, layout and interface at least once."""
    first, middle, last, collisions, rows = PLACES
    rrelu, pool = Case("rrelu", FEATURES), Case("max_pool", IMAGES, kernel=2)
    return [
        *_both(rrelu, replace(rrelu, dtype="float64")),
        replace(rrelu, training=False),
        Case("rrelu", MATRIX, "bfloat16"),
        Case("rrelu", MATRIX, layout="fortran"),
        replace(rrelu, interface="layer"),
        replace(rrelu, interface="bridge", backward=True),
        *_both(
            pool,
            Case("max_pool", (256, 128, 10, 10)),
            Case("max_pool", (5, 16, 200, 200), kernel=3),
            Case("max_pool", VOLUMES),
            Case("max_pool", (32, 64, 10, 10, 10), kernel=2),
            Case("max_pool", (2, 4, 16, 100, 200), kernel=3),
        ),
        Case("avg_pool", IMAGES),
        Case("max_pool", SIGNALS, kernel=2),
        Case("unpool", IMAGES),
        Case("max_pool", (1, 1, 1999, 2003), "uint8"),
        Case("max_pool", (8, 64, 56, 56), "float16", kernel=2),
        Case("max_pool", (8, 64, 56, 56), kernel=2, per_plane=True),
        Case("max_pool", (20, 56, 56, 64), kernel=2, layout="channels-last"),
        replace(pool, interface="bridge", backward=True),
        *_both(
            Case("put", reduce="assign", **middle),
            Case("put", reduce="add", **last),
            Case("put", reduce="add", **collisions),
            Case("put", reduce="add", **rows),
            Case("put", reduce="mul", **last),
            Case("put", reduce="mean", **first),
            Case("put", reduce="amin", **rows),
            Case("put", reduce="amax", **middle),
            Case("take", **last),
            Case("take", **rows),
        ),
        Case("put", index="sorted", **collisions),
        *_both(
            *(Case(op, MATRIX, t) for op in ("exp", "expm1") for t in ("complex64", "complex128"))
        ),
        Case("exp", IMAGES),
        Case("expm1", IMAGES, "float64"),
        *_sized(1000),
        Case("rrelu", (1000,), interface="bridge"),
        Case("view", MATRIX),
        *(Case(op, (64, 1, 28, 28), interface="bridge", backward=True) for op in STEPS),
    ]


def sizes() -> list[Case]:
    """One case of each family, from 1,000 elements to 100 million."""
    return [case for power in range(3, 9) for case in _sized(10**power)]


def corners() -> list[Case]:
    """Shapes and data on which a kernel that suits the usual ones can be slow."""
    pool = Case("max_pool", (8, 64, 56, 56), kernel=2)
    deep = Case("max_pool", (2, 12, 12, 16384), kernel=2, layout="channels-last")
    batch = Case("max_pool", (60_000, 1, 8, 8), kernel=2, layout="fortran")
    edges = Case("put", (120_000, 48), cells=20_000, index="rows")
    lane = Case("put", (4_000_000,), cells=50_000)
    points = Case("put", (1_000_000, 3), cells=200_000, index="rows")
    narrow = [points, replace(points, index="random"), Case("put", (500_000, 4), axis=1)]
    return [
        *_both(deep, batch, replace(pool, kernel=7), replace(pool, kernel=None, shrink=8)),
        *(replace(case, op="avg_pool") for case in (deep, batch)),
        replace(pool, op="avg_pool", kernel=None, shrink=8),
        *_both(edges, replace(edges, shape=(500_000, 64), cells=50_000), lane),
        replace(edges, op="take"),
        replace(lane, reduce="amax"),
        *(replace(case, op=op) for case in narrow for op in ("put", "take")),
        *(replace(pool, nan=share) for share in (1, 30)),
        replace(batch, nan=1),
        Case("put", MATRIX, reduce="amax", axis=1, nan=30),
        Case("rrelu", MATRIX, nan=30),
        Case("exp", MATRIX, "complex64", nan=30),
    ]


def full() -> list[Case]:
    """The default cases, the corners, the sizes, and the combinations that those leave out."""
    halves = ("float16", "bfloat16")
    batch = (8, 64, 56, 56)
    last = Case("put", MATRIX, axis=1)
    small = [*_sized(1000), Case("take", (10, 100), axis=1)]
    large = [Case("max_pool", IMAGES, kernel=2), Case("put", **PLACES[2])]
    large += [Case("exp", MATRIX, "complex64")]
    cases = [
        *default(),
        *_both(
            Case("rrelu", FEATURES, training=False),
            Case("rrelu", (1009, 2003)),
            *(Case("rrelu", MATRIX, dtype) for dtype in halves),
            *(Case("max_pool", IMAGES, kernel=kernel) for kernel in (None, 3)),
            Case("max_pool", (256, 128, 10, 10), kernel=2),
            Case("max_pool", (5, 16, 200, 200)),
            Case("max_pool", VOLUMES, kernel=2),
            Case("max_pool", (7, 31, 97, 101), "float64", kernel=2),
            Case("max_pool", (512, 256, 4, 4)),
            Case("max_pool", (1, 1, 1999, 2003), kernel=2),
            Case("max_pool", batch, "bfloat16", kernel=2),
            Case("max_pool", batch, kernel=2, per_plane=True),
            Case("max_pool", (20, 56, 56, 64), kernel=2, layout="channels-last"),
            Case("avg_pool", IMAGES),
            Case("avg_pool", VOLUMES, kernel=2),
            Case("max_pool", SIGNALS, kernel=2),
            Case("avg_pool", SIGNALS),
            Case("unpool", IMAGES),
            *(Case("put", reduce=reduce, **place) for reduce in REDUCTIONS for place in PLACES),
            *(Case("take", **place) for place in PLACES),
            replace(last, dtype="float64"),
            *(Case(op, IMAGES, t) for op in ("exp", "expm1") for t in ("float32", "float64")),
            *small,
        ),
        Case("rrelu", MATRIX, "float16", training=False),
        *(replace(last, dtype=t) for t in (*halves, "uint8", "int32", "int64", "complex64")),
        Case("take", (1009, 2003), "uint8", axis=1),
        Case("exp", MATRIX, "float16"),
        Case("expm1", MATRIX, "bfloat16"),
        *(
            replace(case, layout=layout)
            for case in (Case("rrelu", MATRIX), Case("max_pool", batch, kernel=2), last, large[2])
            for layout in ("fortran", "strided")
        ),
        *(replace(case, interface="layer") for case in (*small[:2], large[0])),
        *(replace(case, interface="bridge") for case in small),
        *(replace(case, interface="bridge", backward=True) for case in large),
        *corners(),
        *sizes(),
    ]
    return list(dict.fromkeys(cases))


def gpu() -> list[Case]:
    """Inputs of about 130 MB, several times a GPU's L2 cache, and calls that are all host time.

    The main cases come first, in case the run is cut off.
    """
    matrix = (4096, 8192)
    rrelu, put = Case("rrelu", matrix), Case("put", matrix, axis=1)
    pool = Case("max_pool", (256, 40, 56, 56), kernel=2)
    per_plane, lane = replace(pool, per_plane=True), Case("put", (2**24,), cells=1000)
    return [
        *_both(rrelu, pool, per_plane, put, Case("exp", (2048, 8192), "complex64")),
        *(Case(op, (256, 1, 56, 56), interface="bridge", backward=True) for op in STEPS),
        *_sized(1000),
        *(replace(case, interface="bridge") for case in _sized(1000)),
        *(replace(case, interface="bridge", backward=True) for case in (rrelu, per_plane)),
        *_both(
            replace(put, op="take"),
            *(replace(put, reduce=reduce) for reduce in REDUCTIONS if reduce != "add"),
            replace(pool, op="avg_pool", kernel=None),
            *(replace(pool, kernel=kernel) for kernel in (3, None)),
            replace(pool, shape=(256, 4, 32, 32, 32)),
            Case("put", (2**18, 128), cells=2**16, index="rows"),
            replace(rrelu, dtype="bfloat16"),
        ),
        lane,
        replace(lane, reduce="amax"),
        Case("unpool", pool.shape),
        replace(rrelu, dtype="float64"),
        Case("exp", matrix),
        Case("expm1", (2048, 8192), "complex64"),
        Case("exp", (1024, 8192), "complex128"),
    ]


def fresh(seed: int, count: int = 40) -> list[Case]:
    """Large cases on shapes that nobody tuned for, drawn from `seed`."""
    rng = np.random.default_rng(seed)

    def pick(*options: Any) -> Any:
        return options[rng.integers(len(options))]

    def between(low: float, high: float) -> int:
        return round(math.exp(rng.uniform(math.log(low), math.log(high))))

    def shape(rank: int, longest: int) -> tuple[int, ...]:
        inner = [between(5, longest) for _ in range(rank - 1)]
        return (math.ceil(between(1e6, 4e6) / math.prod(inner)), *inner)

    def rrelu() -> Case:
        return Case("rrelu", shape(3, 500), training=pick(True, True, False))

    def pooling() -> Case:
        planes, *plane = pick(shape(3, 500), shape(4, 60))
        op = pick("max_pool", "max_pool", "avg_pool")
        return Case(op, (1, planes, *plane), kernel=pick(None, 2, 3))

    def scatter() -> Case:
        rank = pick(1, 2, 3)
        dims, axis = shape(rank, 500), int(rng.integers(rank))
        return Case(
            pick("put", "put", "put", "take"),
            dims,
            reduce=pick(*REDUCTIONS),
            axis=axis,
            cells=pick(None, between(dims[axis] ** 0.5, dims[axis])),
            index=pick("random", "random", "sorted", "rows"),
        )

    def exp() -> Case:
        dtype = pick("float32", "float64", "complex64", "complex128")
        return Case(pick("exp", "expm1"), shape(2, 500), dtype)

    cases = []
    for number in range(count):
        case = (rrelu, pooling, scatter, exp)[number % 4]()
        dtype = case.dtype if case.family == "exp" else pick("float32", "float32", "float64")
        layout = pick("C", "C", "C", "C", "fortran", "strided")
        cases.append(replace(case, dtype=dtype, layout=layout, backward=pick(False, True)))
    return cases


SUITES = {"default": default, "full": full, "corners": corners, "sizes": sizes, "gpu": gpu}
