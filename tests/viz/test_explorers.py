"""Every control of every explorer redraws, and no state that it allows is invalid.

A notebook run never moves a control, so these tests do. Set from Python, a value calls the same
callback as a mouse does, and an exception in it propagates.
"""

import numpy as np
import pytest

from opslab import viz
from opslab.viz.explorers import MODULES

widgets = pytest.importorskip("ipywidgets", reason="needs the lab extra")

every_explorer = pytest.mark.parametrize("name", sorted(set(MODULES.values())))


def extremes(control):
    if hasattr(control, "options"):
        return [each[1] if isinstance(each, tuple) else each for each in control.options]
    if isinstance(control.value, bool):
        return [False, True]
    low, high = control.min, control.max
    if isinstance(control.value, tuple):
        return [(low, low), (high, high), (low, high)]
    return [low, high]


@every_explorer
def test_an_explorer_redraws_and_carries_a_still_picture(name):
    explorer = viz.explore(name)
    before = explorer._repr_mimebundle_()["image/png"]
    control = next(iter(explorer.controls.values()))
    control.value = [value for value in extremes(control) if value != control.value][-1]
    assert before.startswith(b"\x89PNG")
    assert bytes(explorer.picture.value) != before


@pytest.mark.slow
@every_explorer
def test_every_enabled_control_has_an_effect(name):
    for key in viz.explore(name).controls:
        explorer = viz.explore(name)
        control, pictures = explorer.controls[key], {bytes(explorer.picture.value)}
        for value in extremes(control)[:6]:
            control.value = value
            pictures.add(bytes(explorer.picture.value))
        assert len(pictures) > 1 or control.disabled, key


@pytest.mark.slow
@every_explorer
def test_a_walk_among_the_extremes_meets_no_invalid_state(name):
    explorer, rng = viz.explore(name), np.random.default_rng(0)
    for key in rng.choice(list(explorer.controls), 30):
        values = extremes(explorer.controls[key])
        explorer.controls[key].value = values[rng.integers(len(values))]
        assert bytes(explorer.picture.value).startswith(b"\x89PNG")


def test_a_random_sequence_follows_the_seed_in_place_of_u():
    explorer = viz.explore("pooling")
    explorer.controls["scheme"].value = "random, disjoint"
    assert [key for key, control in explorer.controls.items() if control.disabled] == ["u"]
    before = bytes(explorer.picture.value)
    explorer.controls["seed"].value = 1
    assert bytes(explorer.picture.value) != before


def test_a_divisor_keeps_the_lower_bound_above_zero():
    controls = viz.explore("rrelu").controls
    controls["bounds"].value = (0, 0)
    controls["sample"].value = "divisor"
    assert min(controls["bounds"].value) > 0


def test_a_tiny_picture_is_offered_only_kernels_that_fit():
    scheme = viz.explore("pooling", np.eye(2)).controls["scheme"]
    assert scheme.options[-1] == "kernel 2"
    scheme.value = "kernel 2"


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"rrelu, pooling.*'relu'"):
        viz.explore("relu")
