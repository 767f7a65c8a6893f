"""What all the checkers share: a verdict for any answer, which says what came back."""

import inspect
import pkgutil
from importlib import import_module

import numpy as np
import pytest

from opslab.course import exercises
from opslab.course._checking import compare, exercise

CHECKERS = [
    checker
    for lesson in pkgutil.iter_modules(exercises.__path__)
    for checker in vars(import_module(f"{exercises.__name__}.{lesson.name}")).values()
    if hasattr(checker, "__wrapped__") and checker.__module__.endswith(lesson.name)
]


@exercise
def doubling(answer):
    cases = {"Add x to x.": [(np.array([2, 2]),), (np.array([1, 3]),)], "At 0.": [(np.zeros(1),)]}
    compare(
        answer, lambda x: 2 * x, cases, {"You squared.": np.square, "Four.": lambda x: x * 0 + 4}
    )
    return "Twice."


def one_line_blank(x): ...


def forgets_return(x):
    x *= 2


def fails(x):
    return x[5]


@pytest.mark.parametrize(
    ("answer", "status", "words"),
    [
        (lambda x: np.add(x, x, out=x), "solved", "Twice."),
        (lambda x: x * x, "wrong", "You squared. `<lambda>([1, 3])` gives `[1, 9]`, not `[2, 6]`."),
        (lambda x: x * x * (x[0] == 1), "wrong", "Add x to x."),
        (lambda x: 2 * x * x / x, "wrong", "At 0."),
        (lambda x: 2 * x + 1e-7, "wrong", "gives `[4.0000001"),
        (lambda x: "`<b>\n", "wrong", "gives `''<b>\\n'`"),
        (forgets_return, "wrong", "`forgets_return([2, 2])` returned `None`"),
        (fails, "wrong", "`fails([2, 2])` raised `IndexError: index 5"),
        (fails, "wrong", "at `return x[5]`"),
        (lambda: 2 * np.ones(2), "wrong", "takes 0 positional arguments"),
        (lambda x: 0, "wrong", "gives `0`"),
        (lambda x: ..., "unsolved", "Replace"),
        (one_line_blank, "unsolved", "Replace"),
        (..., "unsolved", "Replace"),
    ],
)
def test_a_verdict_fits_the_answer(answer, status, words):
    verdict = doubling(answer)
    assert (verdict.status, bool(verdict)) == (status, status == "solved")
    assert words in repr(verdict)
    assert words in verdict._repr_markdown_()


def test_an_interrupt_stops_a_checker():
    def interrupted(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        doubling(interrupted)


def wipes_its_arguments(*args):
    arrays = [arg for arg in args if isinstance(arg, np.ndarray)]
    for array in arrays:
        array[...] = 0
    return arrays[0] if arrays else 0


@pytest.mark.parametrize("checker", CHECKERS, ids=lambda checker: checker.__name__)
def test_every_checker_has_a_verdict_for_nonsense(checker):
    def verdict(answer):
        return checker(*[answer] * len(inspect.signature(checker).parameters))

    nonsense = [None, "text", {}, [], [[1], 2], [None], 1j, np.nan, np.ones((2, 2, 2)), object()]
    functions = [lambda *args, junk=junk: junk for junk in nonsense]
    for answer in [*nonsense, *functions, wipes_its_arguments]:
        assert verdict(answer).status == "wrong", answer
    assert verdict(...).status == verdict(one_line_blank).status == "unsolved"
