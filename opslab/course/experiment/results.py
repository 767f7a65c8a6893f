"""Test errors over seeds, and what can be concluded from them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Run:
    """One trained network. Errors are percentages."""

    parameters: int
    train_error: float | None = None
    test_errors: list[float] = field(default_factory=list)  #: after averaging 1, 2, ... passes
    machine: str = ""
    failure: str | None = None  #: why there are no errors: "diverged" or "learnt nothing"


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
    if not freedom:
        return samples.item(), np.inf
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
        """Give a variant's test error for each seed: NaN where the run failed."""
        runs = self.runs[name]
        return np.array([np.nan if r.failure else r.test_errors[: self.passes][-1] for r in runs])

    def changes(self, name: str) -> NDArray[np.float64]:
        """Give a variant's test error less the baseline's, for each seed that both have."""
        pairs = zip(self.errors(name), self.errors(self._baseline), strict=False)
        return np.array([error - baseline for error, baseline in pairs])

    def verdict(self, name: str) -> str:
        """Call a variant better or worse only if the interval of its change leaves out zero.

        A failed run is named in place of a verdict. Leaving it out would flatter the variant.
        """
        runs = self.runs[name]
        if failures := [run.failure for run in runs if run.failure]:
            return f"{' or '.join(sorted(set(failures)))} on {len(failures)} of {len(runs)} seeds"
        if name == self._baseline:
            return "baseline"
        mean, half_width = interval(self.changes(name))
        if not np.isfinite(half_width):
            return "the baseline failed" if np.isnan(mean) else "too few seeds"
        if abs(mean) <= half_width:
            return "no clear difference"
        return "better" if mean < 0 else "worse"

    @property
    def _baseline(self) -> str:
        return next(iter(self.runs))

    def _table(self, escaped: Callable[[str], str]) -> str:
        rows = [
            "variant | weights | seeds | passes | train error % | test error % | change | verdict",
            ":-- | --: | --: | --: | --: | --: | --: | :--",
        ]
        for name, runs in self.runs.items():
            train_errors = np.array([run.train_error for run in runs], float)
            cells = [
                escaped(name),
                f"{runs[0].parameters:,}",
                str(len(runs)),
                str(len(runs[0].test_errors[: self.passes]) or ""),
                _shown("{:.1f}", train_errors),
                _shown("{:.1f} ± {:.1f}", self.errors(name)),
                "" if name == self._baseline else _shown("{:+.1f} ± {:.1f}", self.changes(name)),
                escaped(self.verdict(name)),
            ]
            rows.append(" | ".join(cells))
        return "".join(f"| {row} |\n" for row in rows) + f"\n{escaped(self.origin)}"

    def __repr__(self) -> str:
        return self._table(str)

    def _repr_markdown_(self) -> str:
        marks = {ord(mark): f"&#{ord(mark)};" for mark in "&<>|*_`[$~\\\n"}
        return self._table(lambda text: text.translate(marks))


def _shown(form: str, samples: NDArray[np.float64]) -> str:
    return "" if np.isnan(samples).any() else form.format(*interval(samples))
