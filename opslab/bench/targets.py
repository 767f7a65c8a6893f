"""The speed targets, and how a run measures up to them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import geometric_mean

from opslab.bench.cases import LARGE, SMALL, Case
from opslab.bench.results import Results, Row

IMPORT_SECONDS = 0.05
SMALL_BRIDGE_SECONDS = 40e-6
# A case may be this close behind the fastest peer, if it runs at this share of a copy's bandwidth.
MEMORY_BOUND_RATIO, MEMORY_BOUND_SHARE = 0.9, 0.7


@dataclass
class Score:
    """The ratios of the cases that one target covers."""

    title: str
    ratios: dict[Case, float]
    mean_goal: float | None
    worst_goal: float | None
    excused: frozenset[Case] = frozenset()  # not held to `worst_goal`

    @property
    def mean(self) -> float:
        """The geometric mean, with the operator families weighted equally."""
        families = defaultdict(list)
        for case, ratio in self.ratios.items():
            families[case.family].append(ratio)
        return geometric_mean(map(geometric_mean, families.values()))

    @property
    def worst(self) -> Case:
        return min(self.ratios, key=self.ratios.__getitem__)

    @property
    def below_worst_goal(self) -> list[Case]:
        goal = self.worst_goal or 0
        return [
            case for case in self.ratios if self.ratios[case] < goal and case not in self.excused
        ]

    @property
    def met(self) -> bool:
        return self.mean >= (self.mean_goal or 0) and not self.below_worst_goal


def _large(case: Case) -> bool:
    return case.size >= LARGE and case.op != "step"


def _small(case: Case) -> bool:
    return case.size <= SMALL and case.interface != "bridge"


def _plain(case: Case, dtypes: tuple[str, ...] = ("float32", "float64")) -> bool:
    direct = case.interface == "function" and case.layout == "C"
    return _large(case) and direct and case.dtype in dtypes


def _rrelu_training(case: Case) -> bool:
    return _plain(case) and case.op == "rrelu" and case.training


def _max_pooling(case: Case) -> bool:
    usual_width = 10 <= case.shape[-1] <= 200
    return _plain(case) and case.op == "max_pool" and not case.per_plane and usual_width


def _scatter(case: Case) -> bool:
    return _plain(case) and case.family == "scatter"


def _complex_exp(case: Case) -> bool:
    return _plain(case, ("complex64", "complex128")) and case.family == "exp"


def _compute_bound(case: Case) -> bool:
    return _rrelu_training(case) or _max_pooling(case) or _complex_exp(case)


def _bound_by_memory(row: Row) -> bool:
    return (row.ratio or 0) >= MEMORY_BOUND_RATIO and (row.copy_share or 0) >= MEMORY_BOUND_SHARE


def _ratio_to_built_in(row: Row) -> float | None:
    """The ratio to the peers' own operator, without the forms that compose it from gathers."""
    own = [name for name, peer in row.peers.items() if peer.detail == row.case.operator]
    return min(filter(None, map(row.ratio_to, own)), default=None)


def scores(results: Results) -> list[Score]:
    """One score for each target that the run has cases for."""
    rows = results.rows
    ratios = [(row.case, row.ratio) for row in rows]
    built_in = [(row.case, _ratio_to_built_in(row)) for row in rows]
    direct = {row.case: row.opslab.seconds for row in rows if row.case.interface == "function"}
    through_bridge = [
        (row.case, (direct.get(row.case.work) or 0) / row.opslab.seconds)
        for row in rows
        if row.case.interface == "bridge" and row.case.backward and row.opslab.seconds
    ]

    def where(
        covers: Callable[[Case], bool], pairs: Iterable[tuple[Case, float | None]] = ratios
    ) -> dict[Case, float]:
        return {case: ratio for case, ratio in pairs if ratio and covers(case)}

    bound_by_memory = frozenset(row.case for row in rows if _bound_by_memory(row))
    found = [
        Score("RReLU training", where(_rrelu_training), 8, 4),
        Score("Max pooling", where(_max_pooling), 6, 3),
        Score("Max pooling, against built-in operators", where(_max_pooling, built_in), 6, 3),
        Score("Scatter and gather", where(_scatter), 2, 1),
        Score("Complex exp and expm1", where(_complex_exp), 6, 3),
        Score("Whole suite", where(lambda case: case.op != "step"), 4, None),
        Score("Large cases", where(_large), None, 1, bound_by_memory),
        Score("1,000-element calls", where(_small), None, 0.5),
        Score("Bridge, against the direct call", where(_large, through_bridge), None, 0.8),
        Score("Training step", where(lambda case: case.op == "step"), None, 1),
    ]
    if results.setting["instruction_set"] == "avx2":
        found.append(Score("AVX2: RReLU, pooling, complex exp", where(_compute_bound), 4, 2))
    if results.setting["instruction_set"] == "baseline":
        to_numpy = [(row.case, row.ratio_to("numpy")) for row in rows]
        found.append(Score("Baseline, against NumPy", where(_large, to_numpy), None, 1))
    return [score for score in found if score.ratios]
