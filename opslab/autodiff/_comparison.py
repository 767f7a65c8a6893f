"""The analytic and the numeric Jacobian, side by side, with a verdict on each entry."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from opslab.autodiff._differences import (
    Claim,
    Measure,
    Slopes,
    central_difference,
    differentiate,
    steps_for,
    through_noise,
)
from opslab.autodiff._noise import HIDDEN, LOUDEST, backward_noise, forward_noise
from opslab.autodiff._probe import Coordinates, Fault, Indices, Probe, Vector, random_weights

Matrix = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Settings:
    eps: float | None
    rtol: float
    atol: float


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Both Jacobians with respect to one argument: a row per output, a column per input.

    A complex element takes two rows or columns, real part first. For a large call only some
    `rows` and `columns` are held.
    """

    inputs: Coordinates
    outputs: Coordinates
    rows: Indices
    columns: Indices
    point: Vector  #: the input at each column
    analytic: Matrix
    slopes: Slopes
    tolerance: Matrix  #: how far each analytic entry may be from the numeric one
    wrong: Flags
    kinked: Flags
    blurred: Flags  #: finite differences were too coarse to tell
    sampled: bool

    @property
    def numeric(self) -> Matrix:
        return self.slopes.value

    @property
    def failed(self) -> Flags:
        return self.wrong | self.kinked | self.blurred

    def ranked(self) -> list[tuple[int, int]]:
        """Order the entries for display: failures first, then by distance between the two."""
        with np.errstate(invalid="ignore"):
            distance = np.nan_to_num(np.abs(self.analytic - self.numeric), nan=np.inf)
        keys = [distance, self.analytic != 0, self.blurred, self.kinked, self.wrong]
        order = np.lexsort([-key.astype(float).ravel() for key in keys])[:10]
        return [divmod(int(entry), self.columns.size) for entry in order]

    def label(self, entry: tuple[int, int]) -> str:
        row, column = self.rows[entry[0]], self.columns[entry[1]]
        return f"d {self.outputs.label(row)} / d {self.inputs.label(column)}"

    def __repr__(self) -> str:
        return f"<Jacobians with respect to {self.inputs.name}, {self.analytic.shape}>"


def compare(probe: Probe, rows: Indices, columns: Indices, settings: Settings) -> Comparison:
    """Find the given block of the Jacobian both ways, and judge it."""
    block = _Block(probe, rows, columns, settings)
    found = block.judge()
    if found.failed.any() and np.isfinite(block.size):
        # Only now, so that a mistake about noise can never fail a rule that would have passed.
        block.allow_for_forward_noise(found.blurred)
        block.allow_for_backward_noise()
        found = block.judge()
    return found


