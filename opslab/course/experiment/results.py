"""Test errors over seeds, and what can be concluded from them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Run:
    """One trained network. Errors are percentages."""

    parameters: int
    train_error: float
    test_errors: list[float]  #: after averaging 1, 2, ... passes


def interval(samples: ArrayLike) -> tuple[float, float]:
    r"""Give the mean, and half the width of its 95% interval: :math:`t_{n-1} s / \sqrt{n}`.

    Examples
    --------
    >>> mean, half_width = interval([11, 12, 13, 12])
    >>> print(f"{mean:.1f} ± {half_width:.1f}")
    12.0 ± 1.3
    """
    samples = np.asarray(samples, float)
    freedom = samples.size - 1
    # With t = sqrt(freedom) * tan(angle), Student's density is a power of cos(angle).
    edges = np.linspace(0, np.pi / 2, 2001)
    mass = np.append(0, np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1)))
    t = np.sqrt(freedom) * np.tan(np.interp(0.95 * mass[-1], mass, edges))
    return float(samples.mean()), float(t * samples.std(ddof=1) / np.sqrt(samples.size))


@dataclass(frozen=True, repr=False)
class Results:
    """Each variant's runs, in the order of their seeds. The first variant is the baseline."""

    runs: dict[str, list[Run]]
    origin: str
    passes: int | None = 1  #: how many test passes are averaged; None for all

    def averaged(self) -> "Results":
        """Score the same networks by the average of all their test passes."""
        return Results(self.runs, self.origin, passes=None)

    def errors(self, name: str) -> NDArray[np.float64]:
        """Give a variant's test error for each seed."""
        return np.array([run.test_errors[: self.passes][-1] for run in self.runs[name]])

    def changes(self, name: str) -> NDArray[np.float64]:
        """Give a variant's test error less the baseline's, seed by seed."""
        return self.errors(name) - self.errors(next(iter(self.runs)))

    def verdict(self, name: str) -> str:
        """Call a variant better or worse only if the interval of its change leaves out zero."""
        mean, half_width = interval(self.changes(name))
        if abs(mean) <= half_width:
            return "no clear difference"
        return "better" if mean < 0 else "worse"

    def __repr__(self) -> str:
        rows = [
            ["variant", "weights", "passes", "train error %", "test error %", "change", "verdict"],
            [":--", "--:", "--:", "--:", "--:", "--:", ":--"],
        ]
        for place, (name, runs) in enumerate(self.runs.items()):
            change = "{:+.1f} ± {:.1f}".format(*interval(self.changes(name)))
            rows.append(
                [
                    name.translate({ord(mark): f"&#{ord(mark)};" for mark in "&<>|*_`[$\\"}),
                    f"{runs[0].parameters:,}",
                    str(len(runs[0].test_errors[: self.passes])),
                    f"{np.mean([run.train_error for run in runs]):.1f}",
                    "{:.1f} ± {:.1f}".format(*interval(self.errors(name))),
                    *([change, self.verdict(name)] if place else ["", "baseline"]),
                ]
            )
        return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{self.origin}"

    _repr_markdown_ = __repr__
