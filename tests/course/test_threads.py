"""The model of threads."""

import math

import pytest

from opslab.course import threads


def results(program, values, start):
    return [trace.result for trace in threads.every_run(program, values, start)]


def test_every_interleaving_is_listed_once():
    schedules = [trace.schedule for trace in threads.every_run(threads.plain_add, [1, 1, 1])]
    assert len(schedules) == len(set(schedules)) == math.factorial(6) // 2**3


def test_a_plain_add_is_right_only_if_no_two_threads_overlap():
    for trace in threads.every_run(threads.plain_add, [1, 10, 100]):
        serial = trace.schedule[::2] == trace.schedule[1::2]
        assert (trace.result == 111) == serial
        assert any(step.outcome == "overwrote" for step in trace.steps) != serial


def test_atomic_programs_are_right_under_every_schedule():
    assert set(results(threads.single_step_add, [1, 10, 100], 5)) == {116}
    assert set(results(threads.retrying_multiply, [2, 3, 5], 7)) == {210}


def test_a_swap_compares_bits():
    def swap(expected):
        yield threads.compare_and_swap(expected, 1.0)

    assert threads.run(swap, [math.nan], math.nan).result == 1
    assert threads.run(swap, [-0.0], 0.0).result == 0


def test_threads_in_lockstep_need_a_triangular_number_of_swaps():
    trace = threads.run(threads.retrying_multiply, [2] * 32, 1)
    assert trace.result == 2**32
    assert sum(step.access.kind == "swap" for step in trace.steps) == 32 * 33 // 2


def spin(value):
    while True:
        yield threads.load()


def test_a_thread_that_never_ends_is_reported():
    assert threads.run(spin, [0, 0]).unfinished == (0, 1)
    assert [trace.unfinished for trace in threads.every_run(spin, [0])] == [(0,)]


def test_too_many_schedules_are_refused(monkeypatch):
    monkeypatch.setattr(threads, "MAX_SCHEDULES", 50)
    with pytest.raises(ValueError, match="over 50 schedules"):
        results(threads.plain_add, [1] * 10, 0)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((threads.plain_add, [1, 2], 0, "ABC"), ValueError, "only name the threads A, B"),
        ((threads.plain_add, []), ValueError, "1 to"),
        ((lambda value: value, [1]), TypeError, "generator function"),
        ((lambda value: (each for each in [value]), [0]), TypeError, "yielded 0"),
    ],
)
def test_bad_input(arguments, error, message):
    with pytest.raises(error, match=message):
        threads.run(*arguments)
