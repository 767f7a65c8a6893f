"""A run's ratios, in groups of like cases."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import geometric_mean

from opslab.bench.cases import LARGE, SMALL, Case
from opslab.bench.results import Row


@dataclass
class Group:
    """The ratios of some cases."""

    title: str
    ratios: dict[Case, float]

    @property
    def mean(self) -> float:
        """The geometric mean, with the operator families weighted equally."""
        families = defaultdict(list)
        for case, ratio in self.ratios.items():
            families["pooling" if case.family == "unpool" else case.family].append(ratio)
        return geometric_mean(map(geometric_mean, families.values()))

    @property
    def worst(self) -> float:
        return min(self.ratios.values())


def _large(case: Case) -> bool:
    return case.size >= LARGE and case.family != "step"


def _usual(*ops: str, dtypes: tuple[str, ...] = ("float32", "float64")) -> Callable[[Case], bool]:
    """Large contiguous input without NaN, given to one of these functions."""

    def covers(case: Case) -> bool:
        direct = case.interface == "function" and case.layout == "C" and not case.nan
        return _large(case) and direct and case.op in ops and case.dtype in dtypes and case.training

    return covers


def _ratio_to_built_in(row: Row) -> float | None:
    """The ratio to the peers' own operator, without the forms that compose it from gathers."""
    own = [name for name, peer in row.peers.items() if peer.detail == row.case.operator]
    return min(filter(None, map(row.ratio_to, own)), default=None)


def groups(rows: list[Row]) -> list[Group]:
    """Each group that the run has cases for."""

    def where(
        covers: Callable[[Case], bool], ratios: Iterable[float | None] | None = None
    ) -> dict[Case, float]:
        pairs = zip(rows, ratios or (row.ratio for row in rows), strict=True)
        return {row.case: ratio for row, ratio in pairs if ratio and covers(row.case)}

    built_in = map(_ratio_to_built_in, rows)
    found = {
        "RReLU training": where(_usual("rrelu")),
        "Max pooling": where(_usual("max_pool")),
        "Max pooling, against built-in operators": where(_usual("max_pool"), built_in),
        "Average pooling": where(_usual("avg_pool")),
        "Scatter and gather": where(_usual("put", "take")),
        "Real exp and expm1": where(_usual("exp", "expm1")),
        "Complex exp and expm1": where(_usual("exp", "expm1", dtypes=("complex64", "complex128"))),
        "Every large case": where(_large),
        "1,000-element calls": where(lambda case: case.size <= SMALL),
        "Every operator call": where(lambda case: case.family != "step"),
        "Training steps in PyTorch": where(lambda case: case.family == "step"),
    }
    return [Group(title, ratios) for title, ratios in found.items() if ratios]
