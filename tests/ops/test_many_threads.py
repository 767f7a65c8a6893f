"""Any number of threads gives one thread's bits, also where an axis is too short to share."""

import numpy as np
import pytest

import opslab
from tests.ops import large
from tests.ops.helpers import assert_same, threads


def lopsided(rng, rank):
    """A shape of about a million elements, most of them along one axis."""
    shape = rng.choice([1, 2, 3, 5, 7, 17], rank)
    long = rng.integers(rank)
    shape[long] = 1
    shape[long] = rng.integers(2**19, 2**20) // shape.prod()
    return shape.tolist()


def scatter(rng):
    shape = lopsided(rng, rng.integers(1, 5))
    axis = int(rng.integers(len(shape)))
    cells = [
        *shape[:axis],
        int(rng.choice([1, 3, shape[axis], 2 * shape[axis]])),
        *shape[axis + 1 :],
    ]
    stretched = [n if at == axis or rng.random() < 0.6 else 1 for at, n in enumerate(shape)]
    arr, indices = rng.random(cells, np.float32), rng.integers(cells[axis], size=stretched)
    if rng.random() < 0.3:
        return opslab.take_along_axis, (arr, indices, axis), {}
    settings = axis, str(rng.choice(large.REDUCTIONS)), bool(rng.integers(2))
    return opslab.put_along_axis, (arr, indices, rng.random(shape, np.float32), *settings), {}


def pooling(rng):
    rank = int(rng.integers(1, 4))
    x = rng.random(lopsided(rng, rank + 2), np.float32)
    axes = tuple(range(1, rank + 1)) if rng.integers(2) else tuple(range(2, rank + 2))
    size = [max(1, int(x.shape[at] * rng.choice([0.01, 0.3, 0.7]))) for at in axes]
    pool = getattr(opslab, f"fractional_{rng.choice(['max', 'avg'])}_pool{rank}d")
    few = x.size < 1000 * np.prod([x.shape[at] for at in axes])
    options = {"overlapping": bool(rng.integers(2)), "per_plane": bool(few and rng.integers(2))}
    return pool, (x, size), {"axes": axes, "rng": 0, **options}


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("make", [scatter, pooling])
def test_the_bits_are_one_thread_s(make, seed):
    rng = np.random.default_rng(seed)
    operator, args, options = make(rng)
    results = []
    for count in 1, 3, int(rng.integers(4, 33)):
        with threads(count):
            y, pullback = opslab.vjp(operator, *args, **options)
            results.append([y, *(grad for grad in pullback(y) if grad is not None)])
    for result in results[1:]:
        for got, due in zip(result, results[0], strict=True):
            assert_same(got, due)
