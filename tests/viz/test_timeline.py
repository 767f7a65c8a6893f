import pytest

from opslab import viz
from opslab.course import threads


def labels(ax):
    return [text.get_text().replace("\n", " ") for text in ax.texts]


def test_a_lost_update_is_marked_when_it_happens():
    trace = threads.run(threads.plain_add, [1, 2], 10, "ABAB")
    assert {"store 12", "update lost"} <= set(labels(viz.thread_timeline(trace)))
    assert not {"store 12", "update lost"} & set(labels(viz.thread_timeline(trace, 3)))


def test_a_retry_is_drawn_and_called_a_model():
    ax = viz.thread_timeline(threads.run(threads.retrying_multiply, [2, 3], 10), text=hex)
    assert {"swap refused", "if 0x14 swap in 0x3c"} <= set(labels(ax))
    assert "Python model" in ax.get_title("left")


def test_a_long_trace_is_cropped():
    ax = viz.thread_timeline(threads.run(threads.plain_add, range(30)), 45)
    assert "steps 36 to 45 of 60" in ax.get_title("left")
    assert sum(label.startswith("thread") for label in labels(ax)) == 10


def test_bad_input():
    with pytest.raises(ValueError, match="from 0 to the trace's 2 steps"):
        viz.thread_timeline(threads.run(threads.plain_add, [1]), 3)
    with pytest.raises(TypeError, match=r"threads\.run"):
        viz.thread_timeline("ABAB")


def test_the_explorer_offers_only_the_programs_own_schedules():
    controls = viz.explore("atomics").controls
    controls["program"].value = "atomic add"
    assert controls["schedule"].options == ("AB", "BA")
    assert controls["step"].max == 2
    controls["program"].value = "compare-and-swap multiply"
    controls["schedule"].value = "ABABB"
    assert controls["step"].value == 5
