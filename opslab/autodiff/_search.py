"""Looking for bad entries in a Jacobian too large to build.

For any direction v and weights g, ``g @ (J @ v)`` from finite differences must equal
``(g @ J) @ v`` from the backward rule. Where it does not, halving finds the output and then the
input to blame. This only names suspects: each is then judged as in a small Jacobian.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from opslab.autodiff._differences import (
    Measure,
    central_difference,
    differentiate,
    steps_for,
    through_noise,
)
from opslab.autodiff._noise import HIDDEN, forward_noise
from opslab.autodiff._probe import Indices, Probe, Vector, random_weights

_GOAL = 1e-8  # so fine that one error of 0.1% stands out from the noise of 1e8 other outputs
_SPOT_CHECKS = 6
_SUSPECTS = 2  # per direction: the first may be innocent, and hide another


def entries_to_check(
    probe: Probe, eps: float | None, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """Choose rows and columns: the suspects, and a few more at random."""
    rows = rng.integers(probe.y.size, size=_SPOT_CHECKS).tolist()
    columns = [int(np.argmax(np.abs(probe.jacobian_row(row)))) for row in rows]
    columns += rng.integers(probe.x.size, size=_SPOT_CHECKS // 2).tolist()

    noise = cache(lambda: forward_noise(probe).level)
    # Equal steps suit functions like exp; steps in proportion to each input suit those like log.
    searches: list[tuple[Vector | float, float]] = [
        (1, 1.0),
        (np.exp2(np.round(np.log2(probe.sizes))), 1.0),
    ]
    if not 2**-5 < probe.typical < 2**5:
        searches.append((1, probe.typical))
    for lengths, scale in searches:
        # With few bits in the direction, adding a step to the input rounds nothing.
        direction = np.round(random_weights(rng, probe.x.size) * 1024) / 1024 * lengths
        steps = [eps / np.max(lengths)] if eps else list(steps_for(scale, scale))
        found = list(_suspects(probe, direction, steps, rng))
        if len(found) > _SUSPECTS:  # so many may all be noise, and hide a mistake
            found += _suspects(probe, direction, steps, rng, noise())
        for row, column in found:
            rows.append(row)
            columns.append(column)
    return probe.outputs.with_both_parts(rows), probe.inputs.with_both_parts(columns)


def _suspects(
    probe: Probe,
    direction: Vector,
    steps: list[float],
    rng: np.random.Generator,
    noise: Vector | None = None,
) -> Iterator[tuple[int, int]]:
    rows, columns = np.arange(probe.y.size), np.arange(probe.x.size)
    measure: Measure = partial(central_difference, probe, columns, direction)
    if noise is not None:
        measure = through_noise(measure, noise)
    slopes, kinked = differentiate(measure, iter(steps), rows, _GOAL)
    usable = ~kinked & np.isfinite(slopes.error)

    def column_to_blame(row: int, score: Callable[..., float]) -> int:
        claimed = probe.jacobian_row(row) * direction

        def score_of(part: slice) -> float:
            step, at = slopes.step[row], rows[row : row + 1]
            found = central_difference(probe, columns[part], direction[part], step, at)
            return score(found, claimed[part].sum())

        return _narrow_down(columns.size, score_of)

    if not usable.all():
        row = int(np.argmin(usable))
        yield row, column_to_blame(row, lambda found, _: found.error[0])

    # Each output is weighed by how well it is known, so that large ones cannot drown small ones.
    value = np.where(usable, slopes.value, 0)
    hidden = 0 if noise is None else HIDDEN * np.abs(value).max()
    doubt = _doubt(value, slopes.error + hidden)
    g = np.where(usable, random_weights(rng, rows.size) * _GOAL / doubt, 0)

    def mismatch(part: slice) -> float:
        kept = np.zeros_like(g)
        kept[part] = g[part]
        return abs(np.sum(kept * value) - np.sum(probe.backward(kept) * direction))

    for _ in range(_SUSPECTS):
        if mismatch(slice(None)) <= _GOAL * np.sqrt(rows.size):
            break
        row = _narrow_down(rows.size, mismatch)
        yield row, column_to_blame(row, lambda found, claimed: abs(found.value[0] - claimed))
        g[row] = 0

    # An output that rounding blurs has next to no weight above, so it gets a look of its own.
    row = int(np.argmax(np.where(usable, slopes.error, 0)))
    yield row, int(np.argmax(np.abs(probe.jacobian_row(row))))


def _doubt(value: Vector, error: Vector) -> Vector:
    """Trust no slope further than its fellows: a small error bar may be a fluke."""
    moved = value != 0
    if not moved.any():
        return np.maximum(error, _GOAL)
    relative = np.median(error[moved] / np.abs(value[moved]))
    doubt = error + (relative + 0.1 * _GOAL) * np.abs(value)
    return np.maximum(doubt, np.where(moved, 1e-300, np.median(doubt[moved])))


def _narrow_down(size: int, score: Callable[[slice], float]) -> int:
    """Halve ``range(size)`` down to one item, keeping the half with the higher (or a NaN) score."""
    start, stop = 0, size
    while stop - start > 1:
        middle = (start + stop) // 2
        if np.argmax([score(slice(start, middle)), score(slice(middle, stop))]) == 0:
            stop = middle
        else:
            start = middle
    return start
