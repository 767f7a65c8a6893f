"""What maximum and average pooling share: the ways to choose windows, and the bad arguments."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ... import reference
from ..case import Call, Case

Options = dict[str, Any]


def shuffled(shape: tuple[int, ...], dtype: Any, seed: int = 0) -> Any:
    """Small whole numbers, exact in every dtype, and with no ties in up to 127 elements."""
    order = np.random.default_rng(seed).permutation(np.prod(shape, dtype=int))
    return (order % 127).reshape(shape).astype(dtype)


def as_plane(values: Any, rank: int, dtype: Any = np.float32) -> Any:
    """A line of values as the only row of the only plane of a batch."""
    return np.array(values, dtype).reshape(1, 1, *[1] * (rank - 1), -1)


def schemes(rank: int) -> Iterator[tuple[str, tuple[int, ...], Options]]:
    """A rule, the input's shape and the options, for each way to choose windows."""
    size, fewer = (6, 5, 7)[-rank:], (4, 3, 4)[-rank:]
    shape = (1, 1, *size)
    for u in (0.3, 0.55):
        options: Options = {"output_size": fewer, "random_u": u}
        yield "Disjoint windows follow the pseudorandom sequence.", shape, options
        rule = "With a kernel, window i starts at trunc((i + u) a) - trunc(u a)."
        yield rule, shape, {**options, "kernel_size": 2}
    options = {"output_size": 3, "kernel_size": 2, "random_u": 0.3}
    yield "Every plane of a batch is pooled alike.", (2, 3, *size), options
    yield "Kernels may differ by axis.", shape, {**options, "kernel_size": (3, 1, 4)[-rank:]}
    rule = "random_u may be given per axis, or per plane and axis."
    yield rule, shape, {**options, "random_u": (0.3, 0.9, 0.1)[-rank:]}
    per_plane = np.linspace(0.05, 0.95, 2 * rank).reshape(1, 2, rank)
    yield rule, (1, 2, *size), {**options, "random_u": per_plane}
    rule = "output_ratio gives int(n * ratio) outputs."
    yield rule, shape, {"output_ratio": 0.65, "kernel_size": 2, "random_u": 0.3}

    options = {"output_size": 3, "random_u": 0.3}
    rule = "A None in output_size keeps that axis."
    yield rule, shape, {**options, "output_size": (3, None, 4)[-rank:] if rank > 1 else (None,)}
    rule = "Overlapping windows reach one element further, but not past the end."
    yield rule, shape, {**options, "overlapping": True}
    yield "Batch axes are optional.", size, options
    yield "axes names the pooled axes.", (2, *size, 2), {**options, "axes": (1, 2, 3)[:rank]}
    rule = "Per-axis arguments follow the order of axes."
    yield (
        rule,
        size,
        {
            **options,
            "output_size": (2, 3, 4)[-rank:],
            "axes": (1, 0, 2)[:rank] if rank > 1 else (0,),
        },
    )
    rule = "rng draws one u per axis, or with per_plane one per plane and axis."
    yield rule, (2, *size), {"output_size": 3, "rng": 5}
    yield rule, (2, *size), {"output_size": 3, "rng": 5, "per_plane": True}


def regions_for(x: Any, rank: int, options: Options) -> reference.Regions:
    """The regions that plain `options` give to the last axes of `x`."""
    return reference.pooling_regions(x.shape[-rank:], **options)


def kept_axis(rank: int) -> Iterator[Case]:
    """Rows that are each constant pool to themselves, unless one leaks into another."""
    if rank == 1:
        return
    x = np.repeat(np.array([0, 9, 1], np.float32), 4).reshape(1, 1, *[1] * (rank - 2), 3, 4)
    rule, kept = "An axis given as None is left alone, whatever the windows.", [None] * (rank - 1)
    variants: list[Options] = [{"overlapping": True}, {"kernel_size": 2}]
    for variant in variants:
        call = Call(x, output_size=(*kept, 3), random_u=0.5, **variant)
        yield Case(rule, call, x[..., :3].copy(), convention=True)
    call = Call(x, output_ratio=(*kept, 0.75), sequence="random", overlapping=True)
    yield Case(rule, call, x[..., :3].copy(), convention=True)


def refusals(rank: int) -> Iterator[Case]:
    x = np.zeros((1, 1, *[4] * rank), np.float32)
    good: Options = {"output_size": 2, "random_u": 0.5}
    changes: dict[str, list[Options]] = {
        "There are between 1 and n outputs.": [
            {"output_size": m, **kernel} for m in (0, -1, 5) for kernel in ({}, {"kernel_size": 2})
        ],
        "A kernel is at least 1, and m + k - 1 <= n.": [{"kernel_size": k} for k in (-2, 4, 5)],
        "random_u lies in (0, 1).": [
            {"random_u": u, **kernel}
            for u in (np.nan, 1.5, -0.5)
            for kernel in ({}, {"kernel_size": 2})
        ],
        "output_size has one length per pooled axis.": [{"output_size": (2,) * (rank + 1)}],
        "Exactly one of output_size and output_ratio is given.": [
            {"output_size": None},
            {"output_ratio": 0.5},
        ],
        "Graham's variants take no kernel, and the random sequence no u.": [
            {"overlapping": True, "kernel_size": 2},
            {"sequence": "random", "kernel_size": 2, "random_u": None},
            {"sequence": "random"},
        ],
        "sequence is 'pseudorandom' or 'random'.": [{"sequence": "sorted"}],
        "axes are distinct and exist.": [{"axes": (2,) * max(rank, 2)}, {"axes": (9, 1, 2)[:rank]}],
    }
    for rule, variants in changes.items():
        for change in variants:
            empty = change.get("output_size") == 0  # an empty result would be a fair answer too
            yield Case(rule, Call(x, **good | change), ValueError, convention=empty)
    call = Call(x, output_size=2, kernel_size=2, random_u=0.0)
    yield Case("random_u is not 0.", call, ValueError, convention=True)
    yield Case("The pooled axes exist.", Call(np.zeros([4] * (rank - 1)), **good), ValueError)
    if rank == 2:
        rule = "A photograph's colours are not pooled by accident."
        for shape in (17, 17, 3), (2, 32, 32, 3):
            yield Case(rule, Call(np.zeros(shape), **good), ValueError, convention=True)
