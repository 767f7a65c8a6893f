"""The analytic and the numeric Jacobian, side by side, with a verdict on each entry."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opslab.autodiff._differences import Claim, Slopes, differentiate, steps_for
from opslab.autodiff._probe import Coordinates, Fault, Indices, Probe, Vector

Matrix = NDArray[np.float64]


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
    wrong: NDArray[np.bool_]
    kinked: NDArray[np.bool_]
    blurred: NDArray[np.bool_]  #: finite differences were too coarse to tell
    sampled: bool

    @property
    def numeric(self) -> Matrix:
        return self.slopes.value

    @property
    def failed(self) -> NDArray[np.bool_]:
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
    analytic, row_size = np.empty((rows.size, columns.size)), np.empty(rows.size)
    for i, row in enumerate(rows):
        try:
            derivatives = probe.jacobian_row(row)
        except Fault:  # already reported; the numeric side is still worth showing
            derivatives = np.full_like(probe.x, np.nan)
        analytic[i], row_size[i] = derivatives[columns], np.abs(derivatives).max()
    size = float(row_size.max())

    def measure(j: int) -> tuple[Slopes, Any]:
        column = columns[j : j + 1]
        at = abs(float(probe.x[columns[j]]))
        steps = iter([settings.eps]) if settings.eps else steps_for(at, probe.typical)
        claim = Claim(analytic[:, j], row_size, size)
        return differentiate(probe, column, np.ones(1), steps, rows, settings.rtol / 10, claim)

    by_column = [measure(j) for j in range(columns.size)]
    slopes = Slopes(np.stack([column.table for column, _ in by_column], axis=-1))
    rough = np.stack([column for _, column in by_column], axis=-1)

    gap, error = np.abs(analytic - slopes.value), slopes.error
    # The last term forgives the backward rule's own rounding where the answer is zero.
    allowed = settings.atol + settings.rtol * np.abs(slopes.value) + 1e-15 * row_size[:, None]
    measured = np.isfinite(error)
    wrong = (gap > allowed + error) | ~np.isfinite(analytic)
    # Halfway between the two slopes is as good an answer as a kink has.
    kinked = rough & measured & ~wrong & (gap > allowed + slopes.rounding)
    # Agreement within a wide error bar proves nothing, unless both sides say "no effect".
    yardstick = max(size, np.abs(slopes.value[measured]).max(initial=0))
    wide = np.where(rough, slopes.rounding, error) > settings.atol + 20 * settings.rtol * yardstick
    unrelated = (analytic == 0) & (np.abs(slopes.value) <= error)
    blurred = (wide & ~unrelated | ~measured) & ~wrong & ~kinked
    return Comparison(
        probe.inputs,
        probe.outputs,
        rows,
        columns,
        probe.x[columns],
        analytic,
        slopes,
        allowed + error,
        wrong,
        kinked,
        blurred,
        sampled=analytic.size < probe.x.size * probe.y.size,
    )
