"""Self-checking exercises: a checker tries an answer, and its hint depends on what went wrong."""

import copy
import dis
import functools
import reprlib
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

_HEADINGS = {"solved": "✓ Correct.", "wrong": "✗ Not yet.", "unsolved": "○ Not attempted."}
_RETURNS = {"LOAD_CONST", "LOAD_COMMON_CONSTANT", "RETURN_CONST", "RETURN_VALUE"}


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


class Unsolved(Exception):
    """The answer is still the blank that the notebook came with."""


class Attempt:
    """A student's function. A call hands it copies, and insists on a result."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.code = getattr(function, "__code__", None)
        self.steps = list(dis.get_instructions(self.code)) if self.code else []
        self.args: tuple[Any, ...] | None = None
        work = [step for step in self.steps if step.opname not in ("RESUME", "NOP")]
        if work and all(step.opname in _RETURNS and step.argval is None for step in work):
            raise Unsolved  # its whole body is `...` or `pass`

    def __call__(self, *args: Any) -> Any:
        self.args = args
        return self.returned(self.function(*copy.deepcopy(args)))

    def returned(self, result: Any) -> Any:
        """Pass a result on, unless it is a blank or nothing."""
        if result is None:
            raise Hint(f"{self} returned `None`. Is a `return` missing?")
        return _filled_in(result)

    def __str__(self) -> str:
        if self.args is None:
            return "Your function"
        name = getattr(self.function, "__name__", "answer")
        return quoted(f"{name}({', '.join(map(_text, self.args))})")


def exercise(checker: Callable[..., str]) -> Callable[..., Verdict]:
    """Turn a function that raises `Hint`, or returns a closing remark, into a checker.

    An answer that is a function reaches it as an `Attempt`. Any error becomes a verdict that
    quotes the student's own line, so that they never have to read a traceback through ours.
    """

    @functools.wraps(checker)
    def check(*answers: Any, **named: Any) -> Verdict:
        attempts = []

        def prepared(answer: Any) -> Any:
            if not callable(answer):
                return _filled_in(answer)
            attempts.append(Attempt(answer))
            return attempts[-1]

        try:
            with np.errstate(all="ignore"):
                named = {name: prepared(answer) for name, answer in named.items()}
                return Verdict("solved", checker(*map(prepared, answers), **named))
        except Unsolved:
            return Verdict("unsolved", "Replace the `...` above and run the cell again.")
        except Hint as hint:
            return Verdict("wrong", str(hint))
        except Exception as error:
            return Verdict("wrong", _explained(error, attempts))

    return check


def _filled_in(answer: Any) -> Any:
    if any(part is ... for part in (answer if isinstance(answer, tuple | list) else [answer])):
        raise Unsolved
    return answer


def _explained(error: Exception, attempts: list[Attempt]) -> str:
    what = quoted(f"{type(error).__name__}: {error}")
    for attempt in attempts:
        file = attempt.code and attempt.code.co_filename
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if frame.filename == file:
                line = f", at {quoted(frame.line)}" if frame.line else ""
                return f"{attempt} raised {what}{line}."
    return f"Your answer does not have the form that the exercise asks for: {what}."


def quoted(text: str) -> str:
    """Make one line of Markdown code, whatever the text holds."""
    return "`" + " ".join(text.replace("`", "'").split()) + "`"


def shown(value: Any, digits: int = 6) -> str:
    """Quote a value briefly, for a hint."""
    return quoted(_text(value, digits))


def _text(value: Any, digits: int = 6) -> str:
    if isinstance(value, np.ndarray | np.generic | float | complex):
        array = np.asarray(value)
        inexact = dict.fromkeys(["float_kind", "complex_kind"], lambda n: f"{n:.{digits}g}")
        formatter: Any = {"all": str} | inexact
        text = np.array2string(
            array, separator=", ", threshold=16, edgeitems=2, formatter=formatter
        )
        return text if array.dtype in (float, complex, int, bool) else f"{array.dtype}({text})"
    return getattr(value, "__name__", None) or reprlib.repr(value)


def numbers(answer: Any) -> NDArray:
    """Return real numbers as an array, and raise a `Hint` for anything else."""
    try:
        array = np.array(answer)
    except ValueError:  # ragged
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise Hint(f"Real numbers are wanted here, not {shown(answer)}.")
    return array


def matches(got: Any, expected: ArrayLike, rtol: float = 1e-9, atol: float = 1e-12) -> bool:
    """Say whether `got` is numbers of the expected shape and, within the tolerance, value."""
    try:
        got, expected = np.asarray(got), np.asarray(expected)
        if rtol == 0:  # as Python numbers, since a float cannot hold every int64
            return bool(got.tolist() == expected.tolist())
        return got.shape == expected.shape and np.allclose(got, expected, rtol, atol, True)
    except (TypeError, ValueError):  # ragged, or no numbers at all
        return False


def expect(got: Any, right: ArrayLike, mistakes: Mapping[str, ArrayLike], otherwise: str) -> None:
    """Raise a `Hint` unless the value `got` is `right`, which the hint does not give away.

    `mistakes` maps a hint to the value that the mistake leads to.
    """
    got = numbers(got)
    if got.shape != np.shape(right):
        raise Hint(f"Give {np.size(right)} numbers, not {shown(got)}.")
    if not matches(got, right):
        known = (hint for hint, value in mistakes.items() if matches(got, value, rtol=0.01))
        raise Hint(next(known, otherwise))


def compare(
    answer: Attempt,
    right: Callable[..., Any],
    cases: Mapping[str, Sequence[tuple[Any, ...]]],
    mistakes: Mapping[str, Callable[..., Any]] | None = None,
    **tolerance: float,
) -> None:
    """Raise a `Hint` unless `answer` agrees with the function `right` on every case.

    `cases` maps a hint to the arguments that it is about, the easiest first. `mistakes` maps a
    hint to a function with that mistake. It is blamed only if it has matched every result so far.
    """
    suspects = dict(mistakes or {})
    for otherwise, group in cases.items():
        for args in group:
            got, wanted = answer(*args), right(*args)
            suspects = {
                hint: mistake
                for hint, mistake in suspects.items()
                if matches(got, mistake(*args), **tolerance)
            }
            if not matches(got, wanted, **tolerance):
                digits = 17 if matches(got, wanted, rtol=1e-5, atol=0) else 6
                evidence = f"{answer} gives {shown(got, digits)}, not {shown(wanted, digits)}."
                raise Hint(f"{next(iter(suspects), otherwise)} {evidence}")
