"""Central differences that know their own error, and choose their step for each output."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from opslab.autodiff._probe import Indices, Probe, Vector

# Steps as powers of two, relative to the size of the input, in the order in which they are tried.
# The short ones slip in beside a kink; the long ones move an output that dwarfs its input.
_RUNGS = (-15, -10, -20, -5, -25, -30, -35, -40, 5, 20)


@dataclass(frozen=True)
class Slopes:
    """Measured derivatives, each with what limits it. All fields have one shape."""

    table: NDArray[np.float64]

    @property
    def value(self) -> Vector:
        """The central difference."""
        return self.table[0]

    @property
    def drift(self) -> Vector:
        """How far the value moves when the step is doubled."""
        return self.table[1]

    @property
    def jump(self) -> Vector:
        """The slope on the right less the slope on the left, with smooth curvature removed."""
        return self.table[2]

    @property
    def rounding(self) -> Vector:
        """What the output's last bits and its noise are worth, over the step."""
        return self.table[3]

    @property
    def step(self) -> Vector:
        return self.table[4]

    @property
    def error(self) -> Vector:
        """A bound on the value's distance from the derivative; at a kink, from either one."""
        bound = 2 * np.abs(self.drift) + 0.51 * np.abs(self.jump) + self.rounding
        return np.where(np.isnan(bound), np.inf, bound)

    def is_rough(self, yardstick: Vector) -> NDArray[np.bool_]:
        """Say where the function is far from smooth, beside slopes of the `yardstick`'s size."""
        floor = 1e-3 * np.maximum(yardstick, np.abs(self.value))
        return np.abs(self.drift) + np.abs(self.jump) > floor + 10 * self.rounding


Measure = Callable[[float, Indices], Slopes]  # from a step, and the outputs to measure


def steps_for(size: float, typical: float) -> Iterator[float]:
    """List the steps to try on a number of this `size`, among others of the `typical` size."""
    usual, own = (5 * round(math.log2(scale) / 5) for scale in (max(size, typical), size))
    exponents = [scale + rung for rung in _RUNGS for scale in (usual, 0, own)]
    for exponent in dict.fromkeys(exponents):
        if max(own - 47, -1075) < exponent < 1020:  # else the step is lost in rounding
            yield 2.0**exponent


def central_difference(
    probe: Probe, columns: Indices, direction: Vector, step: float, rows: Indices
) -> Slopes:
    """Measure the outputs in `rows` while the inputs in `columns` move along `direction`."""
    start = probe.x[columns]
    # Rounded so that each of the four points is a float, and no step is longer than it seems.
    move = np.where(np.isfinite(start), (start + step * direction) - start, 0)
    y = probe.y[rows]

    def rise(steps: int) -> Vector:
        x = probe.x.copy()
        x[columns] = start + steps * move
        return probe.forward(x)[rows] - y

    right, left, far_right, far_left = rise(1), rise(-1), rise(2), rise(-2)
    value = (right - left) / (2 * step)
    drift = (far_right - far_left) / (4 * step) - value
    jump = (2 * (right + left) - (far_right + far_left) / 2) / step
    narrow = probe.output_dtype in (np.float32, np.complex64, np.float16)
    precision = np.finfo(probe.output_dtype if narrow else np.float64)
    height = np.abs(y) + np.maximum(np.abs(far_right), np.abs(far_left))
    rounding = 4 * (float(precision.eps) * height + float(precision.smallest_subnormal)) / step
    return Slopes(np.array([value, drift, jump, rounding, np.full_like(y, step)]))


def through_noise(measure: Measure, noise: Vector) -> Measure:
    """Allow for each output's `noise`. That calls for longer steps, so remove their curvature.

    This is Richardson's extrapolation: the value's error goes with the step's square, and the
    jump's with its cube, so measurements at two steps give away both.
    """

    def extrapolated(step: float, rows: Indices) -> Slopes:
        near, far = measure(step, rows), measure(2 * step, rows)
        value, far_value = near.value - near.drift / 3, far.value - far.drift / 3
        jump = (8 * near.jump - far.jump) / 7
        rounding = np.maximum(near.rounding, far.rounding) + 4 * noise[rows] / step
        return Slopes(np.array([value, far_value - value, jump, rounding, near.step]))

    return extrapolated


@dataclass(frozen=True)
class Claim:
    """What the backward rule says of the slopes being measured."""

    value: Vector
    row_size: Vector  # each output's largest derivative
    size: float  # the largest of all


def differentiate(
    measure: Measure, steps: Iterator[float], rows: Indices, goal: float, claim: Claim | None = None
) -> tuple[Slopes, NDArray[np.bool_]]:
    """Try `steps` in turn, keeping each output's best, until all have a relative error of `goal`.

    A slope that contradicts the `claim` is tried with every step before it is believed.
    Returns the slopes, and which of them lie on a kink.
    """
    best = measure(next(steps), rows)
    yardstick = np.nan_to_num(np.abs(best.value), posinf=0)
    if claim:
        yardstick = np.maximum(yardstick, claim.row_size)
    kinked = best.is_rough(yardstick)

    def is_settled(slopes: Slopes, at: Indices) -> NDArray[np.bool_]:
        size, error = np.abs(slopes.value), slopes.error
        if claim is None:
            return (error <= goal * size) | (error < 1e-300)
        claimed = claim.value[at]
        scale = np.where(claimed == 0, claim.size, claim.row_size[at])
        agrees = np.abs(claimed - slopes.value) <= error + goal * size
        return agrees & (error <= goal * np.maximum(size, scale) + 1e-300)

    waiting = np.flatnonzero(kinked | ~is_settled(best, np.arange(rows.size)))
    for attempt, step in enumerate(steps):
        if not waiting.size:
            break
        old = Slopes(best.table[:, waiting])
        new = measure(step, rows[waiting])
        rough = new.is_rough(yardstick[waiting])
        settled = is_settled(new, waiting) & ~rough
        better = _improves(new, old) & ~(rough & (step > old.step))
        if claim:
            # A long step that sees next to nothing refutes nothing: it may have jumped a wiggle.
            refutes = np.abs(claim.value[waiting] - new.value) > new.error
            better &= ~(refutes & (step > old.step) & (new.error > 0.01 * np.abs(new.value)))
        if claim and attempt == 0:
            # Rounding inside the function, as in exp(x) - 1 at 1e-20, can fool the first step.
            better |= settled & (new.error <= goal * np.abs(new.value))
        best.table[:, waiting[better]] = new.table[:, better]
        kinked[waiting[better]] = rough[better]
        waiting = waiting[~(better & settled)]
    return best, kinked


def _improves(new: Slopes, old: Slopes) -> NDArray[np.bool_]:
    """Say where `new` has the smaller error, and can be trusted over `old`."""
    new_error, old_error = new.error, old.error
    consistent = ~(np.abs(new.value - old.value) > 4 * (new_error + old_error))
    # A derivative is a limit, so the shorter step wins a dispute, unless it moved nothing at all.
    too_short = (new.value == 0) & (old_error < 0.01 * np.abs(old.value))
    finer, sure = new_error < old_error, new_error < 1e-4 * np.abs(new.value)
    return np.where(consistent, finer, (new.step < old.step) & ~too_short & (finer | sure))
