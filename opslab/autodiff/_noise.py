"""Measuring the rounding that happens inside a function, which its output does not show.

``1 + erf(x)`` at -4 is about 1e-8, but it moves in stairs of 1e-16, the spacing of the floats
near 1. A step that spans few stairs gives a noisy slope. One that stays on a single stair gives
a smooth and wrong one.

So the function is sampled over ever longer stretches, and a cubic is fitted to each. What the
fit misses grows with the stretch where the function bends or has a kink. Noise does not grow.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from opslab.autodiff._probe import Probe, Vector, random_weights

# Uneven, so that the points cannot keep time with the stairs.
_OFFSETS = np.array([-43, -31, -17, -6, 0, 11, 23, 37, 47])
_CUBIC = np.vander(_OFFSETS / 47, 4)
_MISFIT = np.eye(_OFFSETS.size) - _CUBIC @ np.linalg.pinv(_CUBIC)
_STRETCHES = 2.0 ** np.arange(-48, 0, 4)  # each is 16 times the last, so a bend grows by 16**4
LOUDEST = 1e-6  # float32's rounding, with room to spare; taller stairs are meant, as in round(x)
HIDDEN = 1e-11  # a slope that can hide on a single stair


@dataclass(frozen=True)
class Noise:
    """What rounding inside the function does to its results."""

    level: Vector  #: how far each strays from a smooth curve
    stairs: NDArray[np.bool_]  #: whether it jumps, never moves, or has lost digits


def forward_noise(probe: Probe) -> Noise:
    """Measure the noise of each output."""
    return _measure(probe, probe.forward)


def backward_noise(probe: Probe, g: Vector) -> Noise:
    """Measure the noise of each input's gradient: a rule may cancel too, as ``1 - tanh(x)**2``."""
    return _measure(probe, lambda x: probe.backward_at(x, g))


def _measure(probe: Probe, f: Callable[[Vector], Vector]) -> Noise:
    """Move all the inputs at once: in proportion to their size and, if some are tiny, alike."""
    direction = random_weights(np.random.default_rng(0), probe.x.size)
    found = [_along(probe, f, direction * probe.sizes)]
    if probe.sizes.min() < 2**-5:
        found.append(_along(probe, f, direction * np.maximum(probe.sizes, 1)))
    return Noise(np.max([n.level for n in found], 0), np.any([n.stairs for n in found], 0))


def _along(probe: Probe, f: Callable[[Vector], Vector], direction: Vector) -> Noise:
    x, y = probe.x, f(probe.x.copy())
    loudest = LOUDEST * np.maximum(np.abs(y), max(1, probe.typical))
    level, last = np.zeros_like(y), np.full_like(y, np.inf)
    moved, jumped, grew, bent = np.zeros((4, y.size), bool)
    single = True  # whether every value so far is a float32
    for stretch in _STRETCHES:
        move = np.where(np.isfinite(x), (x + stretch * direction) - x, 0)
        values = np.array([f(x + offset * move) for offset in _OFFSETS])
        single &= np.array_equal(values, values.astype(np.float32))
        rises = values - y
        last_bits = 2e-16 * (np.abs(y) + np.abs(rises).max(0))
        misfit = np.maximum(np.abs(_MISFIT @ rises).max(0), last_bits)
        grows, jumps = ~(misfit <= 4 * last), misfit > 1e7 * last

        steady = ~bent & ~grows & (np.maximum(misfit, last) <= loudest)
        level[steady] = np.maximum(level, np.maximum(misfit, last))[steady]
        jumped |= ~bent & jumps
        moved |= rises.any(0)
        # Past two growths the function's own shape rules, and a bounded one would pass for noise.
        bent |= grows & grew & ~jumps | ~(misfit <= loudest)
        if bent.all():
            break
        grew, last = grows & ~jumps, misfit
    # In single precision the stairs are so wide that many go unseen: assume the worst of all.
    largest = np.abs(y).max()
    if (single and moved.any()) or level.max() > 1e-9 * largest:
        level[:] = max(level.max(), 6e-8 * largest * single)
    return Noise(level, jumped | ~moved | (level > 1e-12 * np.abs(y)))
