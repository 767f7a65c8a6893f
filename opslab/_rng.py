"""Where every draw comes from: the caller's ``rng``, or one global generator."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from opslab._checks import integer

type RngLike = Any  # whatever np.random.default_rng takes

_seeds = np.random.SeedSequence()
_global = np.random.default_rng(_seeds)
# Inside frozen(): id of a bit generator -> (itself, so that the id stays taken; its stand-in).
_stand_ins: ContextVar[dict[int, tuple[Any, np.random.Generator]] | None] = ContextVar(
    "stand_ins", default=None
)


def seed(n: int) -> None:
    """Reset the global generator, which serves every call and layer whose ``rng`` is None.

    Parameters
    ----------
    n : int
        A non-negative seed.

    Examples
    --------
    >>> import opslab
    >>> opslab.seed(7)
    >>> first = opslab.rrelu(-1.0)
    >>> opslab.seed(7)
    >>> bool(opslab.rrelu(-1.0) == first)
    True
    """
    _restart(np.random.SeedSequence(integer(n, "seed", least=0)))


def _restart(seeds: np.random.SeedSequence) -> None:
    global _seeds, _global
    _seeds, _global = seeds, np.random.default_rng(seeds)


def new_generator(rng: RngLike) -> np.random.Generator:
    """Return ``np.random.default_rng(rng)``, with an error that names the argument."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"rng must be None, a non-negative seed or a Generator, not {rng!r}") from error


def generator(rng: RngLike) -> np.random.Generator:
    """Return the generator that a call with this ``rng`` draws from."""
    source = _global if rng is None else new_generator(rng)
    stand_ins = _stand_ins.get()
    if stand_ins is None:
        return source
    bits = source.bit_generator
    if id(bits) not in stand_ins:
        stand_ins[id(bits)] = bits, copy.deepcopy(source)
    return stand_ins[id(bits)][1]


def new_key(rng: RngLike) -> int:
    """Draw a key for Philox."""
    return int(generator(rng).random() * 2**53)


@contextmanager
def frozen() -> Iterator[Callable[[], None]]:
    """Draw from copies of the generators. Yields ``rewind()``, after which the draws repeat."""
    stand_ins: dict[int, tuple[Any, np.random.Generator]] = {}
    token = _stand_ins.set(stand_ins)
    try:
        yield stand_ins.clear
    finally:
        _stand_ins.reset(token)


_next_child: list[np.random.SeedSequence] = []


def _reserve_child_stream() -> None:
    _next_child[:] = _seeds.spawn(1)


if hasattr(os, "register_at_fork"):
    # Each forked worker gets a stream of its own, which still follows from seed().
    os.register_at_fork(
        before=_reserve_child_stream, after_in_child=lambda: _restart(_next_child[0])
    )
