"""Where fractional pooling puts its windows: `m` of them along an axis of length `n`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ._common import Array


class Regions(NamedTuple):
    """Half-open windows. For each pooled axis, an array of shape ``(*planes, m)``."""

    input_size: tuple[int, ...]
    starts: tuple[Array, ...]
    stops: tuple[Array, ...]


def pseudorandom_edges(n: int, m: int, u: float) -> Array:
    """The m + 1 edges of disjoint windows, by Paddle's formula, in float32 as Paddle runs it.

    >>> pseudorandom_edges(7, 5, 0.3)
    array([0, 1, 3, 4, 6, 7])
    """
    q, a = n // m, np.float32(n) / np.float32(m)
    v = np.float32(u) * min((q + 2) / a - 1, (n + 1 - q) / a - (m - 1))
    i = np.arange(m + 1).astype(np.float32)
    return ((i + v) * a).astype(np.int64) - int(v * a)


def kernel_starts(n: int, m: int, k: int, u: float) -> Array:
    """The starts of `m` windows of length `k`, by Paddle's and PyTorch's formula, in float32.

    >>> kernel_starts(7, 4, 2, 0.3)
    array([0, 2, 3, 5])
    """
    if m == 1:
        return np.array([0])
    a, v = np.float32(n - k) / np.float32(m - 1), np.float32(u)
    i = np.arange(m).astype(np.float32)
    return ((i + v) * a).astype(np.int64) - int(v * a)


def random_edges(n: int, m: int, rng: np.random.Generator) -> Array:
    """Graham's random sequence: shuffle n % m long steps among the short ones.

    >>> sorted(np.diff(random_edges(7, 5, np.random.default_rng(0))).tolist())
    [1, 1, 1, 2, 2]
    """
    steps = n // m + (np.arange(m) < n % m)
    return np.cumsum([0, *rng.permutation(steps)])


def is_legal(sequence: Array, end: int) -> bool:
    """Whether `sequence` goes from 0 to `end` in steps of its mean step, rounded down or up.

    >>> is_legal(np.array([0, 1, 3, 5]), 5), is_legal(np.array([0, 1, 3, 4]), 5)
    (True, False)
    """
    steps = np.diff(sequence)
    return bool(sequence[0] == 0 and sequence[-1] == end and np.ptp(steps) <= 1)


def make_legal(sequence: Array, end: int) -> Array:
    """Undo what rounding broke: keep each edge one step from the last and in reach of `end`.

    >>> make_legal(np.array([0, 1, 3, 4]), 5)
    array([0, 1, 3, 5])
    """
    steps = len(sequence) - 1
    short, long = end // steps, -(-end // steps)
    legal = [0]
    for i in range(1, steps + 1):
        earliest = max(legal[-1] + short, end - (steps - i) * long)
        latest = min(legal[-1] + long, end - (steps - i) * short)
        legal.append(min(max(int(sequence[i]), earliest), latest))
    return np.array(legal)


def pooling_regions(
    input_size: Sequence[int],
    output_size: Any = None,
    kernel_size: Any = None,
    random_u: Any = None,
    *,
    output_ratio: Any = None,
    sequence: str = "pseudorandom",
    overlapping: bool = False,
    planes: tuple[int, ...] = (),
    rng: Any = None,
) -> Regions:
    """Draw the windows of every pooled axis, for all planes alike or for each of `planes`.

    >>> pooling_regions((5,), 3, random_u=0.75).stops
    (array([1, 3, 5]),)
    """
    rank, rng = len(input_size), np.random.default_rng(rng)
    if output_ratio is not None:
        ratios = np.broadcast_to(output_ratio, rank).tolist()
        output_size = [r and int(n * r) for n, r in zip(input_size, ratios, strict=True)]
    if random_u is None and sequence == "pseudorandom":
        random_u = rng.random((*planes, rank))
    planes = planes or np.shape(random_u)[:-1]
    u = np.broadcast_to(random_u, (*planes, rank))

    def windows(n: int, m: int | None, k: int | None, u: float) -> tuple[Array, Array]:
        if m is None:  # the axis is left alone, though a shuffle still takes its turn
            edges = random_edges(n, n, rng) if sequence == "random" else np.arange(n + 1)
            return edges[:-1], edges[1:]
        if k:
            starts = kernel_starts(n, m, k, u)
            starts = make_legal(starts, n - k) if m > 1 else starts
            return starts, starts + k
        edges = random_edges(n, m, rng) if sequence == "random" else pseudorandom_edges(n, m, u)
        edges = make_legal(edges, n)
        return edges[:-1], np.minimum(edges[1:] + overlapping, n)

    outputs, kernels = (np.broadcast_to(size, rank).tolist() for size in (output_size, kernel_size))
    starts, stops = [], []
    for axis, n in enumerate(input_size):
        m = outputs[axis]
        start, stop = np.empty((2, *planes, m or n), np.int64)
        for plane in np.ndindex(planes):
            start[plane], stop[plane] = windows(int(n), m, kernels[axis], u[*plane, axis])
        starts.append(start)
        stops.append(stop)
    return Regions(tuple(input_size), tuple(starts), tuple(stops))
