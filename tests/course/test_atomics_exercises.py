import operator

import numpy as np

from opslab.course.exercises import atomics as check
from opslab.course.threads import bits, compare_and_swap, load, store
from tests.course.hints import assert_judges


def retrying(update, same=lambda a, b: bits(a) == bits(b)):
    def program(value):
        old = yield load()
        while not same(found := (yield compare_and_swap(old, update(old, value))), old):
            old = found

    return program


def test_worst_schedule():
    assert_judges(
        check.worst_schedule,
        "ABBACC",
        ("AABBCC", "Nothing was lost"),
        ("ABCABC", "ends at 100"),
        ("ABBA", "two turns for each"),
    )


def test_atomic_max():
    def plain(value):
        yield store(np.maximum((yield load()), value))

    def one_try(value):
        old = yield load()
        yield compare_and_swap(old, np.maximum(old, value))

    def reloading(value):
        while True:
            old = yield load()
            if bits((yield compare_and_swap(old, np.maximum(old, value)))) == bits(old):
                return

    assert check.atomic_max(reloading).passed
    assert_judges(
        check.atomic_max,
        retrying(np.maximum),
        (plain, "plain `store`"),
        (one_try, "swap was refused"),
        (retrying(max), "NaN must win"),
        (retrying(np.maximum, operator.eq), "never ends"),
    )


def test_last_write_wins():
    assert_judges(
        check.last_write_wins,
        retrying(lambda old, task: max(old, 256 * task[0] + task[1])),
        (retrying(lambda old, task: task[1]), "Keep the position"),
        (retrying(lambda old, task: max(old, task[1])), "leaves the value 200"),
    )
