import operator

import numpy as np

from opslab.course.exercises import atomics as check
from opslab.course.threads import atomic_add, bits, compare_and_swap, load, store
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
        ["CCABBA", "BCBCAA"],
        ("AABBCC", "Nothing was lost"),
        ("ABCABC", "ends at 100"),
        ("ABBA", "two turns for each"),
    )


def test_atomic_max():
    def reloading(value):
        while True:
            old = yield load()
            if bits((yield compare_and_swap(old, np.maximum(old, value)))) == bits(old):
                return

    def plain(value):
        yield store(np.maximum((yield load()), value))

    def trying(times):
        def program(value):
            old = yield load()
            for _ in range(times):
                old = yield compare_and_swap(old, np.maximum(old, value))

        return program

    def no_yield(value):
        store(np.maximum(load(), value))

    def one_yield(value):
        old = yield load()
        compare_and_swap(old, np.maximum(old, value))

    def blank(value):
        yield ...

    assert check.atomic_max(blank).status == "unsolved"
    assert_judges(
        check.atomic_max,
        [
            reloading,
            retrying(lambda old, new: np.where(np.isnan(old) | (old > new), old, new)),
            lambda value: reloading(value),
        ],
        (plain, "plain `store`"),
        (trying(1), "swap was refused"),
        (trying(2), "swap was refused"),
        (retrying(lambda old, value: value), "largest of its start"),
        (retrying(max), "NaN must win"),
        (retrying(np.maximum, operator.eq), "compare `bits`"),
        (no_yield, "`yield` is missing"),
        (one_yield, "`yield` is missing"),
    )


def test_last_write_wins():
    def loads_after_its_swap(task):
        mine = task[0] << 8 | task[1]
        while (old := (yield load())) < mine:
            yield compare_and_swap(old, mine)

    def takes_a_lock(task):
        lock = 2**20
        while (old := (yield load())) >= lock or (yield compare_and_swap(old, old + lock)) != old:
            pass
        yield store(max(old, 256 * task[0] + task[1]))

    def stores_a_tuple(task):
        yield store(task)

    def adds(task):
        yield atomic_add(task[1])

    def strictly_later(old, task):
        return 256 * task[0] + task[1] if task[0] > old // 256 else old

    assert_judges(
        check.last_write_wins,
        [loads_after_its_swap, takes_a_lock],
        (retrying(lambda old, task: task[1]), "Only the position"),
        (retrying(lambda old, task: max(old, task[1])), "leaves the value 200"),
        (retrying(lambda old, task: min(old or 255, task[1])), "leaves the value 7, not 200"),
        (adds, "Only the position"),
        (retrying(strictly_later), "Position 0"),
        (stores_a_tuple, "holds one number"),
        (retrying(max), "raised `TypeError"),
    )
