"""Every control of every explorer redraws, and no state that it allows is invalid.

A notebook run never moves a control, so these tests do. Set from Python, a value calls the same
callback as a mouse does, and an exception in it propagates.
"""

from base64 import b64decode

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
def test_an_explorer_redraws(name):
    explorer = viz.explore(name)
    before = bytes(explorer.picture.value)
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


def test_the_picture_is_an_ordinary_output_that_follows_the_controls(monkeypatch):
    shown = []
    for module in ("IPython.core.display_functions", "opslab.viz.explorers._explorer"):
        monkeypatch.setattr(f"{module}.display", lambda data, **how: shown.append((data, how)))
    explorer = viz.explore("exp")
    explorer._ipython_display_()
    explorer.controls["x"].value = 0
    (first, made), (last, updated) = (each for each in shown if "image/png" in each[0])
    assert set(first) == set(last) == {"image/png", "text/plain"}  # nothing that needs a kernel
    assert (updated["display_id"], updated["update"]) == (made["display_id"], True)
    assert b64decode(last["image/png"]) == explorer.picture.value != b64decode(first["image/png"])


def test_the_pooling_close_up_starts_on_detail_and_reaches_every_pixel():
    maps = np.zeros((5, 200, 300))
    maps[3, 20:26, 250:256:2] = 1
    controls = viz.explore("pooling", maps, plane=3, cmap="magma").controls
    assert abs(controls["row"].value - 23) < 8
    assert abs(controls["column"].value - 253) < 8
    assert (controls["row"].max, controls["column"].max) == (199, 299)
