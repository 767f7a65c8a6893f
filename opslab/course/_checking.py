"""Self-checking exercises: a checker tries an answer, and its hint depends on what went wrong."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

_HEADINGS = {"solved": "✓ Correct.", "wrong": "✗ Not yet.", "unsolved": "○ Not attempted."}


@dataclass(frozen=True, repr=False)
class Verdict:
    """What a checker made of an answer."""

    status: Literal["solved", "wrong", "unsolved"]
    message: str

    @property
    def passed(self) -> bool:
        return self.status == "solved"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"{_HEADINGS[self.status]} {self.message}"

    def _repr_markdown_(self) -> str:
        return f"> **{_HEADINGS[self.status]}** {self.message}"


class Hint(Exception):
    """Raised in a checker: the answer is wrong, and this is what to tell the student."""


class _Unsolved(Exception):
    """The answer is still the blank that the notebook came with."""


def exercise(checker: Callable[..., str]) -> Callable[..., Verdict]:
    """Turn a function that raises `Hint`, or returns a closing remark, into a checker.

    An answer that is ``...`` or None, or a function that returns one of them, is unsolved. An
    error in the student's own code is left to propagate, since its traceback is the best hint.
    """

    @functools.wraps(checker)
    def check(*answers: Any, **named: Any) -> Verdict:
        try:
            tried = {name: _attempted(answer) for name, answer in named.items()}
            return Verdict("solved", checker(*map(_attempted, answers), **tried))
        except _Unsolved:
            return Verdict("unsolved", "Replace the `...` above and run the cell again.")
        except Hint as hint:
            return Verdict("wrong", str(hint))

    return check


def _attempted(answer: Any) -> Any:
    """Refuse a blank, and make a plain function refuse its own blank results."""
    parts = answer if isinstance(answer, tuple | list) else [answer]
    if answer is None or any(part is ... for part in parts):
        raise _Unsolved
    if not callable(answer) or isinstance(answer, type):
        return answer

    @functools.wraps(answer)
    def attempt(*args: Any, **kwargs: Any) -> Any:
        return _attempted(answer(*args, **kwargs))

    return attempt


def matches(got: Any, expected: ArrayLike, rtol: float = 1e-9, atol: float = 0) -> bool:
    """Say whether `got` is numbers of the expected shape and, within the tolerance, value."""
    try:
        got = np.asarray(got)
        same_shape = got.shape == np.shape(expected)
        return same_shape and np.allclose(got, expected, rtol=rtol, atol=atol, equal_nan=True)
    except (TypeError, ValueError):  # ragged, or no numbers at all
        return False


def expect(
    got: Any,
    right: ArrayLike,
    mistakes: Mapping[str, ArrayLike] | None = None,
    *,
    otherwise: str,
    rtol: float = 1e-9,
    atol: float = 0,
) -> None:
    """Raise a `Hint` unless `got` is `right`.

    `mistakes` maps a hint to the value that the mistake leads to. Any other wrong value gets
    `otherwise`, after a word on its shape if that is off.
    """
    if matches(got, right, rtol, atol):
        return
    for hint, value in (mistakes or {}).items():
        if matches(got, value, rtol, atol):
            raise Hint(hint)
    shape = np.asarray(got, dtype=object).shape
    if shape != np.shape(right):
        raise Hint(f"Your result has shape `{shape}`, not `{np.shape(right)}`. {otherwise}")
    raise Hint(otherwise)