class _Block:
    """The measurements behind a comparison, while they can still be taken again."""

    def __init__(self, probe: Probe, rows: Indices, columns: Indices, settings: Settings) -> None:
        self.probe, self.rows, self.columns, self.settings = probe, rows, columns, settings
        self.analytic, self.row_size = np.empty((rows.size, columns.size)), np.empty(rows.size)
        for i, row in enumerate(rows):
            try:
                derivatives = probe.jacobian_row(row)
            except Fault:  # already reported; the numeric side is still worth showing
                derivatives = np.full_like(probe.x, np.nan)
            self.analytic[i], self.row_size[i] = derivatives[columns], np.abs(derivatives).max()
        self.size = float(self.row_size.max())
        self.hidden = HIDDEN * min(max(self.size, 1), 1e3)

        self.slopes = Slopes(np.empty((5, *self.analytic.shape)))
        self.rough = np.empty(self.analytic.shape, bool)
        for j in range(columns.size):
            self._measure(np.arange(rows.size), j)

    def _measure(self, at: Indices, j: int, noise: Vector | None = None) -> None:
        probe, column, eps = self.probe, self.columns[j], self.settings.eps
        measure: Measure = partial(central_difference, probe, np.array([column]), np.ones(1))
        if noise is not None:
            measure = through_noise(measure, noise)
        steps = iter([eps]) if eps else steps_for(float(probe.sizes[column]), probe.typical)
        claim = Claim(self.analytic[at, j], self.row_size[at], self.size)
        found, rough = differentiate(measure, steps, self.rows[at], self.settings.rtol / 10, claim)
        self.slopes.table[:, at, j], self.rough[at, j] = found.table, rough

    @property
    def _gap(self) -> Matrix:
        return np.abs(self.analytic - self.slopes.value)

    @property
    def _allowed(self) -> Matrix:
        relative = self.settings.rtol * np.abs(self.slopes.value)
        # The last term forgives the backward rule's own rounding where the answer is zero.
        return self.settings.atol + relative + 1e-15 * self.row_size[:, None]

    def _disputed(self, within: Matrix | float) -> Flags:
        """Say where the two sides disagree, but by no more than `within` could explain."""
        error = np.where(self.rough, self.slopes.rounding, self.slopes.error)
        excess = self._gap - self._allowed - error
        return (excess > 0) & (excess <= within)

    def _excuse(self, entries: Flags) -> None:
        """Put the gap down to rounding. It widens the error bar, so a large one still fails."""
        self.slopes.rounding[entries] += self._gap[entries]

    def allow_for_forward_noise(self, blurred: Flags) -> None:
        noise = forward_noise(self.probe)
        # An entry that is wrong whatever the noise is measured again too, to find the right cause.
        blur = 10 * noise.level[self.rows, None] / self.slopes.step
        again = self._disputed(np.inf) & (blur > self._allowed) | self._disputed(blur) | blurred
        for j in np.flatnonzero(again.any(0)).tolist():
            self._measure(np.flatnonzero(again[:, j]), j, noise.level)
        # Where one output shows stairs, another may be on a stair too wide to see.
        self._excuse(self._disputed(noise.stairs.any() * self.hidden))

    def allow_for_backward_noise(self) -> None:
        """Try all the rows at once, then one by one, until one is found that has no excuse."""

        def excuse(g: Vector, where: Flags) -> None:
            if where.any():
                noise = backward_noise(self.probe, g)
                within = np.maximum(10 * noise.level, noise.stairs * self.hidden)
                self._excuse(where & self._disputed(within[self.columns]))

        small = self._disputed(10 * LOUDEST * max(1, self.size))
        excuse(random_weights(np.random.default_rng(1), self.probe.y.size), small)
        while (left := self._disputed(np.inf)).any() and not (left & ~small).any():
            i = int(np.argmax(left.any(1)))
            excuse(self.probe.one_hot(self.rows[i]), left & (self.rows == self.rows[i])[:, None])
            if self._disputed(np.inf)[i].any():
                break

    def judge(self) -> Comparison:
        probe, analytic, slopes, settings = self.probe, self.analytic, self.slopes, self.settings
        gap, allowed, error = self._gap, self._allowed, slopes.error
        measured = np.isfinite(error)
        wrong = (gap > allowed + error) | ~np.isfinite(analytic)
        # Halfway between the two slopes is as good an answer as a kink has.
        kinked = self.rough & measured & ~wrong & (gap > allowed + slopes.rounding)
        # Agreement within a wide error bar proves nothing, unless both sides say "no effect".
        yardstick = max(self.size, np.abs(slopes.value[measured]).max(initial=0))
        width = np.where(self.rough, slopes.rounding, error)
        wide = width > settings.atol + 20 * settings.rtol * yardstick
        unrelated = np.abs(slopes.value) <= error
        if (wide & unrelated & (analytic != 0)).any() and np.isfinite(self.size):
            unrelated &= np.abs(analytic) <= probe.dust
        blurred = (wide & ~unrelated | ~measured) & ~wrong & ~kinked
        return Comparison(
            probe.inputs,
            probe.outputs,
            self.rows,
            self.columns,
            probe.x[self.columns],
            analytic,
            slopes,
            allowed + error,
            wrong,
            kinked,
            blurred,
            sampled=analytic.size < probe.x.size * probe.y.size,
        )
