import numpy as np
import pytest

from opslab import viz
from opslab.viz._strides import slots_of

MEMORY = np.arange(24)


def words(ax):
    return "\n".join(text.get_text() for text in ax.texts)


@pytest.mark.parametrize(
    "x",
    [
        MEMORY.reshape(4, 6).T,
        MEMORY.reshape(2, 3, 4)[::-1, :, ::-3],
        np.broadcast_to(MEMORY[:4], (3, 4)),
        MEMORY[:1].reshape(()),
    ],
)
def test_each_element_is_drawn_in_the_slot_that_holds_it(x):
    assert (slots_of(x) == x).all()
    strip = [text for text in viz.strides(x).texts if text.get_position()[1] == 0.5]
    held = {text.get_position()[0] - 0.5: text.get_text() for text in strip}
    assert all(held[value] == str(value) for value in x.flat)


def test_a_marked_element_shows_its_sum():
    ax = viz.strides(MEMORY.reshape(4, 6)[::-1, ::2], mark=(1, 2))
    assert "[1, 2] is in slot 18 + 1·(-6) + 2·2 = 16" in words(ax)


def test_a_huge_array_is_cropped_without_a_copy():
    ax = viz.strides(np.broadcast_to(np.zeros(10**5), (10**6, 10**5)).T)
    assert "showing only the leading (4, 5)" in words(ax)


@pytest.mark.parametrize("x", [np.array([np.pi, 1e-9]), np.array(["$^$", "a"]), np.array(np.pi)])
def test_long_values_become_letters(x):
    ax = viz.strides(x)
    ax.figure.canvas.draw()
    assert "letters stand for the values" in words(ax)


def test_a_packed_field_is_counted_in_bytes():
    assert "strides (5,) in bytes" in words(viz.strides(np.zeros(3, "i4, u1")["f0"]))


def test_bad_input():
    with pytest.raises(ValueError, match="no memory"):
        viz.strides(np.zeros((0, 3)))
    with pytest.raises(ValueError, match="mark must index"):
        viz.strides(MEMORY, mark=(1, 1))


def test_the_explorer_offers_only_shapes_that_are_views():
    controls = viz.explore("view").controls
    controls["layout"].value = "transposed (4, 3)"
    assert [shape for _, shape in controls["shape"].options] == [(4, 3), (2, 2, 3)]
    assert controls["shape"].value == (4, 3)
