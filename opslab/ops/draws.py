"""Record the draws that the random operators make, and replay them."""

from __future__ import annotations

import html
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np

from opslab._checks import flag
from opslab.autodiff.primitive import TABLE, Host
from opslab.backends.protocol import Shape
from opslab.ops.regions import Regions

# An entry for each open block, in any thread. An operator reads nothing else while there is none.
OPEN: list[bool] = []
_blocks: ContextVar[tuple[Any, ...]] = ContextVar("blocks", default=())


@dataclass(frozen=True, eq=False, repr=False)
class Draw:
    """One call of a random operator, as `record` keeps it.

    Attributes
    ----------
    operator : str
        The function's public name.
    shape : tuple of int
        Its input's.
    settings : dict
        What a call must share with it to be replayed.
    input : array or None
        A copy on the host, unless inputs were not kept.
    module : str or None
        The name, within its PyTorch model, of the module that made the call.
    """

    operator: str
    shape: Shape
    settings: dict[str, Any]
    drawn: Any = None  # a key or regions
    given: np.ndarray | None = None  # the argument noise=
    input: np.ndarray | None = None
    module: str | None = None

    @property
    def regions(self) -> Regions | None:
        """The regions of pooling."""
        return self.drawn if isinstance(self.drawn, Regions) else None

    @property
    def axes(self) -> Shape | None:
        """The pooled axes, counted from the front."""
        return self.settings.get("axes")

    @property
    def noise(self) -> np.ndarray | None:
        """RReLU's noise, made again from its key. With no input kept, every element's slope."""
        if self.operator != "rrelu":
            return None
        x = np.full(self.shape, -1, self.settings["dtype"]) if self.input is None else self.input
        settings = [self.settings[name] for name in ("lower", "upper", "sample", "offset")]
        return TABLE["rrelu"](x, self.given, self.drawn, *settings, True)[1]

    def _summary(self) -> str:
        if self.regions:
            each = ", per plane" if self.regions.planes else ""
            return f"regions {self.regions.input_size} to {self.regions.output_size}{each}"
        if self.given is not None:
            return "slopes given by noise="
        return "slopes from {lower:.3g} to {upper:.3g}, in {mode}".format(**self.settings)

    def __repr__(self) -> str:
        where = f" in {self.module}" if self.module else ""
        return f"<Draw of {self.operator}{where} on {self.shape}: {self._summary()}>"


class Draws(Sequence[Draw]):
    """The `Draw` of each call, in order. It pickles, and shows as a table in Jupyter."""

    def __init__(self, draws: Iterable[Draw] = ()) -> None:
        self._draws = list(draws)

    def __len__(self) -> int:
        return len(self._draws)

    @overload
    def __getitem__(self, index: int) -> Draw: ...
    @overload
    def __getitem__(self, index: slice) -> Draws: ...
    def __getitem__(self, index: int | slice) -> Draw | Draws:
        return Draws(self._draws[index]) if isinstance(index, slice) else self._draws[index]

    def __repr__(self) -> str:
        return "\n".join(f"{n}: {draw!r}" for n, draw in enumerate(self)) or "no draws"

    def _repr_html_(self) -> str:
        rows: list[tuple[str, ...]] = [("th", "", "module", "operator", "input", "draw")]
        for n, draw in enumerate(self):
            cells = n, draw.module or "", draw.operator, draw.shape, draw._summary()
            rows.append(("td", *(html.escape(str(cell)) for cell in cells)))
        lines = ["".join(f"<{tag}>{cell}</{tag}>" for cell in cells) for tag, *cells in rows]
        return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


@contextmanager
def record(*, inputs: bool = True) -> Iterator[Draws]:
    """Keep the draw of each call of RReLU and of fractional pooling. No result changes.

    It sees this thread's functions, layers and PyTorch modules. Code under ``torch.compile`` runs
    uncompiled meanwhile; ``fullgraph=True``, exported programs and ``torch.func`` are refused.

    Parameters
    ----------
    inputs : bool
        Keep a copy of each input too.

    Yields
    ------
    Draws
        A sequence that grows with each call. Each item has ``operator``, ``module``, ``input``,
        and ``noise`` or ``regions``.

    Examples
    --------
    >>> import opslab
    >>> with opslab.record() as draws:
    ...     y = opslab.rrelu([-1.0, 2.0])
    >>> draws[0].operator, bool((draws[0].input * draws[0].noise == y).all())
    ('rrelu', True)
    """
    draws = Draws()
    with _opened((draws, flag(inputs, "inputs"))):
        yield draws


@contextmanager
def replay(draws: Iterable[Draw]) -> Iterator[None]:
    """Give each call of a random operator the next of these draws, in place of its own.

    The data may differ from the recorded call's. Generators advance as they would without it.

    Parameters
    ----------
    draws : Draws
        What `record` gave, or some of its items.

    Raises
    ------
    ValueError
        From a call whose operator, shape or settings are not the next draw's.

    Examples
    --------
    >>> import opslab
    >>> with opslab.record() as draws:
    ...     first = opslab.rrelu(-1.0)
    >>> with opslab.replay(draws):
    ...     bool(opslab.rrelu(-1.0) == first)
    True
    """
    due = list(draws) if isinstance(draws, Iterable) else [None]
    if not all(isinstance(draw, Draw) for draw in due):
        raise TypeError(f"replay takes the draws that opslab.record gave, not {draws!r}")
    with _opened(enumerate(due)):
        yield


@contextmanager
def _opened(block: Any) -> Iterator[None]:
    outer = _blocks.get()
    OPEN.append(True)
    try:
        _blocks.set((*outer, block))
        yield
    finally:
        _blocks.set(outer)
        OPEN.pop()


def listening() -> bool:
    """Tell whether this thread is recording or replaying."""
    return bool(_blocks.get())


def note(host: Host, draw: Draw, x: Any) -> Any:
    """Show a call to the open blocks, and return the key or the regions that it is to use."""
    blocks = _blocks.get()
    replays = [block for block in blocks if not isinstance(block, tuple)]
    wanted, module = host.whereabouts(bool(replays)) if blocks else (False, None)
    if not wanted:
        return draw.drawn
    if replays:
        draw = replace(draw, drawn=_next_draw(replays[-1], draw).drawn)
    records = [block for block in blocks if isinstance(block, tuple)]
    copy = host.on_host(x) if any(inputs for _, inputs in records) else None
    for draws, inputs in records:
        draws._draws.append(replace(draw, input=copy if inputs else None, module=module))
    return draw.drawn


def _next_draw(due: Iterator[tuple[int, Draw]], call: Draw) -> Draw:
    n, draw = next(due, (0, None))
    if draw is None:
        raise ValueError(
            f"cannot replay this call of {call.operator}: the record has no more draws"
        )
    now, then = ({"operator": d.operator, "shape": d.shape, **d.settings} for d in (call, draw))
    for name in now:
        if now[name] != then.get(name):
            raise ValueError(
                f"cannot replay draw {n}: this call of {call.operator} has {name} {now[name]!r}, "
                f"but the recorded one had {then.get(name)!r}"
            )
    return draw
