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
        return list(control._options_values)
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
def test_every_control_has_an_effect_and_no_extreme_is_invalid(name):
    explorer, rng = viz.explore(name), np.random.default_rng(0)
    keys, effective = list(explorer.controls), set()
    for key in [*keys, *rng.permutation(keys * 2)]:
        control = explorer.controls[key]
        values = extremes(control)
        for choice in rng.permutation(len(values))[:6]:
            before = bytes(explorer.picture.value)
            control.value = values[choice]
            if bytes(explorer.picture.value) != before:
                effective.add(key)
    assert effective == set(keys)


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
