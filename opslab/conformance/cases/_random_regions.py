"""Cases for the draws behind pooling regions, which are read back from the pooled values.

Nine windows of two over eleven elements take seven steps of 1 and one step of 2. Where that long
step falls gives u away. With no kernel, nine windows over ten elements have one long step too.
"""

from collections.abc import Iterator
from itertools import combinations, starmap
from typing import Any

import numpy as np

from ..case import Call, Case
from ._draws import INDEPENDENT, dependence, frequency_tolerance

DRAWS = 256
# The long step comes after 1, 2, ... 7 windows one time in nine each, and after 8 twice as often.
# So it is as likely to come before place 5 as after it, which makes a fair coin.
SHARES = np.arange(1, 8) / 9


def cases(rank: int) -> Iterator[Case]:
    x = np.tensordot(16 ** np.arange(rank), np.indices((11,) * rank), 1).astype(np.float32)
    options: dict[str, Any] = {"output_size": 9, "kernel_size": 2}

    def places(y: Any) -> Any:
        """For each plane and axis, how many windows come before the long step."""
        planes = np.reshape(y, (-1, *[9] * rank))
        rises: Any = planes - planes[:, *[slice(1)] * rank]
        edges = [rises[:, *[0] * axis, :8, *[0] * (rank - axis - 1)] for axis in range(rank)]
        return np.stack([(e == 16**k * np.arange(8)).sum(-1) for k, e in enumerate(edges)], -1)

    def shares(y: Any) -> Any:
        return (places(y).T[:, :, None] <= np.arange(1, 8)).mean(1)

    def along_each_axis(y: Any) -> str:
        return _first_fault(map(dependence, np.sign(places(y) - 5).T))

    def across_axes(y: Any) -> str:
        pairs = combinations(np.sign(places(y) - 5).T, 2)
        return _first_fault(starmap(dependence, pairs)).replace("two calls", "two axes")

    single = Call(x[None, None], **options)
    batch = Call(np.tile(x, (16, DRAWS // 32, *[1] * rank)), per_plane=True, **options)
    for each, call, calls in ("call", single, DRAWS), ("plane, with per_plane,", batch, 2):
        rule = f"Each {each} draws a uniform u: this is how the long step is spread on each axis."
        due, tolerance = np.tile(SHARES, (rank, 1)), frequency_tolerance(DRAWS)
        yield Case(rule, call, due, calls=calls, observe=shares, tolerance=tolerance)
        rule = f"Each {each} draws independently of the others."
        yield Case(rule, call, INDEPENDENT, calls=calls, observe=along_each_axis)
    if rank > 1:
        rule = "Each axis draws its own u."
        yield Case(rule, single, INDEPENDENT, calls=DRAWS, observe=across_axes, convention=True)
    yield from _random_sequence(rank)


def _first_fault(found: Iterator[str]) -> str:
    return next((text for text in found if text != INDEPENDENT), INDEPENDENT)


def _random_sequence(rank: int) -> Iterator[Case]:
    x = np.arange(10, dtype=np.float32).reshape(1, 1, *[1] * (rank - 1), 10)
    call = Call(x, output_size=(*[1] * (rank - 1), 9), sequence="random")

    def places(y: Any) -> Any:
        return (np.reshape(y, (-1, 9)) == np.arange(9)).sum(-1)

    def shares(y: Any) -> Any:
        return (places(y)[:, None] <= np.arange(8)).mean(0)

    rule = "The random sequence is shuffled fairly: this is how its long step is spread."
    due, tolerance = np.arange(1, 9) / 9, frequency_tolerance(DRAWS)
    yield Case(rule, call, due, calls=DRAWS, observe=shares, tolerance=tolerance)
    rule = "Each call draws independently of the others."
    yield Case(
        rule, call, INDEPENDENT, calls=DRAWS, observe=lambda y: dependence(np.sign(places(y) - 4))
    )
