"""The cases of each operator. Small ones come first, since a report shows a rule's first."""

from collections.abc import Callable, Iterator
from functools import partial

from ..case import Case
from . import avg_pool, exp, max_pool, max_unpool, put_along_axis, rrelu, take_along_axis, view

_SOURCES: dict[str, Callable[[], Iterator[Case]]] = {
    "rrelu": rrelu.cases,
    "RReLU": rrelu.layer_cases,
    **{f"fractional_max_pool{rank}d": partial(max_pool.cases, rank) for rank in (1, 2, 3)},
    **{f"fractional_avg_pool{rank}d": partial(avg_pool.cases, rank) for rank in (1, 2, 3)},
    "max_unpool": max_unpool.cases,
    "put_along_axis": put_along_axis.cases,
    "take_along_axis": take_along_axis.cases,
    "exp": partial(exp.cases, "exp"),
    "expm1": partial(exp.cases, "expm1"),
    "view": view.cases,
    "view_as": view.view_as_cases,
}
OPERATORS = tuple(_SOURCES)


def require_operator(name: str) -> None:
    if name not in OPERATORS:
        raise ValueError(f"name is {name!r}; there are cases for {', '.join(OPERATORS)}")


def cases_of(name: str) -> list[Case]:
    """The cases of the operator with this public name, built afresh and always the same."""
    require_operator(name)
    return list(_SOURCES[name]())
